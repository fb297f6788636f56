package ascend

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/internal/host"
	"github.com/davit-project/davit/internal/lists"
)

// boardsWithoutHCCS are the IDs of the 910B's inference boards, as Huawei's device plugin knows them.
var boardsWithoutHCCS = []uint32{0x28, 0x29, 0x33, 0x3c}

// PlanReset follows dcmi_hot_reset_intf.c in Huawei's driver, and the rings of its device plugin.
func (b *backend) PlanReset(chip devices.Device, all []devices.Device) (devices.ResetPlan, error) {
	plan := devices.ResetPlan{Method: "DCMI's in-band reset"}
	if err := b.enumerate(); err != nil {
		return plan, err
	}
	if b.dcmi == nil {
		return plan, errors.New("only DCMI resets a chip, and " + dcmiName + " is missing; install the driver, or set driver_dirs")
	}
	placeOf := func(d devices.Device) (at place, isListed bool) {
		if d.Index != nil {
			at, isListed = b.places[*d.Index]
		}
		return at, isListed
	}
	// A chip that DCMI does not list tells nothing, but a host's chips are alike.
	sample, found := lists.Find(append([]devices.Device{chip}, all...), func(d devices.Device) bool {
		_, isListed := placeOf(d)
		return isListed
	})
	at, _ := placeOf(sample)
	touches, reason := b.dcmi.reach(sample.Model, at)
	if !found || touches != nil && sample.Name != chip.Name {
		return plan, errors.New("DCMI does not list it; reboot")
	}
	plan.Reason = reason
	plan.Cards = host.ResetGroup(chip, all, func(d devices.Device) bool {
		other, isListed := placeOf(d)
		return touches == nil || isListed && touches(other)
	})
	return plan, nil
}

// reach says which chips the reset of one touches, and why. It returns nil for all of the host's.
func (d *dcmi) reach(model string, at place) (touches func(place) bool, reason string) {
	is := func(family string) bool { return regexp.MustCompile(family).MatchString(model) }
	// An A3's name need not tell it from a 910, but only an A3 answers this.
	switch partner, isA3 := get(d.partnerCard, at); {
	case isA3:
		return func(other place) bool { return other.card == at.card || other.card == partner },
			"a module is reset with the one that shares its network ports"
	case is(family910A3):
		return nil, "DCMI does not tell which modules are reset together"
	case is(family310P):
		return func(other place) bool { return other.card == at.card }, "the chips of a card are reset together"
	case is(family910B):
		if board, ok := get(d.board, at); !ok || !slices.Contains(boardsWithoutHCCS, board.ID) {
			return nil, "where HCCS joins the chips, DCMI resets all of them"
		}
	case is(family910):
		const ring = 4
		return func(other place) bool { return other.logic/ring == at.logic/ring }, "an HCCS ring is reset as a whole"
	}
	return func(other place) bool { return other == at }, ""
}

// Reset leaves the CANN runtime unloaded, so that this process holds no chip.
func (b *backend) Reset(plan devices.ResetPlan) error {
	d, err := openDCMI(b.host)
	if err != nil {
		return err
	}
	places, err := d.places()
	if err != nil {
		return err
	}
	for _, chip := range plan.Cards {
		physical, err := strconv.Atoi(chip.Properties["physicalID"])
		at, isListed := places[physical]
		// A 310P card with two chips takes the call only for its first.
		if err != nil || !isListed || at.slot > 0 && len(plan.Cards) > 1 && regexp.MustCompile(family310P).MatchString(chip.Model) {
			continue
		}
		if s := d.reset(at, inBand, 0, 0, 0); s != busy {
			return s.err()
		}
		return fmt.Errorf("DCMI finds it in use; %w", devices.DeviceBusy)
	}
	return errors.New("DCMI no longer lists it; reboot")
}
