package host

import (
	"path"
	"slices"
	"strings"

	"github.com/davit-project/davit/internal/text"
)

// AwaitedCard returns the address of a card whose driver is still to come, or "".
// A card that is meant for another driver, or whose driver is kept off, waits for nothing.
func (h Host) AwaitedCard(f Footprint) string {
	inState := func(state string) bool {
		return slices.ContainsFunc(f.Drivers, func(module string) bool {
			return h.System.Text("/sys/module/"+module+"/initstate") == state
		})
	}
	for _, card := range f.Cards {
		// A card shows its driver from the moment that this starts on it, which can be seconds before its nodes.
		if slices.Contains(f.Drivers, card.Driver) && inState("coming") {
			return card.Address
		}
		// A driver that is up has taken every card that it wants.
		if !inState("live") && h.lacksItsDriver(card, f.Drivers) {
			return card.Address
		}
	}
	return ""
}

// DriverlessCard returns the address of a card that its driver should have, and does not, or "".
// The driver may be late, missing, or have given up on the card.
func (h Host) DriverlessCard(f Footprint) string {
	for _, card := range f.Cards {
		if h.lacksItsDriver(card, f.Drivers) {
			return card.Address
		}
	}
	return h.AwaitedCard(f)
}

// lacksItsDriver is false for a card that is meant for another driver, or whose driver is kept off.
func (h Host) lacksItsDriver(card PCIFunction, drivers []string) bool {
	override := h.System.Text(PCIDir(card.Address) + "/driver_override")
	isOurs := override == "" || override == "(null)" || slices.Contains(drivers, override)
	return card.Driver == "" && isOurs && !slices.ContainsFunc(drivers, h.IsKeptOff)
}

// IsUnclaimed reports whether a function has no driver, and is not meant for one either, as for a virtual machine.
func (h Host) IsUnclaimed(address string) bool {
	return h.lacksItsDriver(PCIFunction{Address: address, Driver: h.KernelDriver(address)}, nil)
}

// CardsOfModules lists the PCI functions for which udev would load one of the modules.
// There are none if the running kernel has no such module.
func (h Host) CardsOfModules(modules []string) []PCIFunction {
	if len(modules) == 0 {
		return nil
	}
	var patterns []string
	aliases := h.System.Text("/lib/modules/" + h.System.Text("/proc/sys/kernel/osrelease") + "/modules.alias")
	for line := range strings.Lines(aliases) {
		// A line reads "alias PATTERN MODULE".
		pattern, module, _ := strings.Cut(strings.TrimPrefix(line, "alias "), " ")
		if slices.Contains(modules, strings.TrimSpace(module)) {
			patterns = append(patterns, pattern)
		}
	}
	if len(patterns) == 0 {
		return nil
	}
	return h.functionsIn(pciDevices, func(address string) bool {
		return text.MatchAnyGlob(patterns, h.System.Text(PCIDir(address)+"/modalias"))
	})
}

// IsKeptOff reports whether the kernel's command line or modprobe.d(5) keeps udev from loading a module.
func (h Host) IsKeptOff(module string) bool {
	isIt := func(name string) bool { return strings.ReplaceAll(name, "-", "_") == module }
	for option := range strings.FieldsSeq(h.System.Text("/proc/cmdline")) {
		name, list, _ := strings.Cut(option, "=")
		isBlacklist := name == "modprobe.blacklist" || name == "module_blacklist"
		if isBlacklist && slices.ContainsFunc(strings.Split(list, ","), isIt) {
			return true
		}
	}
	for _, dir := range []string{"/etc", "/run", "/usr/local/lib", "/usr/lib", "/lib"} {
		for _, file := range h.System.Glob(dir + "/modprobe.d/*.conf") {
			for line := range strings.Lines(h.System.Text(file)) {
				if words := strings.Fields(line); len(words) > 1 && isIt(words[1]) && switchesOff(words) {
					return true
				}
			}
		}
	}
	return false
}

// switchesOff knows the lines "blacklist NAME", "alias NAME off" and "install NAME /bin/false".
func switchesOff(words []string) bool {
	if words[0] == "blacklist" {
		return true
	}
	replaces := len(words) == 3 && (words[0] == "alias" || words[0] == "install")
	return replaces && slices.Contains([]string{"off", "false", "true"}, path.Base(words[2]))
}
