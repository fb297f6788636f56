package ascend

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"unsafe"

	"github.com/davit-project/davit/devices/internal/dl"
	"github.com/davit-project/davit/devices/internal/host"
)

const dcmiName = "libdcmi.so"

// maxListed bounds the cards of a host, and the chips of a card.
const maxListed = 64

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

	chip        query[chipInfo]
	pcie        query[pcieInfo]
	hbm         query[hbmInfo]
	ddr         query[ddrInfo]
	health      query[uint32]
	power       query[int32]
	temperature query[int32]
	board       query[boardInfo]
	partnerCard query[int32]
	die         queryOfPart[dieID]
	ecc         queryOfPart[eccInfo]
	utilization queryOfPart[uint32]
	errorCodes  queryList[int32, uint32]
	processes   queryList[processInfo, int32]
	info        call[uint32, uint32, unsafe.Pointer, *uint32]
	create      queryList[vnpuRequest, vnpuCreated]
	destroy     call[uint32, none, none, none]
	reset       call[int32, none, none, none]
	vnpuMode    func(*int32) status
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
	bind(d, &d.reset, "dcmiv2_reset_device", "dcmi_set_device_reset")
	bind(d, &d.board, "", "dcmi_get_device_board_info")
	bind(d, &d.partnerCard, "", "dcmi_get_netdev_brother_device")
	library.Lookup(&d.vnpuMode, "dcmi_get_vdevice_mode")
	d.canSplit = bind(d, &d.create, "", "dcmi_create_vdevice")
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
		at := place{card: card, slot: slot, logic: card}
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
