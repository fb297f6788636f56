package cdi

import (
	"slices"

	"tags.cncf.io/container-device-interface/specs-go"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/state/allocation"
)

// This file has what a spec says about who may use a device, which only Davit's hook can enforce.

// editsToUse adds the markers by which the hook enters the devices into the record of allocations.
func (m maker) editsToUse(given ...devices.Device) specs.ContainerEdits {
	if reason := m.plainRefusal(given...); reason != "" {
		return hookcall.Refusal(reason)
	}
	edits := m.deviceEdits(given...)
	// A node that a partition brings too cannot prove a marker, so such a device needs a hook to say that it was given.
	unproven := hookcall.Enter{Root: m.kind.Rules.SysRoot}
	for _, device := range given {
		edits.Env = append(edits.Env, hookcall.Marker(m.allocationOf(device)))
		if m.brought[device.Name] && m.Plain == nil {
			unproven.Devices = append(unproven.Devices, m.allocationOf(device))
		}
	}
	if len(unproven.Devices) > 0 {
		edits.Hooks = append(edits.Hooks, hookcall.Hook(m.HookPath, unproven.Args()))
	}
	return edits
}

func (m maker) allocationOf(device devices.Device) allocation.Device {
	device.Kind = m.kind.Name
	if device.Exclusive {
		return allocation.DeviceOf(device).With(allocation.Exclusive)
	}
	return allocation.DeviceOf(device).With(allocation.Shared)
}

// offers tell the hook which nodes back each marker up.
func (m maker) offers(all []devices.Device) (offers []hookcall.Offer) {
	parentNodes := map[string][]string{}
	for _, device := range all {
		offer := hookcall.Offer{Device: m.allocationOf(device), Nodes: lists.Map(device.Nodes, device.ContainerPath)}
		if device.Partition == nil {
			parentNodes[device.Name] = offer.Nodes
		} else if own := lists.Without(offer.Nodes, parentNodes[device.Partition.Parent]); len(own) > 0 {
			offer.BringsParent = len(own) < len(offer.Nodes)
			offer.Nodes = own
		}
		offers = append(offers, offer)
	}
	return offers
}

// plainRefusal says why a spec without the hook cannot give the devices, or returns "".
func (m maker) plainRefusal(given ...devices.Device) string {
	const fix = ", which a plain spec cannot enforce; use a spec with Davit's hook, or change Davit's config"
	exclusive, hasExclusive := lists.Find(given, func(d devices.Device) bool { return d.Exclusive })
	// Nor can it see whether the container could do without something.
	need, hasNeed := lists.Find(m.kind.Rules.Needs, func(n rules.Need) bool {
		return n.Node == "" || slices.ContainsFunc(given, func(d devices.Device) bool {
			return d.Partition == nil && slices.Contains(d.Nodes, n.Node)
		})
	})
	switch {
	case m.Plain == nil:
		return ""
	case hasNeed && len(given) > 0:
		return given[0].QualifiedName() + " cannot be used by a plain spec: " + need.Refusal
	case m.kind.Rules.MemoryLimit != nil:
		return m.kind.Name + " has a memory limit" + fix
	case hasExclusive:
		return m.kind.Name + "=" + exclusive.Name + " is exclusive" + fix
	default:
		return ""
	}
}

// offeringOnly returns a kind's shared edits with a hook that offers only the devices which some other edits mark.
// A spec that repeats the hook for each device would otherwise grow with the square of their number.
func offeringOnly(shared specs.ContainerEdits, driver *hookcall.Apply, given specs.ContainerEdits) specs.ContainerEdits {
	if driver == nil {
		return shared
	}
	narrowed := *driver
	narrowed.Offers = hookcall.Marked(driver.Offers, given.Env)
	hook := *shared.Hooks[0]
	hook.Args = narrowed.Args()
	shared.Hooks = []*specs.Hook{&hook}
	return shared
}
