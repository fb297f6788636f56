package probe

import (
	"maps"
	"slices"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/internal/host"
	"github.com/davit-project/davit/internal/config"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/text"
)

// Glance is what files say of a kind. Taking one starts no back end and wakes no device.
type Glance struct {
	// State changes whenever the kind's nodes, cards, modules, driver files or cordons do.
	State string
	// DriverLoad changes when the kind's kernel driver is loaded anew.
	DriverLoad string
	// Awaited says what a host that is booting has yet to bring, if anything.
	Awaited string
	// Driverless is the address of a card that lacks its driver, also if none is still to come.
	Driverless string
}

// Glance looks at one kind. It knows nothing of a kind that is unknown or switched off.
func (p *Prober) Glance(kind string) Glance {
	c, err := p.child(kind)
	if err != nil {
		return Glance{}
	}
	h := c.source.Host
	backend := c.source.backend()
	footprint := footprintOf(backend, h)
	for _, more := range []config.Additions{c.source.additions, p.config.Kind(kind).Additions} {
		optional := slices.Concat(slices.Collect(maps.Values(more.OptionalNodes))...)
		footprint.Nodes = slices.Concat(footprint.Nodes, more.SharedNodes, slices.Sorted(slices.Values(optional)))
		footprint.Files = slices.Concat(footprint.Files, more.Libraries, more.Programs, more.Files)
	}
	if c.source.Provider != nil {
		footprint.Files = append(footprint.Files, c.source.Provider.Library)
	}
	glance := Glance{State: h.Describe(footprint) + c.source.describeMemory(), DriverLoad: h.DriverLoad(footprint)}
	glance.State += p.describeFaults(h, footprint.Cards)
	glance.Driverless = h.DriverlessCard(footprint)
	// A block that names its modules says more exactly what to wait for.
	block := c.source.ownBlock()
	if card := h.AwaitedCard(footprint); card != "" {
		glance.Awaited = "the driver of " + card
	} else if block != nil && len(block.Modules) == 0 && len(backend.(host.Claimer).Claims()) == 0 {
		glance.Awaited = "a device that matches"
		if len(block.Nodes) > 0 {
			glance.Awaited = "a node like " + block.Nodes[0]
		}
	}
	return glance
}

// everydayNodes come and go with keyboards, mice, speakers, cameras and logins.
var everydayNodes = []string{
	"/dev/input/*", "/dev/hidraw*", "/dev/usb/*", "/dev/snd/*", "/dev/video*", "/dev/media*",
	"/dev/tty*", "/dev/vcs*", "/dev/pts/*", "/dev/char/*", "/dev/block/*", "/dev/fd/*", "/dev/std*",
}

// footprintOf gives a back end that does not know its own, such as a provider's, every node that could be its.
func footprintOf(backend devices.Backend, h host.Host) host.Footprint {
	if known, ok := backend.(host.Footprinter); ok {
		return known.Footprint()
	}
	return host.Footprint{Nodes: lists.Filter(h.Dev.Nodes("/dev/*", "/dev/*/*"), func(name string) bool {
		node, _ := h.Dev.Node(name)
		return !node.Block && !text.MatchAnyGlob(everydayNodes, name)
	})}
}
