package intel

import (
	"reflect"
	"testing"

	"github.com/davit-project/davit/tests/abitest"
)

func TestLevelZeroHeader(t *testing.T) {
	abitest.Check(t, "level-zero", abitest.Binding{
		Headers: []string{"zes_api.h"},
		Dirs:    []string{"/usr/include/level_zero"},
		Structs: map[string]reflect.Type{
			"ze_driver_properties_t":                   reflect.TypeFor[driverProperties](),
			"ze_device_properties_t":                   reflect.TypeFor[deviceProperties](),
			"ze_device_memory_properties_t":            reflect.TypeFor[memoryProperties](),
			"ze_device_module_properties_t":            reflect.TypeFor[moduleProperties](),
			"ze_device_cache_properties_t":             reflect.TypeFor[cacheProperties](),
			"ze_command_queue_group_properties_t":      reflect.TypeFor[queueGroupProperties](),
			"ze_device_p2p_bandwidth_exp_properties_t": reflect.TypeFor[p2pBandwidth](),
			"ze_pci_ext_properties_t":                  reflect.TypeFor[pciProperties](),
			"ze_device_p2p_properties_t":               reflect.TypeFor[p2pProperties](),
			"ze_fabric_edge_exp_properties_t":          reflect.TypeFor[edgeProperties](),
			"zes_pci_properties_t":                     reflect.TypeFor[sysmanPCI](),
			"zes_pci_stats_t":                          reflect.TypeFor[pciStats](),
			"zes_device_state_t":                       reflect.TypeFor[deviceState](),
			"zes_process_state_t":                      reflect.TypeFor[processState](),
			"zes_mem_state_t":                          reflect.TypeFor[memoryState](),
			"zes_engine_properties_t":                  reflect.TypeFor[groupProperties](),
			"zes_ras_properties_t":                     reflect.TypeFor[rasProperties](),
			"zes_power_properties_t":                   reflect.TypeFor[powerProperties](),
			"zes_power_energy_counter_t":               reflect.TypeFor[sample](),
			"zes_engine_stats_t":                       reflect.TypeFor[sample](),
			"zes_ras_state_t":                          reflect.TypeFor[rasState](),
			"zes_fabric_port_state_t":                  reflect.TypeFor[portState](),
			"zes_fabric_port_throughput_t":             reflect.TypeFor[portThroughput](),
		},
		Constants: map[string]int64{
			"ZE_RESULT_ERROR_DEVICE_LOST":                  int64(deviceLost),
			"ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE":         int64(inUse),
			"ZES_MEM_HEALTH_REPLACE":                       memoryReplace,
			"ZE_RESULT_ERROR_UNINITIALIZED":                int64(uninitialized),
			"ZE_STRUCTURE_TYPE_DRIVER_PROPERTIES":          int64(blank[driverProperties]().Type),
			"ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES":          int64(blank[deviceProperties]().Type),
			"ZE_STRUCTURE_TYPE_DEVICE_MEMORY_PROPERTIES":   int64(blank[memoryProperties]().Type),
			"ZE_STRUCTURE_TYPE_DEVICE_P2P_PROPERTIES":      int64(blank[p2pProperties]().Type),
			"ZE_STRUCTURE_TYPE_PCI_EXT_PROPERTIES":         int64(blank[pciProperties]().Type),
			"ZE_STRUCTURE_TYPE_FABRIC_EDGE_EXP_PROPERTIES": int64(blank[edgeProperties]().Type),
			"ZE_DEVICE_PROPERTY_FLAG_INTEGRATED":           flagIntegrated,
			"ZE_DEVICE_PROPERTY_FLAG_ECC":                  flagECC,
			"ZE_DEVICE_P2P_PROPERTY_FLAG_ACCESS":           p2pAccess,
			"ZE_DEVICE_P2P_PROPERTY_FLAG_ATOMICS":          p2pAtomics,
			"ZE_BANDWIDTH_UNIT_BYTES_PER_NANOSEC":          bytesPerNanosec,
			"ZES_STRUCTURE_TYPE_PCI_PROPERTIES":            int64(blank[sysmanPCI]().Type),
			"ZES_STRUCTURE_TYPE_ENGINE_PROPERTIES":         int64(blank[groupProperties]().Type),
			"ZES_STRUCTURE_TYPE_POWER_PROPERTIES":          int64(blank[powerProperties]().Type),
			"ZES_STRUCTURE_TYPE_RAS_PROPERTIES":            int64(blank[rasProperties]().Type),
			"ZES_STRUCTURE_TYPE_DEVICE_STATE":              int64(blank[deviceState]().Type),
			"ZES_STRUCTURE_TYPE_PROCESS_STATE":             int64(blank[processState]().Type),
			"ZES_STRUCTURE_TYPE_FABRIC_PORT_STATE":         int64(blank[portState]().Type),
			"ZES_STRUCTURE_TYPE_MEM_STATE":                 int64(blank[memoryState]().Type),
			"ZES_STRUCTURE_TYPE_RAS_STATE":                 int64(blank[rasState]().Type),
			"ZES_ENGINE_GROUP_ALL":                         enginesAll,
			"ZES_ENGINE_GROUP_COMPUTE_ALL":                 enginesComputeAll,
			"ZES_MEM_HEALTH_CRITICAL":                      memoryCritical,
			"ZES_RAS_ERROR_TYPE_UNCORRECTABLE":             rasUncorrectable,
			"ZES_RAS_ERROR_CAT_COMPUTE_ERRORS":             rasFirstOfHardware,
			"ZES_FABRIC_PORT_STATUS_HEALTHY":               portHealthy,
			"ZES_FABRIC_PORT_STATUS_DEGRADED":              portDegraded,
			"ZES_FABRIC_PORT_STATUS_FAILED":                portFailed,

			"ZE_STRUCTURE_TYPE_DEVICE_MODULE_PROPERTIES":            int64(blank[moduleProperties]().Type),
			"ZE_STRUCTURE_TYPE_DEVICE_CACHE_PROPERTIES":             int64(blank[cacheProperties]().Type),
			"ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES":      int64(blank[queueGroupProperties]().Type),
			"ZE_STRUCTURE_TYPE_DEVICE_P2P_BANDWIDTH_EXP_PROPERTIES": int64(blank[p2pBandwidth]().Type),
			"ZE_DEVICE_MODULE_FLAG_FP16":                            flagFP16,
			"ZE_DEVICE_MODULE_FLAG_FP64":                            flagFP64,
			"ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE":          queueCompute,
			"ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY":             queueCopy,
			"ZE_LATENCY_UNIT_NANOSEC":                               latencyNanoseconds,
			"ZE_LATENCY_UNIT_HOP":                                   latencyHops,
		},
		Functions: map[string]string{"zesDeviceReset": "ze_result_t(zes_device_handle_t, uint8_t)"},
	})
}

// Debian 12's header is older than zeInitDrivers.
func TestCurrentLevelZeroHeader(t *testing.T) {
	abitest.Check(t, "level-zero-current", abitest.Binding{
		Headers: []string{"ze_api.h"},
		Dirs:    []string{"level-zero-headers/usr/include/level_zero"},
		Structs: map[string]reflect.Type{
			"ze_init_driver_type_desc_t": reflect.TypeFor[initDescription](),
		},
		Constants: map[string]int64{
			"ZE_STRUCTURE_TYPE_INIT_DRIVER_TYPE_DESC": int64(blank[initDescription]().Type),
			"ZE_INIT_DRIVER_TYPE_FLAG_GPU":            initGPU,
			"ZE_INIT_DRIVER_TYPE_FLAG_NPU":            initNPU,
		},
	})
}
