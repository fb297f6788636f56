package intel

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/internal/host"
	"github.com/davit-project/davit/internal/lists"
)

// PlanReset follows osWarmReset in Intel's compute-runtime, which resets the bus below the third bridge above a card.
// An integrated GPU has no bridge, and gets a reset of its own function.
func (b *backend) PlanReset(card devices.Device, all []devices.Device) (devices.ResetPlan, error) {
	if b.family.class != host.DisplayClass {
		return host.FunctionReset{Host: b.host}.PlanReset(card, all)
	}
	plan := devices.ResetPlan{Cards: []devices.Device{card}, Method: "zesDeviceReset"}
	if _, err := b.resettable(card); err != nil {
		return plan, err
	}
	b.host.PlaceOnBus(&card, card.PCI.Address)
	if len(card.PCI.Bridges) == 0 {
		return plan, nil
	}
	port := card.PCI.Bridges[max(len(card.PCI.Bridges)-3, 0)]
	below := b.host.FunctionsBelow(port)
	plan.Reason = "Level Zero resets the whole bus below " + port
	plan.Cards = host.ResetGroup(plan.Cards[0], all, func(d devices.Device) bool {
		return slices.ContainsFunc(below, func(f host.PCIFunction) bool { return f.Address == d.PCI.Address })
	})
	known := lists.Map(plan.Cards, func(d devices.Device) string { return d.PCI.Address })
	for _, f := range below {
		dir := host.PCIDir(f.Address)
		vendor, _ := b.host.System.Int(dir + "/vendor")
		// A card has bridges and a sound function of its own, and its SR-IOV functions count as its partitions.
		isPartOfCard := vendor == pciVendor && (f.Class == host.MultimediaClass || b.host.System.Exists(dir+"/physfn"))
		if f.Driver != "" && f.Class != host.BridgeClass && !isPartOfCard && !slices.Contains(known, f.Address) {
			return plan, fmt.Errorf("%s, and with it %s, which %s has; unbind that, or reboot", plan.Reason, f.Address, f.Driver)
		}
	}
	return plan, nil
}

// resettable returns a card's handle in Sysman, which may also list a card that the core API has given up.
func (b *backend) resettable(card devices.Device) (handle, error) {
	if err := b.open(); err != nil {
		return 0, err
	}
	device := cmp.Or(b.ze.byAddress[card.PCI.Address].management, b.ze.managedDevices()[card.PCI.Address])
	if device == 0 || b.ze.reset == nil {
		return 0, errors.New("the host's Level Zero is missing or does not list it; install its loader and driver, or reboot")
	}
	return device, nil
}

func (b *backend) Reset(plan devices.ResetPlan) error {
	if b.family.class != host.DisplayClass {
		return host.FunctionReset{Host: b.host}.Reset(plan)
	}
	device, err := b.resettable(plan.Cards[0])
	if err != nil {
		return err
	}
	const killsUsers = false
	switch r := b.ze.reset(device, killsUsers); r {
	case success:
		return nil
	case inUse:
		return fmt.Errorf("zesDeviceReset finds it in use; %w", devices.DeviceBusy)
	default:
		return fmt.Errorf("zesDeviceReset failed with error %#x; see dmesg, and reboot", uint32(r))
	}
}
