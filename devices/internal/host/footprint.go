package host

import (
	"fmt"
	"slices"
	"strings"

	"github.com/davit-project/davit/internal/lists"
)

// Footprint is the part of a host that a kind's spec depends on. Looking at it asks no driver and wakes no device.
type Footprint struct {
	// Cards are on the PCI bus, with or without a driver. Their DRM and accel nodes count too.
	Cards []PCIFunction
	// Drivers are the kernel modules that take those cards, each named as its PCI driver is.
	Drivers []string
	// These are patterns: Nodes below Dev, Files below Driver, and Names below System.
	// For Names only existence counts: in /proc and /sys, a time is new whenever the kernel's cache has lost the entry.
	Nodes, Files, Names []string
	// Partitions are patterns below System too. Their times do count, because nothing else tells a partition from
	// one that had its name a moment ago. That is worth a needless probe after the caches were dropped.
	Partitions []string
}

// Footprinter is a back end that knows its footprint, so that the service asks it only when that changes.
// Footprint runs in the parent process.
type Footprinter interface{ Footprint() Footprint }

// Cards lists one vendor's functions of some classes.
func (h Host) Cards(vendor uint16, classes ...uint8) []PCIFunction {
	return lists.Filter(h.PCIFunctions(vendor), func(f PCIFunction) bool { return slices.Contains(classes, f.Class) })
}

// Describe returns a text that changes whenever something in the footprint does.
func (h Host) Describe(f Footprint) string {
	var out strings.Builder
	fmt.Fprintln(&out, f.Cards, h.DriverLoad(f), h.System.Glob(f.Names...))
	nodes := h.Dev.Nodes(f.Nodes...)
	for _, card := range f.Cards {
		nodes = append(nodes, h.DRMNodes(PCIDir(card.Address))...)
	}
	for _, name := range nodes {
		node, _ := h.Dev.Stat(name)
		fmt.Fprintln(&out, name, node.Ino, node.Rdev, node.Gid)
	}
	for _, name := range h.System.Glob(f.Partitions...) {
		entry, _ := h.System.Stat(name)
		fmt.Fprintln(&out, name, entry.Mtim)
	}
	for _, name := range h.Driver.Glob(f.Files...) {
		file, _ := h.Driver.Stat(name)
		fmt.Fprintln(&out, name, file.Ino, file.Size, file.Mtim)
	}
	return out.String()
}

// DriverLoad returns a text that is new each time one of the drivers is loaded, since sysfs reuses no inode number.
// It changes again when the driver has finished starting.
func (h Host) DriverLoad(f Footprint) string {
	return fmt.Sprint(lists.Map(f.Drivers, func(module string) string {
		dir := "/sys/module/" + module
		stat, _ := h.System.Stat(dir)
		return fmt.Sprint(stat.Ino, h.System.Text(dir+"/initstate"))
	}))
}
