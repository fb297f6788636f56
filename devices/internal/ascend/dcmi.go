package ascend

import (
	"errors"
	"fmt"
	"log/slog"
	"unsafe"

	"github.com/davit-project/davit/devices/internal/dl"
	"github.com/davit-project/davit/internal/sys/hostfs"
)

// DCMI, the management library that comes with the driver. The tags name the fields in dcmi_interface_api.h.

type status int32

const (
	success      status = 0
	notSupported status = -8255

	commandVNPU                     = 52
	queryOne, queryTotal, queryFree = 0, 1, 2
	anyID                           = 0xffffffff
	dieVirtual                      = 1
	memoryDDR, memoryHBM            = 0, 2
	utilizationAICore               = 2
)

func (s status) Error() string {
	meaning := map[status]string{
		-8001:        "it rejected a value",
		-8002:        "permission denied; run this as root on the host",
		-8005:        "internal error; the device may be full, or a container may hold it",
		-8012:        "the device is not ready",
		-8020:        "the device is busy; a container may hold it",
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

// place is how DCMI addresses a chip. The dcmiv2 calls take only the logic ID.
type place struct{ card, slot, logic int32 }

// call is a function of one chip, with up to four further arguments. It is safe to make when the library lacks it.
type call[A, B, C, D any] func(place, A, B, C, D) status

type (
	none                = uintptr
	query[T any]        = call[*T, none, none, none]
	queryOfPart[T any]  = call[int32, *T, none, none]
	queryList[A, B any] = call[*A, *B, uint32, none]
)

// cardCalls find the chips card by card, and flatCalls are their dcmiv2 counterparts.
type cardCalls struct {
	start      func() status                                `required:"dcmi_init"`
	cards      func(count, ids *int32, length int32) status `required:"dcmi_get_card_list dcmi_get_card_num_list"`
	slots      func(card int32, count *int32) status        `required:"dcmi_get_device_num_in_card"`
	logicID    func(logic *int32, card, slot int32) status  `required:"dcmi_get_device_logic_id"`
	physicalID func(logic uint32, physical *uint32) status  `required:"dcmi_get_device_phyid_from_logicid"`
}

type flatCalls struct {
	flatStart      func() status                                `required:"dcmiv2_init"`
	flatList       func(ids, count *int32, length int32) status `required:"dcmiv2_get_device_list"`
	flatPhysicalID func(logic uint32, physical *uint32) status  `required:"dcmiv2_get_chip_phy_id_by_dev_id"`
}

type dcmi struct {
	library *dl.Library
	// flat is set where only the dcmiv2 calls work.
	flat bool

	cardCalls
	flatCalls

	chip        query[chipInfo]
	pcie        query[pcieInfo]
	hbm         query[hbmInfo]
	ddr         query[ddrInfo]
	health      query[uint32]
	power       query[int32]
	temperature query[int32]
	die         queryOfPart[dieID]
	ecc         queryOfPart[eccInfo]
	utilization queryOfPart[uint32]
	errorCodes  queryList[int32, uint32]
	processes   queryList[processInfo, int32]
	info        call[uint32, uint32, unsafe.Pointer, *uint32]
	create      queryList[vnpuRequest, vnpuCreated]
	destroy     call[uint32, none, none, none]
	canSplit    bool
}

// bind joins the two generations of a function. Both C calling conventions that Davit runs on
// pass these arguments in registers, so a function ignores those that it does not take.
func bind[A, B, C, D any](d *dcmi, function *call[A, B, C, D], flatSymbol string, symbols ...string) bool {
	var byCard func(card, slot int32, _ A, _ B, _ C, _ D) status
	var byLogicID func(int32, A, B, C, D) status
	switch {
	case d.flat && flatSymbol != "" && d.library.Lookup(&byLogicID, flatSymbol):
		*function = func(p place, a A, b B, c C, e D) status { return byLogicID(p.logic, a, b, c, e) }
	case !d.flat && d.library.Lookup(&byCard, symbols...):
		*function = func(p place, a A, b B, c C, e D) status { return byCard(p.card, p.slot, a, b, c, e) }
	default:
		*function = func(place, A, B, C, D) status { return notSupported }
		return false
	}
	return true
}

func get[T any](q query[T], p place) (T, bool) {
	var out T
	ok := q(p, &out, 0, 0, 0) == success
	return out, ok
}

func getPart[T any](q queryOfPart[T], p place, part int32) (T, bool) {
	var out T
	ok := q(p, part, &out, 0, 0) == success
	return out, ok
}

// askVNPU fills in out, which for one vNPU already holds its ID.
func askVNPU[T totalResource | freeResource | vnpuInfo](d *dcmi, p place, query uint32, out *T) status {
	return d.info(p, commandVNPU, query, unsafe.Pointer(out), new(uint32(unsafe.Sizeof(*out))))
}

func openDCMI(root hostfs.FS) (*dcmi, error) {
	library, err := dl.Open(root, "libdcmi.so", append([]string{"/usr/local/dcmi"}, driverLibraryDirs...)...)
	if err != nil {
		return nil, err
	}
	d := &dcmi{library: library}
	lacking, lackingFlat := dl.Bind(library, &d.cardCalls), dl.Bind(library, &d.flatCalls)
	started := notSupported
	if d.start != nil {
		started = d.start()
	}
	// The newest chips refuse the old call.
	if started != success && d.flatStart != nil && d.flatStart() == success {
		d.flat = true
		d.physicalID = d.flatPhysicalID
		started, lacking = success, lackingFlat
	}
	if lacking != nil {
		return nil, lacking
	}
	if started != success {
		return nil, fmt.Errorf("%s failed to start: %w", library.Path, started)
	}
	bind(d, &d.chip, "dcmiv2_get_device_chip_info", "dcmi_get_device_chip_info", "dcmi_get_device_chip_info_v2")
	bind(d, &d.pcie, "dcmiv2_get_device_pcie_info", "dcmi_get_device_pcie_info_v2")
	bind(d, &d.hbm, "dcmiv2_get_device_hbm_info", "dcmi_get_device_hbm_info")
	bind(d, &d.ddr, "", "dcmi_get_device_memory_info_v3")
	bind(d, &d.health, "dcmiv2_get_device_health", "dcmi_get_device_health")
	bind(d, &d.power, "dcmiv2_get_device_power_info", "dcmi_get_device_power_info")
	bind(d, &d.temperature, "dcmiv2_get_device_temperature", "dcmi_get_device_temperature")
	bind(d, &d.die, "dcmiv2_get_device_die_id", "dcmi_get_device_die_v2")
	bind(d, &d.ecc, "dcmiv2_get_device_ecc_info", "dcmi_get_device_ecc_info")
	bind(d, &d.utilization, "dcmiv2_get_device_utilization_rate", "dcmi_get_device_utilization_rate")
	bind(d, &d.errorCodes, "dcmiv2_get_device_error_code_list", "dcmi_get_device_errorcode_v2")
	bind(d, &d.processes, "dcmiv2_get_device_proc_mem_info", "dcmi_get_device_resource_info")
	bind(d, &d.info, "dcmiv2_get_device_info", "dcmi_get_device_info")
	bind(d, &d.destroy, "", "dcmi_set_destroy_vdevice")
	d.canSplit = bind(d, &d.create, "", "dcmi_create_vdevice")
	return d, nil
}

// places returns the chips that answer, by physical ID.
func (d *dcmi) places() (map[int]place, error) {
	const most = 64
	var ids [most]int32
	var count int32
	var listed status
	if d.flat {
		listed = d.flatList(&ids[0], &count, most)
	} else {
		listed = d.cards(&count, &ids[0], most)
	}
	if listed != success {
		return nil, fmt.Errorf("%s cannot list the chips: %w", d.library.Path, listed)
	}
	found := map[int]place{}
	var failures error
	for _, id := range ids[:min(max(count, 0), most)] {
		slots := int32(1)
		if !d.flat {
			if s := d.slots(id, &slots); s != success {
				failures, slots = errors.Join(failures, fmt.Errorf("card %d: %w", id, s)), 0
			}
		}
		for slot := range min(slots, most) {
			p, physical, s := place{id, slot, id}, uint32(0), success
			if !d.flat {
				s = d.logicID(&p.logic, id, slot)
			}
			if s == success {
				s = d.physicalID(uint32(p.logic), &physical)
			}
			if s == success {
				found[int(physical)] = p
			} else {
				failures = errors.Join(failures, fmt.Errorf("card %d, chip %d: %w", id, slot, s))
			}
		}
	}
	if failures != nil && len(found) == 0 {
		return nil, fmt.Errorf("%s reaches no chip: %w", d.library.Path, failures)
	} else if failures != nil {
		slog.Warn(failures.Error())
	}
	return found, nil
}
