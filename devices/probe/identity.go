package probe

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/internal/host"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/text"
)

// identity tells one card from another. A driver may know any of it, and least of a card that has failed.
type identity struct {
	Name    string `json:"name"`
	UUID    string `json:"uuid,omitempty"`
	Address string `json:"address,omitempty"`
}

func identityOf(d devices.Device) identity {
	id := identity{Name: d.Name, UUID: d.UUID}
	if d.PCI != nil {
		id.Address = d.PCI.Address
	}
	return id
}

// is goes by the most lasting thing that both know: a card keeps its UUID in another slot.
func (id identity) is(other identity) bool {
	switch {
	case id.UUID != "" && other.UUID != "":
		return id.UUID == other.UUID
	case id.Address != "" && other.Address != "":
		return id.Address == other.Address
	default:
		return id.Name == other.Name
	}
}

// card is a whole device as it was last seen.
type card struct {
	identity
	Model string `json:"model,omitempty"`
	// PCIID is set for a card that is built in, and so should stay on the bus.
	PCIID string `json:"pciID,omitempty"`
	Lost  bool   `json:"lost,omitempty"`
}

func (c card) device(kind string) devices.Device {
	d := devices.Device{Kind: kind, Name: c.Name, UUID: c.UUID, Model: c.Model}
	if c.Address != "" {
		d.PCI = &devices.PCI{Address: c.Address}
	}
	return d
}

// identify returns an answer's devices under their lasting names, followed by the cards that it misses,
// and what to remember of them all. While the answer has every card, and none has failed, the names are the back end's.
func (m memory) identify(found devices.Found, s source) ([]devices.Device, []card) {
	all := slices.Clone(found.Devices)
	known, rest := m.match(all)
	for i, was := range known {
		was.complete(&all[i], found.Kind.Partial, s.Host)
	}
	var absent []card
	if m.isSameMachine(all, known, s.Host) {
		absent = m.absentCards(rest, all, known, s.Host)
	}
	if len(absent) > 0 || slices.ContainsFunc(all, func(d devices.Device) bool { return d.Partition == nil && d.Failed() }) {
		rename(all, lastingNames(all, known, absent))
	}
	var cards []card
	for i, d := range all {
		// One that this host has never had is none to miss later.
		if id := identityOf(d); d.Partition == nil && d.Lost() == d.Failed() {
			cards = append(cards, card{id, d.Model, builtInID(id.Address, known[i], d.Lost(), s), d.Lost()})
		}
	}
	for _, c := range absent {
		if d := c.device(s.Kind); c.explainAbsence(&d, cards, s.Host) {
			all = append(all, d)
			c.Lost = d.Failed()
		}
		cards = append(cards, c)
	}
	slices.SortFunc(cards, func(a, b card) int { return text.CompareNatural(a.Name, b.Name) })
	return all, cards
}

// complete gives a device what its driver no longer tells.
func (c card) complete(d *devices.Device, isPartial bool, h host.Host) {
	if !d.Lost() && !isPartial {
		return
	}
	d.UUID, d.Model = cmp.Or(d.UUID, c.UUID), cmp.Or(d.Model, c.Model)
	if d.PCI == nil {
		h.PlaceOnBus(d, c.Address)
	}
	if d.Lost() && d.Health.Withheld {
		d.Health = host.Lost(strings.Join(d.Health.Problems, "; ")) // this host has had it
	}
}

// explainAbsence sets the Health of a card that the answer lacks. It returns false for one that is only out of this
// process's sight, as in a batch job that has some of the cards.
func (c card) explainAbsence(d *devices.Device, others []card, h host.Host) bool {
	switch driver := h.KernelDriver(c.Address); {
	case !c.isInItsSlot(others, h):
		d.Health = host.Lost("it is no longer on the PCI bus; if it was taken out for good, run `davit forget " + d.QualifiedName() + "`")
	case h.IsUnclaimed(c.Address):
		d.Health = host.Lost("its driver has not taken it; see dmesg")
	case driver == "" || strings.Contains(driver, "vfio"):
		d.Health = host.Withheld("it has been handed over to another driver")
	}
	return d.Health != nil
}

// match finds the card that each whole device was, by its position among all. It also returns the other cards.
func (m memory) match(all []devices.Device) (known map[int]card, rest []card) {
	known, rest = map[int]card{}, slices.Clone(m.Cards)
	// Those that know more of themselves choose first, since a number or a slot may be another card's by now.
	for _, knowsEnough := range []func(identity) bool{
		func(id identity) bool { return id.UUID != "" },
		func(id identity) bool { return id.Address != "" },
		func(identity) bool { return true },
	} {
		for i, d := range all {
			id := identityOf(d)
			if _, isKnown := known[i]; isKnown || d.Partition != nil || !knowsEnough(id) {
				continue
			}
			if at := slices.IndexFunc(rest, func(c card) bool { return knowsEnough(c.identity) && c.is(id) }); at >= 0 {
				known[i] = rest[at]
				rest = slices.Delete(rest, at, at+1)
			}
		}
	}
	return known, rest
}

// machineOf tells a cloud instance from what it was before it was resized, in a way that every user may read.
func machineOf(h host.Host) string {
	return h.System.Text("/sys/class/dmi/id/product_name") + " with CPUs " + h.System.Text("/sys/devices/system/cpu/present")
}

// isSameMachine is false for a disk that has booted on other hardware, where nothing is missing.
// A sandbox that shows no bus cannot tell what is.
func (m memory) isSameMachine(all []devices.Device, known map[int]card, h host.Host) bool {
	isOnBus := func(i int) bool { return h.System.Exists(host.PCIDir(identityOf(all[i]).Address) + "/vendor") }
	return m.Machine == machineOf(h) && slices.ContainsFunc(slices.Collect(maps.Keys(known)), isOnBus)
}

// absentCards returns those of the unmatched cards that keep their numbers. It adds to known the ones that were replaced,
// whose numbers go to the new cards in their slots.
func (m memory) absentCards(rest []card, all []devices.Device, known map[int]card, h host.Host) (absent []card) {
	for _, c := range rest {
		at := slices.IndexFunc(all, func(d devices.Device) bool { return d.Partition == nil && identityOf(d).Address == c.Address })
		_, isKnown := known[at]
		// A card that has gone can move the others to its address.
		hasFailed := at >= 0 || h.PCIID(host.PCIDir(c.Address)) != c.PCIID || h.IsUnclaimed(c.Address)
		switch {
		case c.PCIID == "":
		case at >= 0 && !isKnown:
			known[at] = c
		// One that was taken away on purpose keeps its number until the reboot, for the containers that are running.
		case hasFailed || m.Boot == h.System.BootID():
			absent = append(absent, c)
		}
	}
	return absent
}

// isInItsSlot reports whether the bus has a card like this one at its address, which is none of the others.
func (c card) isInItsSlot(all []card, h host.Host) bool {
	isOtherThere := func(other card) bool { return other.Address == c.Address && other.Name != c.Name }
	return c.PCIID != "" && h.PCIID(host.PCIDir(c.Address)) == c.PCIID && !slices.ContainsFunc(all, isOtherThere)
}

// portableChassis are SMBIOS's types of laptop. Those take their discrete GPU off the bus to save power.
var portableChassis = []string{"8", "9", "10", "14", "30", "31", "32"}

// builtInID returns the PCI ID of an accelerator that nobody unplugs, or "".
func builtInID(address string, was card, isLost bool, s source) string {
	dir := host.PCIDir(address)
	switch system := s.Host.System; {
	case address == "" || !(devices.Kind{Name: s.Kind}).IsVendors():
		return ""
	case isLost && was.PCIID != "":
		return was.PCIID
	case !system.Exists(dir) || system.Exists(dir+"/physfn") || system.Text(dir+"/removable") == "removable":
		return ""
	case slices.Contains(portableChassis, system.Text("/sys/class/dmi/id/chassis_type")):
		return ""
	default:
		return s.Host.PCIID(dir)
	}
}

// lastingNames maps the back end's name of each whole device to the one that it had. A new card keeps the back end's,
// or takes the first free number.
func lastingNames(all []devices.Device, known map[int]card, absent []card) map[string]string {
	names := map[string]string{}
	taken := lists.Map(absent, func(c card) string { return c.Name })
	for i, was := range known {
		names[all[i].Name] = was.Name
		taken = append(taken, was.Name)
	}
	for i, d := range all {
		if _, isKnown := known[i]; isKnown || d.Partition != nil {
			continue
		}
		name := d.Name
		for number := 0; slices.Contains(taken, name); number++ {
			name = strconv.Itoa(number)
		}
		names[d.Name] = name
		taken = append(taken, name)
	}
	return names
}

// rename gives whole devices other names, which are also the start of their partitions' names.
func rename(all []devices.Device, names map[string]string) {
	for i, d := range all {
		if d.Partition == nil {
			all[i].Name = names[d.Name]
			continue
		}
		partition := *d.Partition
		partition.Parent = cmp.Or(names[partition.Parent], partition.Parent)
		if suffix, isPrefixed := strings.CutPrefix(d.Name, d.Partition.Parent+":"); isPrefixed {
			all[i].Name = partition.Parent + ":" + suffix
		}
		all[i].Partition = &partition
	}
}
