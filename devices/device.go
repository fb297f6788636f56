// Package devices is the vendor-neutral model of a host's accelerators, and the interfaces
// of the back ends that fill it. It is plain data: `davit list --json` prints it as it is.
//
// What a driver does not report is absent, never zero or made up.
package devices

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/davit-project/davit/internal/text/devicename"
)

// Device is a whole accelerator or, if it has Partition, a part of one.
type Device struct {
	// Kind is the CDI kind, such as vendor.com/gpu.
	Kind string `json:"kind"`
	// Name is the number that the vendor's own tool gives on a healthy host, or "0:1" for a partition.
	Name string `json:"name"`
	// Index is the number that the tool gives now. It is below Name while an earlier card is missing.
	Index *int   `json:"index,omitempty"`
	UUID  string `json:"uuid,omitempty"`
	// Aliases are further CDI names, beside the UUID and the PCI address.
	Aliases []string `json:"aliases,omitempty"`

	Model           string `json:"model,omitempty"`
	DriverVersion   string `json:"driverVersion,omitempty"`
	FirmwareVersion string `json:"firmwareVersion,omitempty"`
	PCI             *PCI   `json:"pci,omitempty"`
	NUMANode        *int   `json:"numaNode,omitempty"`
	MemoryBytes     uint64 `json:"memoryBytes,omitempty"`
	ComputeUnits    int    `json:"computeUnits,omitempty"`

	Access
	// ListItems are this device's entries in variables that list all of a container's devices.
	ListItems []ListItem `json:"listItems,omitempty"`

	Partition *Partition `json:"partition,omitempty"`
	// Split is set on a device that works only through its partitions: `all` holds those instead.
	Split bool `json:"split,omitempty"`
	// Exclusive is set on a device that only one container may have at a time.
	Exclusive bool `json:"exclusive,omitempty"`
	// Holder has the device to itself, or one of its parts.
	Holder *Holder `json:"holder,omitempty"`

	Properties map[string]string `json:"properties,omitempty"`
	Abilities  []Ability         `json:"abilities,omitempty"`
	Health     *Health           `json:"health,omitempty"`
	// Cordon is set on a card that is out of service, and on its partitions.
	Cordon *Cordon `json:"cordon,omitempty"`
}

// Cordon keeps new containers from a card.
type Cordon struct {
	Reason string    `json:"reason,omitempty"`
	Since  time.Time `json:"since"`
	// ByReset marks the cordon of a reset that has not succeeded, which the next one lifts.
	ByReset bool `json:"byReset,omitempty"`
}

func (c Cordon) String() string {
	return strings.TrimSuffix("cordoned since "+c.Since.UTC().Format(time.DateTime)+" UTC: "+c.Reason, ": ")
}

// Access is what a container needs to reach a device.
type Access struct {
	// Nodes are paths below the kind's DevRoot.
	Nodes []string `json:"nodes"`
	// ContainerPaths gives the nodes that have another path in the container.
	ContainerPaths map[string]string `json:"containerPaths,omitempty"`
	Env            map[string]string `json:"env,omitempty"`
}

// ContainerPath returns where one of the nodes appears in a container.
func (a Access) ContainerPath(node string) string {
	if path, ok := a.ContainerPaths[node]; ok {
		return path
	}
	return node
}

// PCI places a device on the bus.
type PCI struct {
	// Address is spelled as in sysfs: 0000:3b:00.0.
	Address string `json:"address"`
	// Generation and Width are the most that the link can do.
	Generation int `json:"generation,omitempty"`
	Width      int `json:"width,omitempty"`
	// Root is the host bridge, such as pci0000:3a, and Bridges lead from it to the device.
	Root    string   `json:"root,omitempty"`
	Bridges []string `json:"bridges,omitempty"`
	// CPUs are the nearest ones, such as 0-15,32-47.
	CPUs string `json:"cpus,omitempty"`
}

// Partition says which device another one is a part of.
type Partition struct {
	// Parent is the Name of a device of the same kind.
	Parent string `json:"parent"`
	// Type is the vendor's word for it: mig, tile, vnpu.
	Type     string `json:"type"`
	Template string `json:"template,omitempty"`
	// ID is the driver's handle for it, which lasts as long as it does. One without is fixed in hardware.
	ID string `json:"id,omitempty"`
	// Busy means that the driver knows of a user.
	Busy bool `json:"busy,omitempty"`
	// Reserved means that it was made for a single container, so it is not in `all`.
	Reserved bool `json:"reserved,omitempty"`
}

// ListItem is a device's entry in a variable such as VISIBLE_DEVICES=a,b. Engines let the last
// device's value win, so a list has to be merged, and the hook refuses one that was not.
type ListItem struct {
	Variable string `json:"variable"`
	// Value is the entry as written, unless Ranked is set.
	Value string `json:"value,omitempty"`
	// Ranked entries count over the devices that the container sees: the one with the lowest
	// Order is 0, and its Part 1 is 0.1. The variable is set only if some entry has a Part.
	Ranked bool `json:"ranked,omitempty"`
	Order  int  `json:"order,omitempty"`
	Part   *int `json:"part,omitempty"`
}

// QualifiedName is what a user writes after --device.
func (d Device) QualifiedName() string { return d.Kind + "=" + d.Name }

// Lost reports whether the driver can no longer reach the device.
func (d Device) Lost() bool { return d.Health != nil && d.Health.State == Lost }

// Description is what an operator needs to find the card in the machine. It may be empty.
func (d Device) Description() string {
	known := []string{d.Model, cmp.Or(d.PCI, &PCI{}).Address, d.UUID}
	return strings.Join(slices.DeleteFunc(known, func(s string) bool { return s == "" }), ", ")
}

// Failed reports whether the device is lost although this host should have it.
func (d Device) Failed() bool { return d.Lost() && !d.Health.Withheld }

// CordonedByOperator reports whether the operator has decided that the host goes on without the device.
func (d Device) CordonedByOperator() bool { return d.Cordon != nil && !d.Cordon.ByReset }

// Card returns the Name of the whole device: its own, or its parent's.
func (d Device) Card() string {
	if d.Partition != nil {
		return d.Partition.Parent
	}
	return d.Name
}

// Usable reports whether a container can reach the device: it is not lost, and has a node or a variable.
// A cordoned one stays usable for the containers that have it.
func (d Device) Usable() bool { return !d.Lost() && len(d.Nodes)+len(d.Env)+len(d.ListItems) > 0 }

// InService reports whether a new container may have the device.
func (d Device) InService() bool { return d.Usable() && d.Cordon == nil }

// Reserved reports whether the device is a partition that was made for a single container.
func (d Device) Reserved() bool { return d.Partition != nil && d.Partition.Reserved }

// Healthy reports whether the driver knows of no fault.
func (d Device) Healthy() bool { return d.Health == nil || d.Health.State == Healthy }

// Names returns everything that the device answers to, its Name first.
func (d Device) Names() []string {
	names := []string{d.Name}
	if d.UUID != "" {
		names = append(names, SafeName(d.UUID))
	}
	if d.PCI != nil {
		names = append(names, d.PCI.Address)
	}
	return append(names, d.Aliases...)
}

// AnswersTo reports whether name is one of the device's Names, in any letter case or as a vendor's tool spells it.
func (d Device) AnswersTo(name string) bool {
	return slices.ContainsFunc(d.Names(), devicename.Parse(name).Is)
}

// SafeName spells text from a driver with the characters that CDI allows in a name.
// The result is empty if nothing usable is left.
func SafeName(text string) string {
	const punctuation = "_-.:"
	return strings.Trim(strings.Map(func(r rune) rune {
		isAlphanumeric := r >= '0' && r <= '9' || r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z'
		if isAlphanumeric || strings.ContainsRune(punctuation, r) {
			return r
		}
		return '_'
	}, text), punctuation)
}
