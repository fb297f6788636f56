package nvidia

import (
	"reflect"
	"slices"
	"testing"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/tests/abitest"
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
			"nvmlGpuInstanceProfileInfo_t":     reflect.TypeFor[gpuProfileV1](),
			"nvmlMemory_v2_t":                  reflect.TypeFor[memoryV2](),
			"nvmlGpuFabricInfo_t":              reflect.TypeFor[fabricInfo](),
			"nvmlGpuFabricInfo_v3_t":           reflect.TypeFor[fabricHealth](),
			"nvmlGpuInstanceInfo_t":            reflect.TypeFor[gpuInstanceInfo](),
			"nvmlNvLinkUtilizationControl_t":   reflect.TypeFor[counterControl](),
			"nvmlFieldValue_t":                 reflect.TypeFor[fieldValue](),
			"nvmlProcessInfo_t":                reflect.TypeFor[processInfo](),
			"nvmlProcessUtilizationSample_t":   reflect.TypeFor[processSample](),
			"nvmlGridLicensableFeatures_t":     reflect.TypeFor[licences](),
			"nvmlGridLicensableFeature_t":      reflect.TypeFor[licence](),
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
			"NVML_MEMORY_ERROR_TYPE_CORRECTED":       eccCorrected,
			"NVML_CLOCK_SM":                          computeClock,
			"NVML_CLOCK_MEM":                         memoryClock,
			"NVML_FI_DEV_MEMORY_TEMP":                fieldMemoryTemperature,
			"nvmlClocksThrottleReasonHwSlowdown":     slowedByHardware,
			"(nvmlClocksEventReasonSwPowerCap|nvmlClocksThrottleReasonHwPowerBrakeSlowdown)":     slowedByPower,
			"(nvmlClocksEventReasonSwThermalSlowdown|nvmlClocksThrottleReasonHwThermalSlowdown)": slowedByHeat,
			"NVML_VOLATILE_ECC":                        eccSinceLoad,
			"NVML_PCIE_UTIL_TX_BYTES":                  pcieTransmitted,
			"NVML_PCIE_UTIL_RX_BYTES":                  pcieReceived,
			"NVML_FI_DEV_NVLINK_SPEED_MBPS_COMMON":     fieldLinkSpeed,
			"NVML_FI_DEV_NVLINK_THROUGHPUT_DATA_TX":    fieldSentKiB,
			"NVML_FI_DEV_NVLINK_THROUGHPUT_DATA_RX":    fieldReceivedKiB,
			"NVML_VALUE_TYPE_UNSIGNED_INT":             valueUint32,
			"nvmlGpuInstanceProfileInfo_v2":            int64(gpuProfileVersion),
			"nvmlMemory_v2":                            int64(memoryVersion),
			"nvmlGpuFabricInfo_v2":                     int64(fabricVersion2),
			"nvmlGpuFabricInfo_v3":                     int64(fabricVersion3),
			"NVML_GPU_FABRIC_HEALTH_SUMMARY_UNHEALTHY": fabricUnhealthy,
			"NVML_CC_ACCEPTING_CLIENT_REQUESTS_FALSE":  notAcceptingWork,
			"NVML_FI_DEV_NVLINK_COUNT_XMIT_BYTES":      fieldSentBytes,
			"NVML_FI_DEV_NVLINK_COUNT_RCV_BYTES":       fieldReceivedBytes,
			"NVML_FI_DEV_NVLINK_GET_SPEED":             fieldSpeedOfLink,
			"NVML_FI_DEV_GET_GPU_RECOVERY_ACTION":      fieldRecoveryAction,
			"NVML_NVLINK_COUNTER_UNIT_BYTES":           countsBytes,
			"NVML_GPU_FABRIC_STATE_NOT_STARTED":        fabricNotStarted,
			"NVML_GPU_FABRIC_STATE_IN_PROGRESS":        fabricInProgress,
			"NVML_GPU_FABRIC_STATE_COMPLETED":          fabricCompleted,
			"NVML_GPU_INSTANCE_PROFILE_1_SLICE_REV1":   profileOneWithMedia,
			"NVML_GPU_INSTANCE_PROFILE_2_SLICE_REV1":   profileTwoWithMedia,
			"NVML_NVLINK_VERSION_5_0":                  int64(slices.Index(linkVersions, "5.0")),
			"NVML_NVLINK_CAP_SLI_BRIDGE":               int64(len(linkCapabilities) - 1),
			"NVML_NVLINK_ERROR_DL_ECC_DATA":            int64(len(linkErrorCounters) - 1),
		},
	})
}

func TestNVMLHeaderForFabricHealth(t *testing.T) {
	const prefix = "NVML_GPU_FABRIC_HEALTH_MASK_"
	constants := map[string]int64{}
	for _, c := range []struct {
		name, firstBad string
		field          maskField
	}{
		{"DEGRADED_BW", "TRUE", degradedBandwidth}, {"ROUTE_UNHEALTHY", "TRUE", unhealthyRoute},
		{"ACCESS_TIMEOUT_RECOVERY", "TRUE", accessTimeout}, {"PARTITION_ASSIGNED", "FALSE", noPartition},
		{"INCORRECT_CONFIGURATION", "INCORRECT_SYSGUID", misconfigured},
	} {
		constants[prefix+"SHIFT_"+c.name] = int64(c.field.shift)
		constants[prefix+"WIDTH_"+c.name] = int64(c.field.width)
		constants[prefix+c.name+"_"+c.firstBad] = int64(c.field.first)
	}
	abitest.Check(t, "nvml-fabric", abitest.Binding{Headers: []string{"nvml.h"}, Dirs: []string{"nvml-header"}, Constants: constants})
}

// The CUDA packages' nvml.h is older than these calls, so the header is that of NVIDIA's Go bindings.
func TestNVMLHeaderForLimits(t *testing.T) {
	abitest.Check(t, "nvml-limits", abitest.Binding{
		Headers: []string{"nvml.h"},
		Dirs:    []string{"nvml-header"},
		Structs: map[string]reflect.Type{
			"nvmlSetMemoryLimits_v1_t": reflect.TypeFor[limitsToSet](),
			"nvmlGetMemoryLimits_v1_t": reflect.TypeFor[limitsInUse](),
		},
		Constants: map[string]int64{
			"~NVML_DEVICE_MEMORY_LIMIT_MAX":          int64(^devices.NoLimit),
			"NVML_GPU_RECOVERY_ACTION_SYSTEM_REBOOT": int64(len(recoveryActions) - 1),
		},
		Functions: map[string]string{
			"nvmlDeviceSetMemoryLimits_v1": "nvmlReturn_t (nvmlDevice_t, nvmlSetMemoryLimits_v1_t *)",
			"nvmlDeviceGetMemoryLimits_v1": "nvmlReturn_t (nvmlDevice_t, nvmlGetMemoryLimits_v1_t *)",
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
