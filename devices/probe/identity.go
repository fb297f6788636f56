package probe

import (
	"cmp"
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

// identify returns an answer's devices under their lasting names, followed by the cards that have gone missing,
// and what to remember of them all. While no card is lost, the names are the back end's.
func (m memory) identify(found devices.Found, s source) ([]devices.Device, []card) {
	all := slices.Clone(found.Devices)
	known, rest := m.match(all)
	for i, was := range known {
		if d := &all[i]; d.Lost() || found.Kind.Partial {
			d.UUID, d.Model = cmp.Or(d.UUID, was.UUID), cmp.Or(d.Model, was.Model)
			if d.PCI == nil {
				s.Host.PlaceOnBus(d, was.Address)
			}
		}
	}
	var missing []card
	if m.isSameHardware(all, known, s) {
		missing = missingCards(rest, all, known, s.Host)
	}
	if len(missing) > 0 || slices.ContainsFunc(all, func(d devices.Device) bool { return d.Partition == nil && d.Lost() }) {
		rename(all, lastingNames(all, known, missing))
	}
	var cards []card
	for i, d := range all {
		if d.Partition == nil {
			id := identityOf(d)
			cards = append(cards, card{id, d.Model, builtInID(id.Address, known[i], d.Lost(), s), d.Lost()})
		}
	}
	for _, gone := range missing {
		gone.Lost = true
		d := gone.device(s.Kind)
		d.Health = host.Lost("it is no longer on the PCI bus; if it was taken out for good, run `davit forget " + d.QualifiedName() + "`")
		if gone.isInItsSlot(cards, s.Host) {
			d.Health = host.Lost("its driver has not taken it; see dmesg")
		}
		cards, all = append(cards, gone), append(all, d)
	}
	slices.SortFunc(cards, func(a, b card) int { return text.CompareNatural(a.Name, b.Name) })
	return all, cards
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

// isSameHardware is false for a disk that has booted on another machine, as when a cloud instance is resized.
// Nothing is missing there. A sandbox that shows no bus cannot tell what is.
func (m memory) isSameHardware(all []devices.Device, known map[int]card, s source) bool {
	isSameBoot := m.Boot == s.Host.System.BootID()
	for i, was := range known {
		if (isSameBoot || was.UUID != "" && all[i].UUID == was.UUID) && s.Host.System.Exists(host.PCIDir(identityOf(all[i]).Address)+"/vendor") {
			return true
		}
	}
	return false
}

// missingCards returns those of the unmatched cards that have failed. It adds to known the ones that were replaced,
// whose numbers go to the new cards in their slots.
func missingCards(rest []card, all []devices.Device, known map[int]card, h host.Host) (missing []card) {
	for _, c := range rest {
		at := slices.IndexFunc(all, func(d devices.Device) bool { return d.Partition == nil && identityOf(d).Address == c.Address })
		_, isKnown := known[at]
		switch {
		case c.PCIID == "":
		case at >= 0 && !isKnown:
			known[at] = c
		// A card that has gone can move the others to its address.
		case at >= 0 || h.PCIID(host.PCIDir(c.Address)) != c.PCIID || h.IsUnclaimed(c.Address):
			missing = append(missing, c)
		}
	}
	return missing
}

// isInItsSlot reports whether the bus has a card like this one at its address, which is none of the others.
func (c card) isInItsSlot(all []card, h host.Host) bool {
	isOtherThere := func(other card) bool { return other.Address == c.Address && other.Name != c.Name }
	return c.PCIID != "" && h.PCIID(host.PCIDir(c.Address)) == c.PCIID && !slices.ContainsFunc(all, isOtherThere)
}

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
	default:
		return s.Host.PCIID(dir)
	}
}

// lastingNames maps the back end's name of each whole device to the one that it had. A new card keeps the back end's,
// or takes the first free number.
func lastingNames(all []devices.Device, known map[int]card, missing []card) map[string]string {
	names := map[string]string{}
	taken := lists.Map(missing, func(c card) string { return c.Name })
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
