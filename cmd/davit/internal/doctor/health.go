package doctor

import (
	"slices"
	"strings"

	"github.com/davit-project/davit/cmd/internal/monitor"
	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/lists"
)

// checkDevices reports those that are sick, cordoned or hidden.
func (c *checker) checkDevices(canReset func(devices.Device) bool) {
	all := slices.Concat(c.inventory.Devices, c.inventory.Unreached)
	var card devices.Device
	for _, device := range all {
		if device.Partition == nil {
			card = device // its partitions follow it
		}
		c.checkHealth(device, card, canReset)
	}
	for _, card := range slices.Concat(all, c.inventory.Hidden) {
		if card.Cordon != nil && card.Partition == nil {
			c.reportCordon(card)
		}
	}
	if hidden := lists.Map(c.inventory.Hidden, devices.Device.QualifiedName); len(hidden) > 0 {
		c.report(OK, "device-hidden", firstOf(hidden), "hidden by `hide` in the config, so a container that names it is refused")
	}
}

func (c *checker) reportCordon(card devices.Device) {
	message := "it is " + card.Cordon.String()
	if users := monitor.ContainersOn(c.Probe.Root, card); users != "" {
		message += "; it is still in use by " + users
	}
	c.report(Warning, "device-cordoned", card.QualifiedName(), message, c.onCard("uncordon", card).withNote("once it is healthy"))
}

func (c *checker) checkHealth(device, card devices.Device, canReset func(devices.Device) bool) {
	if device.Healthy() {
		return
	}
	// A partition shares its card's trouble, which is reported once.
	if device.Partition != nil && card.Health != nil && card.Health.State == device.Health.State {
		return
	}
	level := Warning
	if device.Failed() && !device.CordonedByOperator() {
		level = Broken
	}
	state := string(device.Health.State)
	message := "it is " + state + ": " + strings.Join(device.Health.Problems, "; ")
	if description := card.Description(); description != "" {
		message += ". The card is " + description
	}
	c.report(level, "device-"+state, device.QualifiedName(), message, c.remedies(card, device.Health.Remedy, canReset)...)
}

// remedies starts with the least that can help.
func (c *checker) remedies(card devices.Device, remedy devices.Remedy, canReset func(devices.Device) bool) (fixes []Fix) {
	if remedy == devices.Repair {
		return []Fix{c.onCard("cordon", card).withNote("then have the card inspected or replaced")}
	}
	if remedy != devices.Reboot && canReset(card) {
		fixes = append(fixes, c.onCard("reset", card).withNote("stop its users first"))
	}
	fixes = append(fixes, sudo("reboot").withNote("if it comes back, see dmesg and check the hardware"))
	if !card.CordonedByOperator() {
		fixes = append(fixes, c.onCard("cordon", card).withNote("goes on without it"))
	}
	return fixes
}

// onCard is a fix that runs one of Davit's commands on a card.
func (c *checker) onCard(verb string, card devices.Device) Fix {
	return c.davit(slices.Concat([]string{verb}, c.outputDirFlag(), []string{card.QualifiedName()})...)
}
