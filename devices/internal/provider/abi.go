package provider

import (
	"fmt"
	"unsafe"
)

// The types and constants of TensorFusion's accelerator ABI. A `c` tag names a field in accelerator.h, and blank
// fields are those that Davit skips.

type result int32

const (
	success result = iota
	invalid
	notFound
	notSupported
	exhausted
	failed
	internal
)

func (r result) Error() string {
	if r <= success || r > internal {
		return fmt.Sprintf("unknown result %d", int32(r))
	}
	return [...]string{
		invalid: "invalid argument", notFound: "not found", notSupported: "not supported",
		exhausted: "no room left", failed: "operation failed", internal: "internal error",
	}[r]
}

type deviceInfo struct {
	UUID            [64]byte  `c:"basic.uuid"`
	Vendor          [32]byte  `c:"basic.vendor"`
	Model           [128]byte `c:"basic.model"`
	DriverVersion   [80]byte  `c:"basic.driverVersion"`
	FirmwareVersion [64]byte  `c:"basic.firmwareVersion"`
	Node            [64]byte  `c:"basic.deviceNode"`
	Index           int32     `c:"basic.index"`
	NUMANode        int32     `c:"basic.numaNode"`
	MemoryBytes     uint64    `c:"basic.totalMemoryBytes"`
	ComputeUnits    uint64    `c:"basic.totalComputeUnits"`
	TFLOPS          float64   `c:"basic.maxTflops"`
	PCIeGeneration  uint32    `c:"basic.pcieGen"`
	PCIeWidth       uint32    `c:"basic.pcieWidth"`

	Properties    [64]property `c:"props.properties"`
	PropertyCount uint64       `c:"props.count"`

	// These are C's bool, and bytes here because a library may put anything in them.
	Partitions    byte   `c:"virtualizationCapabilities.supportsPartitioning"`
	SoftIsolation byte   `c:"virtualizationCapabilities.supportsSoftIsolation"`
	HardIsolation byte   `c:"virtualizationCapabilities.supportsHardIsolation"`
	Snapshots     byte   `c:"virtualizationCapabilities.supportsSnapshot"`
	Metrics       byte   `c:"virtualizationCapabilities.supportsMetrics"`
	Remoting      byte   `c:"virtualizationCapabilities.supportsRemoting"`
	MaxPartitions uint32 `c:"virtualizationCapabilities.maxPartitions"`
	MaxWorkers    uint32 `c:"virtualizationCapabilities.maxWorkersPerDevice"`
}

type property struct {
	Key   [64]byte  `c:"key"`
	Value [256]byte `c:"value"`
}

type peer struct {
	UUID  [64]byte `c:"peerUUID"`
	_     int32
	Level int32 `c:"topoLevel"`
}

type topologyRow struct {
	UUID      [64]byte `c:"deviceUUID"`
	_         [2]int32
	Peers     [64]peer `c:"peers"`
	PeerCount uint64   `c:"peerCount"`
}

type topology struct {
	Rows  [64]topologyRow `c:"devices"`
	Count uint64          `c:"deviceCount"`
}

// partitionResult is today's layout. The older one ends after ten variables, so it leaves the rest zero.
type partitionResult struct {
	Type  int32          `c:"type"`
	UUID  [64]byte       `c:"deviceUUID"`
	Env   [16][256]byte  `c:"envVars"`
	Nodes [16][1026]byte `c:"deviceNodes"`
}

// A partition is chosen by variables alone, or has nodes of its own.
const byVariable, byNode = 0, 1

var partitionTypes = map[int32]string{byVariable: "environment", byNode: "device-node"}

const partitionResultSize = int(unsafe.Sizeof(partitionResult{}))

// partitionResultIn views a buffer of partitionResultSize bytes.
func partitionResultIn(buffer []byte) *partitionResult {
	return (*partitionResult)(unsafe.Pointer(&buffer[:partitionResultSize][0]))
}

type snapshotContext struct {
	PIDs     *int32 `c:"processIds"`
	PIDCount uint64 `c:"processCount"`
	UUID     *byte  `c:"deviceUUID"`
}

type extraMetric struct {
	Key   [64]byte `c:"key"`
	Value float64  `c:"value"`
}

type deviceMetrics struct {
	UUID        [64]byte        `c:"deviceUUID"`
	Watts       float64         `c:"powerUsageWatts"`
	Celsius     float64         `c:"temperatureCelsius"`
	Received    uint64          `c:"pcieRxBytes"`
	Transmitted uint64          `c:"pcieTxBytes"`
	Percent     uint32          `c:"utilizationPercent"`
	MemoryUsed  uint64          `c:"memoryUsedBytes"`
	Extra       [64]extraMetric `c:"extraMetrics"`
	ExtraCount  uint64          `c:"extraMetricsCount"`
}

type processInfo struct {
	PID            [32]byte `c:"processId"`
	UUID           [64]byte `c:"deviceUUID"`
	Percent        float64  `c:"computeUtilizationPercent"`
	ActiveUnits    uint64   `c:"activeSMs"`
	Units          uint64   `c:"totalSMs"`
	MemoryUsed     uint64   `c:"memoryUsedBytes"`
	MemoryReserved uint64   `c:"memoryReservedBytes"`
	_              float64
}

type mountPath struct {
	Host  [512]byte `c:"hostPath"`
	Guest [512]byte `c:"guestPath"`
}
