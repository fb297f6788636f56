package declared

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/davit-project/davit/devices/internal/host"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/text"
)

// vfioClass has an entry for each IOMMU group whose devices are bound to VFIO.
const vfioClass = "vfio"

// entry is a directory of a sysfs class, which stands for one device node.
type entry struct {
	class, dir string
	// name is the kernel's for the node, and node the one that /dev has, or "".
	name, node string
	// parent is the directory that the entry's link "device" leads to, or "".
	parent string
	// hardware is the device on a bus. It is the parent, unless the block's address says otherwise.
	hardware string
}

// unit is one piece of hardware, for which its first entry stands.
type unit struct {
	entry
	entries []entry
	// number is the device's name.
	number int
}

// place is the same for all entries of a unit, and does not depend on the order in which drivers load.
func (e entry) place() string {
	if e.hardware == "" {
		return e.dir
	}
	return e.hardware
}

// units returns the hardware that matches and is not another kind's, numbered and in bus order.
func (b bySysfs) units() []unit {
	main := b.entries(b.block.Classes)
	if len(b.block.Nodes) > 0 {
		main = lists.Filter(main, func(e entry) bool {
			return text.MatchAnyGlob(b.block.Nodes, cmp.Or(e.node, e.name))
		})
	}
	if len(main) == 0 {
		return nil // most hosts end here, before the other kinds are asked for their nodes
	}
	entries := main
	if len(b.block.MoreClasses) > 0 {
		entries = slices.Concat(main, b.entries(b.block.MoreClasses))
	}
	byPlace := map[string][]entry{}
	for _, e := range entries {
		byPlace[e.place()] = append(byPlace[e.place()], e)
	}
	claimed := b.host.Claimed()
	var all []unit
	for _, e := range main {
		if own := byPlace[e.place()]; e == own[0] && !claimed[e.name] {
			all = append(all, unit{entry: e, entries: own})
		}
	}
	slices.SortFunc(all, func(a, b unit) int { return compareOnBus(a.place(), b.place()) })
	if len(all) > 0 {
		b.number(all) // which may read the whole bus
	}
	return all
}

// compareOnBus orders PCI functions by address, and before other devices.
func compareOnBus(a, b string) int {
	addressA, aIsPCI := text.ParsePCIAddress(path.Base(a))
	addressB, bIsPCI := text.ParsePCIAddress(path.Base(b))
	switch {
	case aIsPCI && bIsPCI:
		return strings.Compare(addressA, addressB)
	case aIsPCI:
		return -1
	case bIsPCI:
		return 1
	}
	return text.CompareNatural(a, b)
}

// entries returns those in some classes, or else in any, whose hardware matches. It looks from both ends,
// because an entry need not have hardware, and a block need not name a class.
func (b bySysfs) entries(classes []string) []entry {
	system := b.host.System
	var all []entry
	seen := map[string]bool{}
	add := func(class, dir, parent string) {
		e := entry{class: class, dir: dir, parent: parent, hardware: parent}
		e.name, e.node = b.host.NodeOf(class, dir)
		if address, ok := text.ParsePCIAddress(b.expand(b.block.Address, unit{entry: e})); ok {
			e.hardware = system.Resolve(host.PCIDir(address))
		}
		if e.name != "" && !seen[e.name] && b.matches(e.hardware) {
			seen[e.name] = true
			all = append(all, e)
		}
	}
	patterns := entryPatterns(classes)
	for _, hardware := range b.hardware() {
		for _, pattern := range patterns {
			for _, dir := range system.Glob(text.EscapeGlob(hardware) + "/" + pattern) {
				if system.Resolve(dir) == dir { // a link, such as "driver", leads to other hardware
					add(path.Base(path.Dir(dir)), dir, hardware)
				}
			}
		}
	}
	if len(classes) == 0 {
		return all
	}
	for _, pattern := range patterns {
		for _, dir := range system.Glob("/sys/class/" + pattern) {
			class := path.Base(path.Dir(dir))
			add(class, dir, b.parentOf(class, dir))
		}
	}
	return all
}

func entryPatterns(classes []string) []string {
	if len(classes) == 0 {
		return []string{"*/*"}
	}
	return lists.Map(classes, func(class string) string {
		if strings.Contains(class, "/") {
			return class
		}
		return class + "/*"
	})
}

// hardware returns the directories of the devices that one of the drivers has.
// Only a block with nothing but PCI IDs makes it read the whole bus.
func (b bySysfs) hardware() []string {
	var links []string
	for _, driver := range b.block.Drivers {
		links = append(links, b.host.System.Glob("/sys/bus/*/drivers/"+driver+"/*")...)
	}
	if len(b.block.Drivers)+len(b.block.Classes) == 0 {
		links = b.host.System.Glob(host.PCIDir("*"))
	}
	return lists.Filter(lists.Map(links, b.host.System.Resolve), b.matches)
}

func (b bySysfs) parentOf(class, dir string) string {
	if class != vfioClass {
		return b.host.System.Resolve(dir + "/device")
	}
	members := b.host.System.Glob("/sys/kernel/iommu_groups/" + path.Base(dir) + "/devices/*")
	parent, _ := lists.Find(lists.Map(members, b.host.System.Resolve), b.matches)
	return parent
}

func (b bySysfs) matches(hardware string) bool {
	if len(b.block.Drivers) > 0 && !text.MatchAnyGlob(b.block.Drivers, b.host.DriverOf(hardware)) {
		return false
	}
	return len(b.block.PCIIDs) == 0 || b.hasPCIID(hardware)
}

func (b bySysfs) hasPCIID(hardware string) bool {
	return text.MatchAnyGlob(b.block.PCIIDs, b.host.PCIID(hardware))
}
