// The types and constants of NVML that the simulator uses, so that it builds without NVIDIA's header.
// TestSimulatorsMatchVendorHeaders builds it with that header in their place, and demands the same machine code.
#ifdef SIM_VENDOR_HEADER
#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <nvml.h>
#else

typedef enum {
	NVML_SUCCESS = 0,
	NVML_ERROR_UNINITIALIZED = 1,
	NVML_ERROR_INVALID_ARGUMENT = 2,
	NVML_ERROR_NOT_SUPPORTED = 3,
	NVML_ERROR_NO_PERMISSION = 4,
	NVML_ERROR_NOT_FOUND = 6,
	NVML_ERROR_INSUFFICIENT_SIZE = 7,
	NVML_ERROR_DRIVER_NOT_LOADED = 9,
	NVML_ERROR_GPU_IS_LOST = 15,
	NVML_ERROR_RESET_REQUIRED = 16,
	NVML_ERROR_OPERATING_SYSTEM = 17,
	NVML_ERROR_LIB_RM_VERSION_MISMATCH = 18,
	NVML_ERROR_IN_USE = 19,
	NVML_ERROR_INSUFFICIENT_RESOURCES = 23,
	NVML_ERROR_ARGUMENT_VERSION_MISMATCH = 25,
} nvmlReturn_t;

enum {
	NVML_GPU_INSTANCE_PROFILE_COUNT = 17,
	NVML_VALUE_TYPE_UNSIGNED_INT = 1,
	NVML_VALUE_TYPE_UNSIGNED_LONG_LONG = 3,
	NVML_FI_DEV_NVLINK_SPEED_MBPS_COMMON = 90,
	NVML_FI_DEV_NVLINK_THROUGHPUT_DATA_TX = 138,
	NVML_FI_DEV_NVLINK_THROUGHPUT_DATA_RX = 139,
	NVML_FI_DEV_NVLINK_COUNT_SYMBOL_ERRORS = 221,
	NVML_FI_DEV_NVLINK_GET_SPEED = 164,
	NVML_FI_DEV_NVLINK_COUNT_XMIT_BYTES = 202,
	NVML_FI_DEV_NVLINK_COUNT_RCV_BYTES = 204,
	NVML_FI_DEV_GET_GPU_RECOVERY_ACTION = 230,
	NVML_NVLINK_COUNTER_UNIT_BYTES = 2,
	NVML_NVLINK_CAP_SLI_BRIDGE = 4,
	NVML_NVLINK_VERSION_4_0 = 6,
	NVML_NVLINK_VERSION_5_0 = 7,
	NVML_NVLINK_DEVICE_TYPE_GPU = 0,
	NVML_NVLINK_DEVICE_TYPE_SWITCH = 2,
	NVML_NVLINK_ERROR_DL_CRC_FLIT = 2,
	NVML_MEMORY_ERROR_TYPE_UNCORRECTED = 1,
	NVML_VOLATILE_ECC = 0,
	NVML_CLOCK_SM = 1,
	NVML_FI_DEV_MEMORY_TEMP = 82,
	NVML_PCIE_UTIL_RX_BYTES = 1,
};

typedef struct {
	unsigned pid;
	unsigned long long timeStamp;
	unsigned smUtil, memUtil, encUtil, decUtil;
} nvmlProcessUtilizationSample_t;
typedef unsigned nvmlClockType_t, nvmlBrandType_t, nvmlEccCounterType_t, nvmlEnableState_t, nvmlIntNvLinkDeviceType_t,
	nvmlMemoryErrorType_t, nvmlNvLinkCapability_t, nvmlNvLinkErrorCounter_t, nvmlPcieUtilCounter_t,
	nvmlTemperatureSensors_t;
typedef void *nvmlDevice_t, *nvmlGpuInstance_t, *nvmlComputeInstance_t;

typedef struct { char legacy[16]; unsigned domain, bus, device, ids[2]; char busId[32]; } nvmlPciInfo_t;
typedef struct { unsigned long long total, free, used; } nvmlMemory_t;
typedef struct { unsigned version; unsigned long long total, reserved, free, used; } nvmlMemory_v2_t;
#define nvmlMemory_v2 (unsigned)(sizeof(nvmlMemory_v2_t) | 2 << 24)
typedef struct { unsigned char clusterUuid[16]; nvmlReturn_t status; unsigned cliqueId; unsigned char state; } nvmlGpuFabricInfo_t;
typedef struct {
	unsigned version;
	unsigned char clusterUuid[16];
	nvmlReturn_t status;
	unsigned cliqueId;
	unsigned char state;
	unsigned healthMask;
	unsigned char healthSummary;
} nvmlGpuFabricInfoV_t;
#define nvmlGpuFabricInfo_v3 (unsigned)(40 | 3 << 24)
#define nvmlGpuFabricInfo_v2 (unsigned)(36 | 2 << 24)
typedef struct { unsigned units, pktfilter; } nvmlNvLinkUtilizationControl_t;
typedef struct {
	unsigned id, isP2pSupported, sliceCount, instanceCount, multiprocessorCount, unused[5];
	unsigned long long memorySizeMB;
} nvmlGpuInstanceProfileInfo_t;
typedef struct { nvmlDevice_t device; unsigned id, profileId, placement[2]; } nvmlGpuInstanceInfo_t;
typedef struct {
	nvmlDevice_t device;
	nvmlGpuInstance_t gpuInstance;
	unsigned id, profileId, placement[2];
} nvmlComputeInstanceInfo_t;
typedef struct { unsigned gpu, memory; } nvmlUtilization_t;
typedef struct { unsigned multiprocessorCount, unused[7]; unsigned long long memorySizeMB; } nvmlDeviceAttributes_t;
typedef struct {
	unsigned id, sliceCount, instanceCount, multiprocessorCount, unused[5];
} nvmlComputeInstanceProfileInfo_t;
typedef struct {
	unsigned version, id, isP2pSupported, sliceCount, instanceCount, multiprocessorCount, unused[5];
	unsigned long long memorySizeMB;
	char name[96];
} nvmlGpuInstanceProfileInfo_v2_t;
#define nvmlGpuInstanceProfileInfo_v2 (unsigned)(sizeof(nvmlGpuInstanceProfileInfo_v2_t) | 2 << 24)
typedef struct {
	unsigned fieldId, scopeId;
	long long unused[2];
	unsigned valueType;
	nvmlReturn_t nvmlReturn;
	union { unsigned uiVal; unsigned long long ullVal; } value;
} nvmlFieldValue_t;
typedef struct {
	unsigned pid;
	unsigned long long usedGpuMemory;
	unsigned gpuInstanceId, computeInstanceId;
} nvmlProcessInfo_t;
typedef struct { const char *nameSpace; unsigned long long softLimit, hardLimit; } nvmlSetMemoryLimits_v1_t;
typedef struct {
	const char *nameSpace;
	unsigned long long softLimit, hardLimit, currentUsed;
} nvmlGetMemoryLimits_v1_t;
#define NVML_DEVICE_MEMORY_LIMIT_MAX 0xFFFFFFFFFFFFFFFF
#endif
