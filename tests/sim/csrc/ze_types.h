// The types and constants of Level Zero that the simulator uses, so that it builds without Intel's headers.
// TestSimulatorsMatchVendorHeaders builds it with those headers in their place, and demands the same machine code.
#ifdef SIM_VENDOR_HEADER
#include <zes_api.h>
#else

typedef enum {
	ZE_RESULT_SUCCESS = 0,
	ZE_RESULT_ERROR_DEVICE_LOST = 0x70000001,
	ZE_RESULT_ERROR_UNINITIALIZED = 0x78000001,
	ZE_RESULT_ERROR_UNSUPPORTED_FEATURE = 0x78000003,
	ZE_RESULT_ERROR_INVALID_ARGUMENT = 0x78000004,
	ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE = 0x78000006,
} ze_result_t;

enum {
	ZE_STRUCTURE_TYPE_DRIVER_PROPERTIES = 0x1,
	ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES = 0x3,
	ZE_STRUCTURE_TYPE_DEVICE_MODULE_PROPERTIES = 0x5,
	ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES = 0x6,
	ZE_STRUCTURE_TYPE_DEVICE_MEMORY_PROPERTIES = 0x7,
	ZE_STRUCTURE_TYPE_DEVICE_CACHE_PROPERTIES = 0x9,
	ZE_STRUCTURE_TYPE_DEVICE_P2P_BANDWIDTH_EXP_PROPERTIES = 0x2000a,
	ZE_STRUCTURE_TYPE_DEVICE_P2P_PROPERTIES = 0xb,
	ZE_STRUCTURE_TYPE_PCI_EXT_PROPERTIES = 0x10008,
	ZE_STRUCTURE_TYPE_FABRIC_EDGE_EXP_PROPERTIES = 0x2000c,
	ZE_STRUCTURE_TYPE_INIT_DRIVER_TYPE_DESC = 0x20021,
	ZES_STRUCTURE_TYPE_PCI_PROPERTIES = 0x2,
	ZES_STRUCTURE_TYPE_ENGINE_PROPERTIES = 0x5,
	ZES_STRUCTURE_TYPE_POWER_PROPERTIES = 0xd,
	ZES_STRUCTURE_TYPE_RAS_PROPERTIES = 0xf,
	ZES_STRUCTURE_TYPE_DEVICE_STATE = 0x15,
	ZES_STRUCTURE_TYPE_PROCESS_STATE = 0x16,
	ZES_STRUCTURE_TYPE_FABRIC_PORT_STATE = 0x19,
	ZES_STRUCTURE_TYPE_MEM_STATE = 0x1e,
	ZES_STRUCTURE_TYPE_RAS_STATE = 0x22,

	ZE_API_VERSION_1_3 = 0x10003,
	ZE_INIT_FLAG_GPU_ONLY = 1,
	ZE_INIT_FLAG_VPU_ONLY = 2,
	ZE_DEVICE_TYPE_GPU = 1,
	ZE_DEVICE_TYPE_VPU = 5,
	ZE_DEVICE_PROPERTY_FLAG_INTEGRATED = 1,
	ZE_DEVICE_PROPERTY_FLAG_SUBDEVICE = 2,
	ZE_DEVICE_PROPERTY_FLAG_ECC = 4,
	ZE_DEVICE_P2P_PROPERTY_FLAG_ACCESS = 1,
	ZE_DEVICE_P2P_PROPERTY_FLAG_ATOMICS = 2,
	ZE_BANDWIDTH_UNIT_BYTES_PER_NANOSEC = 1,
	ZE_LATENCY_UNIT_NANOSEC = 1,
	ZE_LATENCY_UNIT_HOP = 3,
	ZE_DEVICE_MODULE_FLAG_FP16 = 1,
	ZE_DEVICE_MODULE_FLAG_FP64 = 2,
	ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE = 1,
	ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY = 2,
	ZES_MEM_HEALTH_OK = 1,
	ZES_RAS_ERROR_TYPE_UNCORRECTABLE = 1,
	ZES_RAS_ERROR_CAT_RESET = 0,
	ZES_RAS_ERROR_CAT_CACHE_ERRORS = 5,
	ZES_FABRIC_PORT_STATUS_HEALTHY = 1,
	ZES_FABRIC_PORT_STATUS_FAILED = 3,
};

typedef uint8_t ze_bool_t;
typedef uint32_t ze_init_flags_t, zes_init_flags_t, ze_api_version_t;
typedef void *ze_driver_handle_t, *ze_device_handle_t, *ze_fabric_vertex_handle_t, *ze_fabric_edge_handle_t,
	*zes_driver_handle_t, *zes_device_handle_t, *zes_mem_handle_t, *zes_engine_handle_t, *zes_pwr_handle_t,
	*zes_temp_handle_t, *zes_ras_handle_t, *zes_fabric_port_handle_t;
typedef void ze_driver_extension_properties_t;

// A struct ends with the last field that the simulator uses, unless it also needs the size.
#define EXTENSIBLE uint32_t stype; void *pNext
typedef struct { uint32_t domain, bus, device, function; } ze_pci_address_ext_t, zes_pci_address_t;
typedef struct { EXTENSIBLE; } zes_engine_properties_t, zes_power_properties_t;
typedef struct { EXTENSIBLE; uint32_t flags; } ze_init_driver_type_desc_t, ze_device_p2p_properties_t;
typedef struct { EXTENSIBLE; uint8_t uuid[16]; uint32_t driverVersion; } ze_driver_properties_t;
typedef struct {
	EXTENSIBLE;
	uint32_t type, vendorId, deviceId, flags, unused[8], numEUsPerSubslice, numSubslicesPerSlice, numSlices;
	uint64_t timers[2];
	struct { uint8_t id[16]; } uuid;
	char name[256];
} ze_device_properties_t;
typedef struct { EXTENSIBLE; uint32_t unused[3]; uint64_t totalSize; char name[256]; } ze_device_memory_properties_t;
typedef struct { EXTENSIBLE; uint32_t spirvVersionSupported, flags; } ze_device_module_properties_t;
typedef struct { EXTENSIBLE; uint32_t flags; size_t cacheSize; } ze_device_cache_properties_t;
typedef struct { EXTENSIBLE; uint32_t flags; size_t unused; uint32_t numQueues; } ze_command_queue_group_properties_t;
typedef struct {
	EXTENSIBLE;
	uint32_t logicalBandwidth, physicalBandwidth, bandwidthUnit, logicalLatency, physicalLatency, latencyUnit;
} ze_device_p2p_bandwidth_exp_properties_t;
typedef struct { EXTENSIBLE; ze_pci_address_ext_t address; } ze_pci_ext_properties_t;
typedef struct {
	EXTENSIBLE;
	uint8_t uuid[16];
	char model[256];
	uint32_t bandwidth, bandwidthUnit, latency, latencyUnit;
} ze_fabric_edge_exp_properties_t;
typedef struct {
	EXTENSIBLE;
	zes_pci_address_t address;
	uint64_t maxSpeed[2];
	ze_bool_t haveBandwidthCounters;
} zes_pci_properties_t;
typedef struct { EXTENSIBLE; uint32_t reset; } zes_device_state_t;
typedef struct { EXTENSIBLE; uint32_t processId; uint64_t memSize; } zes_process_state_t;
typedef struct { EXTENSIBLE; uint32_t health; uint64_t free, size; } zes_mem_state_t;
typedef struct { EXTENSIBLE; uint32_t type; } zes_ras_properties_t;
typedef struct { EXTENSIBLE; uint64_t category[7]; } zes_ras_state_t;
typedef struct { EXTENSIBLE; uint32_t status; } zes_fabric_port_state_t;
typedef struct { uint64_t unused[3], rxCounter, txCounter; } zes_pci_stats_t;
typedef struct { uint64_t activeTime, timestamp; } zes_engine_stats_t;
typedef struct { uint64_t energy, timestamp; } zes_power_energy_counter_t;
typedef struct { uint64_t timestamp, rxCounter, txCounter; } zes_fabric_port_throughput_t;
#endif
