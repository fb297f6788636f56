// Package offer decides which of a node's devices Kubernetes may hand out, and describes them
// as ResourceSlices and as the resources of a device plugin. It is pure: data in, data out.
package offer

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/davit-project/davit/devices"
)

// Driver is the name by which Kubernetes knows Davit, and the domain of its attributes.
const Driver = "dra.davit.dev"

// Found is what one probe of a kind found.
type Found struct {
	devices.Kind
	Devices []devices.Device
	// Hidden are partitions that the config hides. They still take up their parents.
	Hidden []devices.Device
	Links  []devices.Link
}

// Ref is what has to be remembered of a device to tell later what overlaps with it.
type Ref struct {
	// Name is the device's name in a ResourceSlice.
	Name string `json:"name"`
	Kind string `json:"kind"`
	// Whole is the Name of the device that it is a part of, or its own.
	Whole         string   `json:"whole"`
	PartitionType string   `json:"partitionType,omitempty"`
	Nodes         []string `json:"nodes,omitempty"`
}

// Device is a device with its place in the cluster.
type Device struct {
	Ref    Ref
	Device devices.Device
	// Withheld says why no new claim may have it. It is empty for a device on offer.
	Withheld string
	// Sick says that only its health withholds it, so that it may be published with a taint.
	Sick bool
	// Unit is set on the devices that the node is divided into, also while one is withheld for its health.
	Unit bool
	// Parent is the device that it is a part of, or itself.
	Parent devices.Device

	// ID and Resource are a unit's names in the device-plugin API. Unnamed says why it has no Resource.
	ID, Resource string
	Unnamed      error
	// InParts says that several claims may each have a part of its memory.
	InParts bool

	linkGroup string
}

// IsIntegrated reports whether the device is built into the processor.
func (d Device) IsIntegrated() bool { return d.Parent.Properties[devices.Integrated] == "true" }

// List returns all of a kind's devices. Of a whole device and its partitions, only one side is
// ever on offer, so the scheduler needs no feature gate to keep them apart.
func List(kind Found, policy Policy) []Device {
	names := assignNames(kind.Devices)
	groups := linkGroups(kind, names)
	wholes := map[string]devices.Device{}
	// These say which devices have partitions that were made, and which have parts that are fixed in hardware.
	made, fixed := map[string]bool{}, map[string]bool{}
	for _, d := range slices.Concat(kind.Devices, kind.Hidden) {
		switch {
		case d.Partition == nil:
			wholes[d.Name] = d
		case d.Partition.ID != "":
			made[d.Partition.Parent] = true
		default:
			fixed[d.Partition.Parent] = true
		}
	}
	var all []Device
	ids := assignIDs(kind.Devices, names)
	for _, d := range kind.Devices {
		ref := Ref{Name: names[d.Name], Kind: d.Kind, Nodes: d.Nodes}
		whole := d
		if d.Partition != nil {
			whole = wholes[d.Partition.Parent]
			ref.PartitionType = d.Partition.Type
		}
		ref.Whole = names[whole.Name]
		entry := Device{Ref: ref, Device: d, Parent: whole, ID: ids[d.Name], linkGroup: groups[d.Name]}
		// A preloaded limiter binds only programs that cooperate, and needs the wrapper.
		entry.InParts = policy.MemoryShares && d.Can(devices.CanLimit) && kind.Rules.Limiter == nil &&
			d.MemoryBytes >= shareStep && len(d.Nodes) > 0
		divided := whole.Split || made[whole.Name] || policy.Tiles && fixed[whole.Name]
		switch {
		case d.Partition == nil && divided:
			entry.Withheld = "it is partitioned"
		case d.Reserved():
			entry.Withheld = "it was made for a container outside Kubernetes"
		case d.Partition != nil && !divided:
			entry.Withheld = "its parent is offered whole"
		case d.Partition != nil && d.Partition.ID == "" && made[whole.Name]:
			entry.Withheld = "its parent is partitioned in another way"
		default:
			entry.Unit = true
			entry.Withheld = cmp.Or(problem(d), problem(whole))
			entry.Sick = entry.Withheld != "" && d.InService() && whole.InService()
		}
		if entry.Withheld == "" && !d.Usable() {
			entry.Withheld = "it has no device node"
		}
		all = append(all, entry)
	}
	policy.assignResources(all)
	return all
}

func problem(d devices.Device) string {
	if d.Cordon != nil {
		return d.QualifiedName() + " is " + d.Cordon.String()
	}
	return illness(d)
}

// Illness says what is wrong with the device or its parent. It is empty for a healthy one.
func (d Device) Illness() string { return cmp.Or(illness(d.Device), illness(d.Parent)) }

func illness(d devices.Device) string {
	if d.Healthy() {
		return ""
	}
	return fmt.Sprintf("%s is %s: %s", d.QualifiedName(), d.Health.State, strings.Join(d.Health.Problems, "; "))
}

// Overlaps reports whether a device under another name shares hardware with r.
// The scheduler cannot know that. present says whether the node still has r.
func (r Ref) Overlaps(other Ref, present bool) bool {
	switch {
	case r.Name == other.Name || r.Kind != other.Kind:
		return false
	case r.Whole == other.Whole &&
		(r.Name == r.Whole || other.Name == other.Whole || r.PartitionType != other.PartitionType):
		return true
	default:
		// A container keeps its nodes, whichever device is behind them now.
		return !present && len(r.Nodes) > 0 && slices.Equal(r.Nodes, other.Nodes)
	}
}
