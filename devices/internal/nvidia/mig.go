package nvidia

import (
	"fmt"
	"maps"
	"strconv"
	"strings"

	"github.com/davit-project/davit/devices"
)

func (b *backend) inMIGMode(h handle) bool {
	var current, pending uint32
	return b.nvml.migMode != nil && b.nvml.migMode(h, &current, &pending) == success && current == migEnabled
}

// migDevices names each by its slot. Slots can have gaps.
func (b *backend) migDevices(gpu devices.Device, parent handle, minor uint32, caps map[string]uint32) []devices.Device {
	const maxSlots = 64
	n := b.nvml
	slots, _ := n.migSlots.of(parent)
	var all []devices.Device
	for slot := range min(slots, maxSlots) {
		var h handle
		if n.migHandle == nil || n.migHandle(parent, slot, &h) != success {
			continue
		}
		mig := devices.Device{
			Name:          fmt.Sprintf("%s:%d", gpu.Name, slot),
			DriverVersion: gpu.DriverVersion,
			PCI:           gpu.PCI,
			NUMANode:      gpu.NUMANode,
			Partition:     &devices.Partition{Parent: gpu.Name, Type: "mig"},
			Properties:    maps.Clone(gpu.Properties),
		}
		delete(mig.Properties, "cudaCores")
		mig.UUID, _ = n.uuid.of(h, uuidBytes)
		mig.Model, _ = n.name.of(h, nameBytes)
		_, mig.Partition.Template, _ = strings.Cut(mig.Model, " MIG ")
		b.describeSize(&mig, h)
		if problem := b.addMIGNodes(&mig, gpu, h, minor, caps); problem != "" {
			mig.Nodes, mig.Health = nil, &devices.Health{State: devices.Lost, Problems: []string{problem}}
		}
		all = append(all, mig)
	}
	return all
}

// addMIGNodes gives the parent's node, and the two capabilities that open this instance only.
func (b *backend) addMIGNodes(mig *devices.Device, gpu devices.Device, h handle, minor uint32, caps map[string]uint32) (problem string) {
	gi, hasGI := b.nvml.gpuInstanceID.of(h)
	ci, hasCI := b.nvml.computeInstanceID.of(h)
	if !hasGI || !hasCI {
		return "the driver does not give its instance IDs"
	}
	mig.Properties["gpuInstance"], mig.Properties["computeInstance"] = strconv.Itoa(int(gi)), strconv.Itoa(int(ci))
	mig.Partition.ID, mig.Partition.Busy = fmt.Sprintf("%d/%d", gi, ci), len(b.nvml.processes(h)) > 0
	// The name that drivers before 470 gave, and that scripts still use.
	mig.Aliases = []string{devices.SafeName(fmt.Sprintf("MIG-%s/%d/%d", gpu.UUID, gi, ci))}
	mig.Nodes = []string{gpu.Nodes[0]}
	for _, capability := range []string{fmt.Sprintf("gpu%d/gi%d/access", minor, gi), fmt.Sprintf("gpu%d/gi%d/ci%d/access", minor, gi, ci)} {
		node, ok := b.capabilityNode(caps, capability, 0o444)
		if !ok {
			return "the node for " + capability + " is missing; `davit generate` makes it when run as root"
		}
		mig.Nodes = append(mig.Nodes, node)
	}
	return ""
}
