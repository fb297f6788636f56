package intel

import (
	"reflect"
	"strconv"

	"github.com/davit-project/davit/internal/text"
)

// The types and constants of Level Zero. A `c` tag names a field in ze_api.h or zes_api.h, and blank fields are
// those that Davit skips.

type (
	handle uintptr
	result uint32
)

const (
	success       result = 0
	deviceLost    result = 0x70000001
	uninitialized result = 0x78000001
	inUse         result = 0x78000006

	initGPU, initNPU                = 1, 2
	flagIntegrated                  = 1
	flagECC                         = 4
	p2pAccess                       = 1
	p2pAtomics                      = 2
	bytesPerNanosec                 = 1
	flagFP16, flagFP64              = 1, 2
	queueCompute, queueCopy         = 1, 2
	latencyNanoseconds, latencyHops = 1, 3
)

// header starts every extensible struct. Its `stype` tag there is the Type that Level Zero expects in that struct.
type header struct {
	Type uint32  `c:"stype"`
	Next uintptr `c:"pNext"`
}

func (h *header) setType(structureType uint32) { h.Type = structureType }

// blank returns a T for Level Zero to fill in.
func blank[T any]() *T {
	value := new(T)
	if extensible, ok := any(value).(interface{ setType(uint32) }); ok {
		structureType, _ := strconv.ParseUint(reflect.TypeFor[T]().Field(0).Tag.Get("stype"), 0, 32)
		extensible.setType(uint32(structureType))
	}
	return value
}

type initDescription struct {
	header `stype:"0x20021"`
	Flags  uint32 `c:"flags"`
}

type driverProperties struct {
	header  `stype:"0x1"`
	_       [16]byte
	Version uint32 `c:"driverVersion"`
}

type deviceProperties struct {
	header            `stype:"0x3"`
	_                 [3]uint32
	Flags             uint32 `c:"flags"`
	_                 [8]uint32
	UnitsPerSubslice  uint32 `c:"numEUsPerSubslice"`
	SubslicesPerSlice uint32 `c:"numSubslicesPerSlice"`
	Slices            uint32 `c:"numSlices"`
	_                 [2]uint64
	UUID              [16]byte  `c:"uuid"`
	Name              [256]byte `c:"name"`
}

type memoryProperties struct {
	header    `stype:"0x7"`
	_         [3]uint32
	TotalSize uint64 `c:"totalSize"`
	_         [256]byte
}

// moduleProperties tell what a device's kernels may use.
type moduleProperties struct {
	header `stype:"0x5"`
	_      uint32
	Flags  uint32 `c:"flags"`
	_      [9]uint32
}

type cacheProperties struct {
	header `stype:"0x9"`
	_      uint32
	Size   uint64 `c:"cacheSize"`
}

type queueGroupProperties struct {
	header `stype:"0x6"`
	Flags  uint32 `c:"flags"`
	_      uint64
	Queues uint32 `c:"numQueues"`
}

type pciAddress struct{ Domain, Bus, Device, Function uint32 }

func (a pciAddress) String() string { return text.PCIAddress(a.Domain, a.Bus, a.Device, a.Function) }

type pciProperties struct {
	header  `stype:"0x10008"`
	Address pciAddress `c:"address"`
	_       [2]uint64
}

type p2pProperties struct {
	header `stype:"0xb"`
	Flags  uint32 `c:"flags"`
}

// p2pBandwidth extend p2pProperties. The logical ones count ways through other devices too.
type p2pBandwidth struct {
	header        `stype:"0x2000a"`
	Bandwidth     uint32 `c:"logicalBandwidth"`
	_             uint32
	BandwidthUnit uint32 `c:"bandwidthUnit"`
	Latency       uint32 `c:"logicalLatency"`
	_             uint32
	LatencyUnit   uint32 `c:"latencyUnit"`
}

type edgeProperties struct {
	header        `stype:"0x2000c"`
	_             [16]byte
	Model         [256]byte `c:"model"`
	Bandwidth     uint32    `c:"bandwidth"`
	BandwidthUnit uint32    `c:"bandwidthUnit"`
	Latency       uint32    `c:"latency"`
	LatencyUnit   uint32    `c:"latencyUnit"`
	_             uint32
}

// Those of Sysman, the management API, follow.

const (
	enginesAll, enginesComputeAll = 0, 1
	memoryCritical, memoryReplace = 3, 4
	rasUncorrectable              = 1
	// The error counts before this one are of resets and faults of software.
	rasFirstOfHardware        = 3
	portHealthy, portDegraded = 1, 2
	portFailed                = 3
)

type sysmanPCI struct {
	header      `stype:"0x2"`
	Address     pciAddress `c:"address"`
	_           [2]uint64
	HasCounters bool `c:"haveBandwidthCounters"`
	_           [2]bool
}

type pciStats struct {
	_           [3]uint64
	Received    uint64 `c:"rxCounter"`
	Transmitted uint64 `c:"txCounter"`
	_           [2]uint64
}

type deviceState struct {
	header       `stype:"0x15"`
	ResetReasons uint32 `c:"reset"`
	_            uint32
}

type processState struct {
	header `stype:"0x16"`
	PID    uint32 `c:"processId"`
	Memory uint64 `c:"memSize"`
	_      [2]uint64
}

type memoryState struct {
	header `stype:"0x1e"`
	Health uint32 `c:"health"`
	Free   uint64 `c:"free"`
	Size   uint64 `c:"size"`
}

// groupProperties describes a group of engines.
type groupProperties struct {
	header `stype:"0x5"`
	Group  uint32 `c:"type"`
	OnTile bool   `c:"onSubdevice"`
	_      uint32
}

// rasProperties describes a set of error counters.
type rasProperties struct {
	header `stype:"0xf"`
	Group  uint32 `c:"type"`
	OnTile bool   `c:"onSubdevice"`
	_      uint32
}

type powerProperties struct {
	header `stype:"0xd"`
	OnTile bool `c:"onSubdevice"`
	_      [5]uint32
}

// sample is a counter of microjoules or busy microseconds, and the microsecond at which it was read.
type sample struct {
	Value uint64
	Time  uint64 `c:"timestamp"`
}

type rasState struct {
	header `stype:"0x22"`
	Counts [7]uint64 `c:"category"`
}

type portState struct {
	header `stype:"0x19"`
	Status uint32 `c:"status"`
	_      [5]uint32
	_      [4]uint64
}

type portThroughput struct {
	_           uint64
	Received    uint64 `c:"rxCounter"`
	Transmitted uint64 `c:"txCounter"`
}
