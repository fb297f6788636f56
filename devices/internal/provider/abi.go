package provider

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"unsafe"

	"github.com/ebitengine/purego"

	"github.com/davit-project/davit/devices/internal/dl"
	"github.com/davit-project/davit/internal/sys/hostfs"
)

// TensorFusion's accelerator ABI. The tags name the fields in accelerator.h.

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
	return [...]string{"", "invalid argument", "not found", "not supported", "no room left", "operation failed", "internal error"}[r]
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
	PID        [32]byte `c:"processId"`
	UUID       [64]byte `c:"deviceUUID"`
	_          [3]uint64
	MemoryUsed uint64 `c:"memoryUsedBytes"`
	_          [2]uint64
}

type mountPath struct {
	Host  [512]byte `c:"hostPath"`
	Guest [512]byte `c:"guestPath"`
}

// filler writes up to a number of items, and says how many.
type filler[T any] func(items *T, most uint64, count *uint64) result

type library struct {
	path        string
	start       func() result                                             `required:"AccelInit"`
	registerLog func(uintptr) result                                      `optional:"AccelRegisterLogCallback"`
	count       func(*uint64) result                                      `required:"AccelGetDeviceCount"`
	devices     filler[deviceInfo]                                        `required:"AccelGetAllDevices"`
	mounts      filler[mountPath]                                         `optional:"AccelGetVendorMountLibs"`
	processes   filler[processInfo]                                       `optional:"AccelGetProcessInformation"`
	topology    func(*topology) result                                    `optional:"AccelGetAllDevicesTopology"`
	assign      func(template, uuid string, _ *partitionResult) result    `optional:"AccelAssignPartition"`
	remove      func(partition, uuid string) result                       `optional:"AccelRemovePartition"`
	snapshot    func(*snapshotContext) result                             `optional:"AccelSnapshot"`
	resume      func(*snapshotContext) result                             `optional:"AccelResume"`
	metrics     func(uuids **byte, count uint64, _ *deviceMetrics) result `optional:"AccelGetDeviceMetrics"`
}

// openLibrary returns nil if the library finds none of its hardware.
func openLibrary(root hostfs.FS, name string) (*library, error) {
	loaded, err := dl.Open(root, name)
	if err != nil {
		return nil, fmt.Errorf("%w; check library in the [[provider]] block", err)
	}
	l := &library{path: loaded.Path}
	if err := dl.Bind(loaded, l); err != nil {
		return nil, err
	}
	// The header allows no call before AccelInit.
	if r := l.start(); r == notFound {
		return nil, nil
	} else if r != success {
		return nil, l.failure("AccelInit", r)
	}
	if l.registerLog != nil {
		_ = l.registerLog(purego.NewCallback(logFromLibrary)) // the library works without
	}
	return l, nil
}

func (l *library) failure(function string, r result) error {
	return fmt.Errorf("%s of %s answers: %w; --verbose shows its log", function, l.path, r)
}

func logFromLibrary(level, message *byte) {
	severity := slog.LevelInfo
	switch strings.ToUpper(readString(level)) {
	case "WARN", "WARNING", "ERROR", "FATAL":
		severity = slog.LevelWarn
	}
	slog.Log(context.Background(), severity, readString(message))
}

// readString reads a C string of unknown length, and cuts a long one.
func readString(start *byte) string {
	const longest = 4096
	if start == nil {
		return ""
	}
	length := 0
	for length < longest && *(*byte)(unsafe.Add(unsafe.Pointer(start), length)) != 0 {
		length++
	}
	return dl.String(unsafe.Slice(start, length))
}

// counted returns the part of an array that a count covers, and refuses a count past its end.
func counted[T any](array []T, count uint64, what string) ([]T, error) {
	if count > uint64(len(array)) {
		return nil, fmt.Errorf("the library reports %d %s where %d fit; it may be built for another version of the ABI", count, what, len(array))
	}
	return array[:count], nil
}

// fill returns nothing where the library lacks the call or does not support it.
func fill[T any](l *library, function string, call filler[T], most uint64, what string) ([]T, error) {
	if call == nil || most == 0 {
		return nil, nil
	}
	items, count := make([]T, most), uint64(0)
	switch r := call(&items[0], most, &count); r {
	case success:
		return counted(items, count, what)
	case notSupported:
		return nil, nil
	default:
		return nil, l.failure(function, r)
	}
}
