package host

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/lists"
)

// ResetGroup returns a card, followed by the others that its reset touches.
func ResetGroup(card devices.Device, all []devices.Device, touches func(devices.Device) bool) []devices.Device {
	others := lists.Filter(all, func(d devices.Device) bool { return d.Name != card.Name && touches(d) })
	return append([]devices.Device{card}, others...)
}

// FunctionsBelow lists what a reset of a bridge's secondary bus reaches.
func (h Host) FunctionsBelow(bridge string) []PCIFunction {
	return h.functionsIn(pciDevices, func(address string) bool {
		return strings.Contains(h.System.Resolve(PCIDir(address)), "/"+bridge+"/")
	})
}

// survivesReset are the drivers whose pci_error_handlers have reset_prepare and reset_done in every release.
// Any other would go on to use a device that has lost its firmware and its state.
var survivesReset = []string{"intel_vpu", "qaic"}

// FunctionReset is the devices.Resetter of cards whose vendor has no call for it. It has the kernel reset the PCI function.
type FunctionReset struct{ Host Host }

// PlanReset implements devices.Resetter.
func (f FunctionReset) PlanReset(card devices.Device, _ []devices.Device) (devices.ResetPlan, error) {
	plan := devices.ResetPlan{Cards: []devices.Device{card}, Method: "the kernel's PCI function reset"}
	const instead = "; use its vendor's tool, or reboot"
	if card.PCI == nil {
		return plan, errors.New("it has no known PCI address" + instead)
	}
	if !f.Host.System.Exists(PCIDir(card.PCI.Address) + "/reset") {
		return plan, errors.New("the kernel has no way to reset its PCI function" + instead)
	}
	if driver := f.Host.KernelDriver(card.PCI.Address); driver != "" && !slices.Contains(survivesReset, driver) {
		return plan, fmt.Errorf("its driver, %s, is not known to survive a reset of the PCI function%s", driver, instead)
	}
	return plan, nil
}

// Reset implements devices.Resetter.
func (f FunctionReset) Reset(plan devices.ResetPlan) error {
	return f.Host.Set(PCIDir(plan.Cards[0].PCI.Address)+"/reset", "1")
}
