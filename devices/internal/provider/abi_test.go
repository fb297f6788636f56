package provider

import (
	"reflect"
	"testing"

	"github.com/davit-project/davit/tests/abitest"
)

func TestAcceleratorHeader(t *testing.T) {
	abitest.Check(t, "accelerator", abitest.Binding{
		Headers: []string{"accelerator.h"},
		Structs: map[string]reflect.Type{
			"ExtendedDeviceInfo":     reflect.TypeFor[deviceInfo](),
			"DevicePropertyKV":       reflect.TypeFor[property](),
			"DeviceTopoNode":         reflect.TypeFor[peer](),
			"DeviceTopologyInfo":     reflect.TypeFor[topologyRow](),
			"ExtendedDeviceTopology": reflect.TypeFor[topology](),
			"PartitionResult":        reflect.TypeFor[partitionResult](),
			"SnapshotContext":        reflect.TypeFor[snapshotContext](),
			"ExtraMetric":            reflect.TypeFor[extraMetric](),
			"DeviceMetrics":          reflect.TypeFor[deviceMetrics](),
			"ProcessInformation":     reflect.TypeFor[processInfo](),
			"MountPath":              reflect.TypeFor[mountPath](),
		},
		Constants: map[string]int64{
			"ACCEL_ERROR_INVALID_PARAM":           int64(invalid),
			"ACCEL_ERROR_NOT_FOUND":               int64(notFound),
			"ACCEL_ERROR_NOT_SUPPORTED":           int64(notSupported),
			"ACCEL_ERROR_RESOURCE_EXHAUSTED":      int64(exhausted),
			"ACCEL_ERROR_OPERATION_FAILED":        int64(failed),
			"ACCEL_ERROR_INTERNAL":                int64(internal),
			"TOPO_LEVEL_SELF":                     int64(len(levels)),
			"MAX_PROCESSES":                       maxProcesses,
			"PARTITION_TYPE_ENVIRONMENT_VARIABLE": byVariable,
			"PARTITION_TYPE_DEVICE_NODE":          byNode,
		},
	})
}
