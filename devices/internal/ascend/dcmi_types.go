package ascend

import "fmt"

// The types and constants of DCMI, the management library that comes with the driver. A `c` tag names a field in
// dcmi_interface_api.h, and blank fields are those that Davit skips.

type status int32

const (
	success      status = 0
	busy         status = -8020
	notSupported status = -8255

	commandVNPU                     = 52
	queryOne, queryTotal, queryFree = 0, 1, 2
	anyID                           = 0xffffffff
	dieVirtual                      = 1
	memoryDDR, memoryHBM            = 0, 2
	utilizationAICore               = 2
	inBand                          = 1
)

// minorAlarm is the highest level, of an alarm or of a fault event, with which a chip still works.
const minorAlarm = 1

// vnpuModes say whom the host's vNPUs are made for.
var vnpuModes = map[int32]string{0: "container", 1: "vm"}

func (s status) Error() string {
	meaning := map[status]string{
		-8001:        "it rejected a value",
		-8002:        "permission denied; run this as root on the host",
		-8005:        "internal error; the device may be full, or a container may hold it",
		-8012:        "the device is not ready",
		busy:         "the device is busy; a container may hold it",
		notSupported: "this chip or driver does not support it",
	}[s]
	if meaning == "" {
		meaning = "see `npu-smi info` and dmesg"
	}
	return fmt.Sprintf("DCMI error %d: %s", int32(s), meaning)
}

func (s status) err() error {
	if s == success {
		return nil
	}
	return s
}

// chipInfo is the newer struct. The older one ends before its last field.
type chipInfo struct {
	Type    [32]byte `c:"chip_type"`
	Name    [32]byte `c:"chip_name"`
	Version [32]byte `c:"chip_ver"`
	AICores uint32   `c:"aicore_cnt"`
	_       [32]byte
}

type pcieInfo struct {
	_        [4]uint32
	Domain   uint32 `c:"domain"`
	Bus      uint32 `c:"bdf_busid"`
	Device   uint32 `c:"bdf_deviceid"`
	Function uint32 `c:"bdf_funcid"`
	_        [32]byte
}

type boardInfo struct {
	ID uint32 `c:"board_id"`
	_  [3]uint32
}

type dieID struct {
	Words [5]uint32 `c:"soc_die"`
}

type eccInfo struct {
	_         [2]uint32
	DoubleBit uint32 `c:"double_bit_error_cnt"`
	_         [6]uint32
}

type hbmInfo struct {
	SizeMiB uint64 `c:"memory_size"`
	_       uint32
	UsedMiB uint64 `c:"memory_usage"`
	_       [2]uint32
}

type ddrInfo struct {
	SizeMiB      uint64 `c:"memory_size"`
	AvailableMiB uint64 `c:"memory_available"`
	_            [12]uint64
}

type processInfo struct {
	PID   int32  `c:"proc_id"`
	Bytes uint64 `c:"proc_mem_usage"`
}

type (
	baseResource  [8]uint64
	mediaResource [14]uint32
)

type computeResource struct {
	AICores     float32 `c:"aic"`
	VectorCores float32 `c:"aiv"`
	_           [8]uint16
	MemoryMiB   uint64 `c:"memory_size"`
	_           [11]uint16
	AICPUs      uint16 `c:"device_aicpu"`
	_           [5]uint64
}

type totalResource struct {
	Count   uint32     `c:"vdev_num"`
	IDs     [32]uint32 `c:"vdev_id"`
	_       [2]uint32
	_       baseResource
	Compute computeResource `c:"computing"`
	_       mediaResource
}

type freeResource struct {
	_       [2]uint32
	_       baseResource
	Compute computeResource `c:"computing"`
	_       mediaResource
}

type vnpuInfo struct {
	ID          uint32 `c:"vdev_id"`
	_           uint32
	Template    [16]byte `c:"query_info.name"`
	_           uint32
	InContainer uint32 `c:"query_info.is_container_used"`
	_           [2]uint64
	_           baseResource
	Compute     computeResource `c:"query_info.computing"`
	_           mediaResource
}

type vnpuRequest struct {
	ID       uint32   `c:"vdev_id"`
	Group    uint32   `c:"vfg_id"`
	Template [32]byte `c:"template_name"`
	_        [64]byte
}

type vnpuCreated struct {
	ID uint32 `c:"vdev_id"`
	_  [12]uint32
}
