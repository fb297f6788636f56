package ascend

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"unsafe"

	"github.com/davit-project/davit/devices/internal/dl"
	"github.com/davit-project/davit/devices/internal/host"
)

const dcmiName = "libdcmi.so"

// maxListed bounds the cards of a host, and the chips of a card.
const maxListed = 64

// place is how DCMI addresses a chip. The dcmiv2 calls take only the logic ID.
type place struct {
	dcmi              *dcmi
	card, slot, logic int32
}

// call names a function of one chip, which has up to four further arguments, in both generations:
// first dcmiv2's, and then the older one's. Of several names, the first that the library has is taken.
type call[A, B, C, D any] struct{ flat, byCard string }

type (
	none                = uintptr
	query[T any]        = call[*T, none, none, none]
	queryOfPart[T any]  = call[int32, *T, none, none]
	queryList[A, B any] = call[*A, *B, uint32, none]
)

var (
	getChip        = query[chipInfo]{"dcmiv2_get_device_chip_info", "dcmi_get_device_chip_info dcmi_get_device_chip_info_v2"}
	getPCIe        = query[pcieInfo]{"dcmiv2_get_device_pcie_info", "dcmi_get_device_pcie_info_v2"}
	getHBM         = query[hbmInfo]{"dcmiv2_get_device_hbm_info", "dcmi_get_device_hbm_info"}
	getDDR         = query[ddrInfo]{"", "dcmi_get_device_memory_info_v3"}
	getHealth      = query[uint32]{"dcmiv2_get_device_health", "dcmi_get_device_health"}
	getPower       = query[int32]{"dcmiv2_get_device_power_info", "dcmi_get_device_power_info"}
	getTemperature = query[int32]{"dcmiv2_get_device_temperature", "dcmi_get_device_temperature"}
	getBoard       = query[boardInfo]{"", "dcmi_get_device_board_info"}
	getPartnerCard = query[int32]{"", "dcmi_get_netdev_brother_device"}
	getDie         = queryOfPart[dieID]{"dcmiv2_get_device_die_id", "dcmi_get_device_die_v2"}
	getECC         = queryOfPart[eccInfo]{"dcmiv2_get_device_ecc_info", "dcmi_get_device_ecc_info"}
	getUtilization = queryOfPart[uint32]{"dcmiv2_get_device_utilization_rate", "dcmi_get_device_utilization_rate"}
	getErrorCodes  = queryList[int32, uint32]{"dcmiv2_get_device_error_code_list", "dcmi_get_device_errorcode_v2"}
	getProcesses   = queryList[processInfo, int32]{"dcmiv2_get_device_proc_mem_info", "dcmi_get_device_resource_info"}
	getInfo        = call[uint32, uint32, unsafe.Pointer, *uint32]{"dcmiv2_get_device_info", "dcmi_get_device_info"}
	createVNPU     = queryList[vnpuRequest, vnpuCreated]{"", "dcmi_create_vdevice"}
	destroyVNPU    = call[uint32, none, none, none]{"", "dcmi_set_destroy_vdevice"}
	resetChip      = call[int32, none, none, none]{"dcmiv2_reset_device", "dcmi_set_device_reset"}
)

// chipCalls list the chips and give their IDs.
type chipCalls struct {
	init       func() status                                `required:"dcmi_init"`
	cards      func(count, ids *int32, length int32) status `required:"dcmi_get_card_list dcmi_get_card_num_list"`
	slots      func(card int32, count *int32) status        `required:"dcmi_get_device_num_in_card"`
	logicID    func(logic *int32, card, slot int32) status  `required:"dcmi_get_device_logic_id"`
	physicalID func(logic uint32, physical *uint32) status  `required:"dcmi_get_device_phyid_from_logicid"`
}

// flatCalls are their dcmiv2 counterparts, which know chips but no cards.
type flatCalls struct {
	init       func() status                                `required:"dcmiv2_init"`
	list       func(ids, count *int32, length int32) status `required:"dcmiv2_get_device_list"`
	physicalID func(logic uint32, physical *uint32) status  `required:"dcmiv2_get_chip_phy_id_by_dev_id"`
}

type dcmi struct {
	library *dl.Library
	// flat is set where only the dcmiv2 calls work.
	flat bool
	chipCalls

	vnpuMode func(*int32) status
	canSplit bool
}

// on makes the call for a chip, or answers notSupported if the library lacks it. Both C calling conventions
// that Davit runs on pass these arguments in registers, so a function ignores those that it does not take.
func (names call[A, B, C, D]) on(at place, a A, b B, c C, d D) status {
	var byLogicID func(int32, A, B, C, D) status
	var byCard func(card, slot int32, _ A, _ B, _ C, _ D) status
	switch library := at.dcmi.library; {
	case at.dcmi.flat && library.Lookup(&byLogicID, strings.Fields(names.flat)...):
		return byLogicID(at.logic, a, b, c, d)
	case !at.dcmi.flat && library.Lookup(&byCard, strings.Fields(names.byCard)...):
		return byCard(at.card, at.slot, a, b, c, d)
	default:
		return notSupported
	}
}

func ask[T any](q query[T], p place) (T, bool) {
	var out T
	ok := q.on(p, &out, 0, 0, 0) == success
	return out, ok
}

func askPart[T any](q queryOfPart[T], p place, part int32) (T, bool) {
	var out T
	ok := q.on(p, part, &out, 0, 0) == success
	return out, ok
}

// askVNPU fills in out, which for one vNPU already holds its ID.
func askVNPU[T totalResource | freeResource | vnpuInfo](p place, query uint32, out *T) status {
	return getInfo.on(p, commandVNPU, query, unsafe.Pointer(out), new(uint32(unsafe.Sizeof(*out))))
}

func openDCMI(h host.Host) (*dcmi, error) {
	dirs := slices.Concat(h.LibraryDirs(), []string{"/usr/local/dcmi"}, driverLibraryDirs)
	library, err := dl.Open(h.Driver, h.Configured(dcmiName), dirs...)
	if err != nil {
		return nil, err
	}
	d := &dcmi{library: library}
	if err := d.start(); err != nil {
		return nil, err
	}
	library.Lookup(&d.vnpuMode, "dcmi_get_vdevice_mode")
	d.canSplit = !d.flat && library.Lookup(new(func()), createVNPU.byCard)
	return d, nil
}

// start initialises the generation of calls that works here, and binds its chipCalls.
func (d *dcmi) start() error {
	var flat flatCalls
	lacking := d.library.Bind(&d.chipCalls)
	lackingFlat := d.library.Bind(&flat)
	started := notSupported
	if d.init != nil {
		started = d.init()
	}
	// The newest chips refuse the old call.
	d.flat = started != success && flat.init != nil && flat.init() == success
	if d.flat {
		// Each chip then stands for a card with one slot.
		d.cards = func(count, ids *int32, length int32) status { return flat.list(ids, count, length) }
		d.physicalID = flat.physicalID
		return lackingFlat
	}
	if lacking == nil && started != success {
		return fmt.Errorf("%s failed to start: %w", d.library.Path, started)
	}
	return lacking
}

// locate adds the chips of one card to found, and returns why any is missing.
func (d *dcmi) locate(card int32, found map[int]place) (failures error) {
	slots := int32(1)
	if !d.flat {
		if s := d.slots(card, &slots); s != success {
			return fmt.Errorf("card %d: %w", card, s)
		}
	}
	for slot := range min(slots, maxListed) {
		at := place{dcmi: d, card: card, slot: slot, logic: card}
		s := success
		if !d.flat {
			s = d.logicID(&at.logic, card, slot)
		}
		var physical uint32
		if s == success {
			s = d.physicalID(uint32(at.logic), &physical)
		}
		if s == success {
			found[int(physical)] = at
		} else {
			failures = errors.Join(failures, fmt.Errorf("card %d, chip %d: %w", card, slot, s))
		}
	}
	return failures
}

// places returns the chips that answer, by physical ID.
func (d *dcmi) places() (map[int]place, error) {
	var cards [maxListed]int32
	var count int32
	if s := d.cards(&count, &cards[0], maxListed); s != success {
		return nil, fmt.Errorf("%s cannot list the chips: %w", d.library.Path, s)
	}
	found := map[int]place{}
	var failures error
	for _, card := range dl.Filled(cards[:], count) {
		failures = errors.Join(failures, d.locate(card, found))
	}
	if failures != nil && len(found) == 0 {
		return nil, fmt.Errorf("%s reaches no chip: %w", d.library.Path, failures)
	} else if failures != nil {
		slog.Warn(failures.Error())
	}
	return found, nil
}
