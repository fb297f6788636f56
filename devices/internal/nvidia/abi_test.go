package nvidia

import (
	"reflect"
	"testing"

	"github.com/davit-project/davit/devices/internal/abitest"
)

func TestNVMLHeader(t *testing.T) {
	abitest.Check(t, "nvml", abitest.Binding{
		Headers: []string{"nvml.h"},
		Dirs:    []string{"cuda-headers/targets/*/include"},
		Structs: map[string]reflect.Type{
			"nvmlPciInfo_t":                    reflect.TypeFor[pciInfo](),
			"nvmlMemory_t":                     reflect.TypeFor[memory](),
			"nvmlDeviceAttributes_t":           reflect.TypeFor[attributes](),
			"nvmlGpuInstanceProfileInfo_v2_t":  reflect.TypeFor[gpuProfile](),
			"nvmlComputeInstanceProfileInfo_t": reflect.TypeFor[computeProfile](),
			"nvmlFieldValue_t":                 reflect.TypeFor[fieldValue](),
			"nvmlProcessInfo_t":                reflect.TypeFor[processInfo](),
			"nvmlUtilization_t":                reflect.TypeFor[utilization](),
		},
		Constants: map[string]int64{
			"NVML_ERROR_NOT_SUPPORTED":               int64(notSupported),
			"NVML_ERROR_NO_PERMISSION":               int64(noPermission),
			"NVML_ERROR_NOT_FOUND":                   int64(notFound),
			"NVML_ERROR_DRIVER_NOT_LOADED":           int64(driverNotLoaded),
			"NVML_ERROR_GPU_IS_LOST":                 int64(gpuIsLost),
			"NVML_ERROR_LIB_RM_VERSION_MISMATCH":     int64(versionMismatch),
			"NVML_ERROR_RESET_REQUIRED":              int64(resetRequired),
			"NVML_ERROR_IN_USE":                      int64(inUse),
			"NVML_ERROR_INSUFFICIENT_RESOURCES":      int64(noResources),
			"NVML_DEVICE_UUID_V2_BUFFER_SIZE":        uuidBytes,
			"NVML_DEVICE_NAME_V2_BUFFER_SIZE":        nameBytes,
			"NVML_SYSTEM_DRIVER_VERSION_BUFFER_SIZE": driverVersionBytes,
			"NVML_DEVICE_VBIOS_VERSION_BUFFER_SIZE":  vbiosBytes,
			"NVML_DEVICE_MIG_ENABLE":                 migEnabled,
			"NVML_BRAND_GEFORCE":                     brandGeForce,
			"NVML_BRAND_TITAN":                       brandTitan,
			"NVML_BRAND_GEFORCE_RTX":                 brandGeForceRTX,
			"NVML_BRAND_TITAN_RTX":                   brandTitanRTX,
			"NVML_NVLINK_DEVICE_TYPE_SWITCH":         remoteSwitch,
			"NVML_MEMORY_ERROR_TYPE_UNCORRECTED":     eccUncorrected,
			"NVML_VOLATILE_ECC":                      eccSinceLoad,
			"NVML_PCIE_UTIL_TX_BYTES":                pcieTransmitted,
			"NVML_PCIE_UTIL_RX_BYTES":                pcieReceived,
			"NVML_FI_DEV_NVLINK_SPEED_MBPS_COMMON":   fieldLinkSpeed,
			"NVML_FI_DEV_NVLINK_THROUGHPUT_DATA_TX":  fieldSentKiB,
			"NVML_FI_DEV_NVLINK_THROUGHPUT_DATA_RX":  fieldReceivedKiB,
			"NVML_VALUE_TYPE_UNSIGNED_INT":           valueUint32,
			"nvmlGpuInstanceProfileInfo_v2":          int64(gpuProfileVersion),
			"NVML_NVLINK_VERSION_5_0":                int64(len(linkVersions) - 1),
			"NVML_NVLINK_CAP_SYSMEM_ATOMICS":         int64(len(linkCapabilities) - 1),
			"NVML_NVLINK_ERROR_DL_ECC_DATA":          int64(len(linkErrorCounters) - 1),
		},
	})
}

func TestCUDAHeader(t *testing.T) {
	abitest.Check(t, "cuda", abitest.Binding{
		Headers: []string{"cuda.h"},
		Dirs:    []string{"cuda-headers/targets/*/include"},
		Structs: map[string]reflect.Type{
			"CUcheckpointLockArgs": reflect.TypeFor[checkpointArgs](),
		},
		Constants: map[string]int64{
			"sizeof(CUcheckpointCheckpointArgs)": int64(reflect.TypeFor[checkpointArgs]().Size()),
			"sizeof(CUcheckpointRestoreArgs)":    int64(reflect.TypeFor[checkpointArgs]().Size()),
			"sizeof(CUcheckpointUnlockArgs)":     int64(reflect.TypeFor[checkpointArgs]().Size()),
			"CU_PROCESS_STATE_RUNNING":           processRunning,
			"CU_PROCESS_STATE_LOCKED":            processLocked,
			"CU_PROCESS_STATE_CHECKPOINTED":      processCheckpointed,
		},
	})
}
