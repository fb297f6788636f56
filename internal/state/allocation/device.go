package allocation

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/lists"
)

// Device is what a container can have: a whole device, or a partition of one.
type Device struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
	// Whole is the name of the device or of its parent. Part is empty for a whole device. For a partition it is
	// the driver's handle where there is one, because deleting a partition can change the names of the others.
	Whole string `json:"whole"`
	Part  string `json:"part,omitempty"`
	Use   Use    `json:"use,omitempty"`
}

// Use says how a container has a device.
type Use string

// The uses.
const (
	// Shared keeps no other container out.
	Shared Use = "shared"
	// Chosen was free when the container asked for free devices. Only a container that names it gets it too.
	Chosen Use = "chosen"
	// Exclusive is for one container at a time.
	Exclusive Use = "exclusive"
	// Monitoring is the name `monitor`, which reaches every device of a kind and counts as using none.
	Monitoring Use = "monitoring"
)

// rank orders the uses by whom they keep out.
func (u Use) rank() int { return slices.Index([]Use{Shared, Chosen, Exclusive}, u) }

// DeviceOf returns how the record names a device.
func DeviceOf(d devices.Device) Device {
	named := Device{Kind: d.Kind, Name: d.Name, Whole: d.Name}
	if d.Partition != nil {
		named.Whole = d.Partition.Parent
		named.Part = cmp.Or(devices.SafeName(d.Partition.ID), d.Name)
	}
	return named
}

// DevicesOf is DeviceOf for several devices with one use.
func DevicesOf(all []devices.Device, use Use) []Device {
	return lists.Map(all, func(d devices.Device) Device { return DeviceOf(d).With(use) })
}

// With returns the device with a use.
func (d Device) With(use Use) Device {
	d.Use = use
	return d
}

// Key returns the device without its name and use, which may differ from one entry to the next.
func (d Device) Key() Device { return Device{Kind: d.Kind, Whole: d.Whole, Part: d.Part} }

// WholeKey is the Key of a whole device, or of a partition's parent.
func (d Device) WholeKey() Device { return Device{Kind: d.Kind, Whole: d.Whole} }

// Is reports whether two devices are the same, whatever their names and uses.
func (d Device) Is(other Device) bool { return d.Key() == other.Key() }

// QualifiedName is what a user writes after --device.
func (d Device) QualifiedName() string { return d.Kind + "=" + d.Name }

// String spells a device, without its use, as an argument of the hook: KIND=NAME, or KIND=NAME,WHOLE,PART.
func (d Device) String() string {
	if d.Part == "" {
		return d.QualifiedName()
	}
	return d.QualifiedName() + "," + d.Whole + "," + d.Part
}

// ParseDevice reads what String returned.
func ParseDevice(spelled string) (Device, error) {
	kind, rest, _ := strings.Cut(spelled, "=")
	switch fields := strings.Split(rest, ","); {
	case len(fields) == 1 && kind != "" && rest != "":
		return Device{Kind: kind, Name: rest, Whole: rest}, nil
	case len(fields) == 3 && kind != "":
		return Device{Kind: kind, Name: fields[0], Whole: fields[1], Part: fields[2]}, nil
	default:
		return Device{}, fmt.Errorf("%.80q is not a device", spelled)
	}
}

// Merge lists each device once, with the use that keeps most others out.
func Merge(all []Device) (merged []Device) {
	positions := map[Device]int{}
	for _, device := range all {
		key := device.Key()
		if at, isListed := positions[key]; !isListed {
			positions[key] = len(merged)
			merged = append(merged, device)
		} else if device.Use.rank() > merged[at].Use.rank() {
			merged[at].Use = device.Use
		}
	}
	return merged
}
