package nvidia

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/internal/host"
	"github.com/davit-project/davit/internal/lists"
)

func (b *backend) inMIGMode(h handle) bool {
	var current, pending uint32
	return b.nvml.migMode != nil && b.nvml.migMode(h, &current, &pending) == success && current == migEnabled
}

// migDevices names each by its slot. Slots can have gaps.
func (b *backend) migDevices(gpu *card, caps capabilities) []devices.Device {
	const maxSlots = 64
	n := b.nvml
	slots, _ := n.migSlots.of(gpu.handle)
	var all []devices.Device
	for slot := range min(slots, maxSlots) {
		h, ok := n.migHandle.of(gpu.handle, slot)
		if !ok {
			continue
		}
		mig := devices.Device{
			Name:          fmt.Sprintf("%s:%d", gpu.Name, slot),
			DriverVersion: gpu.DriverVersion,
			PCI:           gpu.PCI,
			NUMANode:      gpu.NUMANode,
			Partition:     &devices.Partition{Parent: gpu.Name, Type: "mig"},
			Health:        gpu.Health,
			Abilities:     []devices.Ability{devices.CanMeasure},
			Properties:    maps.Clone(gpu.Properties),
		}
		delete(mig.Properties, "cudaCores")
		mig.UUID, _ = n.uuid.of(h, uuidBytes)
		mig.Model, _ = n.name.of(h, nameBytes)
		_, mig.Partition.Template, _ = strings.Cut(mig.Model, " MIG ")
		if id, ok := n.profileID(gpu.handle, h); ok {
			if p, found := b.profileByID(gpu, id); found {
				mig.Partition.Template = computeShare(mig.Partition.Template) + p.template()
			}
		}
		b.describeSize(&mig, h)
		if err := b.addMIGNodes(&mig, gpu, h, caps); err != nil {
			mig.Health = host.Lost(err.Error())
		}
		all = append(all, mig)
	}
	return all
}

// profileByID asks for a GPU's profiles only if the ID is new, because that takes dozens of calls.
func (b *backend) profileByID(gpu *card, id uint32) (gpuProfile, bool) {
	hasID := func(p gpuProfile) bool { return p.ID == id }
	if !slices.ContainsFunc(b.profiles[gpu.UUID], hasID) {
		b.profiles[gpu.UUID] = b.nvml.profiles(gpu.handle)
	}
	return lists.Find(b.profiles[gpu.UUID], hasID)
}

// profileID is that of a MIG device's GPU instance. Only a privileged user may ask for it.
// Others have to go by the device's name, which may lack attributes such as +me and +gfx.
func (n *nvml) profileID(gpu, mig handle) (uint32, bool) {
	gi, ok := n.gpuInstanceID.of(mig)
	if !ok || n.mig == nil {
		return 0, false
	}
	instance, ok := n.mig.gpuByID.of(gpu, gi)
	if !ok {
		return 0, false
	}
	info, ok := n.mig.gpuInfo.of(instance)
	return info.Profile, ok
}

// computeShare returns the "1c." of a name such as 1c.3g.40gb, whose compute instance does not fill its GPU instance.
func computeShare(name string) string {
	if slices, _, found := strings.Cut(name, "c."); found {
		return slices + "c."
	}
	return ""
}

// addMIGNodes gives the parent's node, and the two capabilities that open this instance only.
func (b *backend) addMIGNodes(mig *devices.Device, gpu *card, h handle, caps capabilities) error {
	gi, hasGI := b.nvml.gpuInstanceID.of(h)
	ci, hasCI := b.nvml.computeInstanceID.of(h)
	if !hasGI || !hasCI {
		return errors.New("the driver does not give its instance IDs")
	}
	mig.Properties[propertyGPUInstance] = fmt.Sprint(gi)
	mig.Properties["computeInstance"] = fmt.Sprint(ci)
	mig.Partition.ID = fmt.Sprintf("%d/%d", gi, ci)
	mig.Partition.Busy = len(b.nvml.users(h)) > 0
	// The name that drivers before 470 gave, and that scripts still use.
	mig.Aliases = []string{devices.SafeName(fmt.Sprintf("MIG-%s/%d/%d", gpu.UUID, gi, ci))}
	nodes := []string{gpu.Nodes[0]}
	instance := fmt.Sprintf("gpu%d/gi%d", gpu.minor, gi)
	for _, capability := range []string{instance + "/access", fmt.Sprintf("%s/ci%d/access", instance, ci)} {
		node, ok := b.capabilityNode(caps, capability, 0o444)
		if !ok {
			return fmt.Errorf("the node for %s %w", capability, errNoNode)
		}
		nodes = append(nodes, node)
	}
	// Only an instance that can draw gets its GPU's DRM nodes.
	if strings.Contains(mig.Partition.Template, "+gfx") {
		nodes = append(nodes, gpu.Nodes[1:]...)
	}
	mig.Nodes = nodes
	return nil
}
