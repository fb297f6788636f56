package holds

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/davit-project/davit/devices"
)

// Device is what can be held: a whole device, or a partition of one.
type Device struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
	// Whole is the name of the device or of its parent. Part is empty for a whole device. For a partition it is
	// the driver's handle where there is one, because deleting a partition can change the names of the others.
	Whole string `json:"whole"`
	Part  string `json:"part,omitempty"`
}

// DeviceOf returns how a device is held.
func DeviceOf(d devices.Device) Device {
	held := Device{Kind: d.Kind, Name: d.Name, Whole: d.Name}
	if d.Partition != nil {
		held.Whole = d.Partition.Parent
		held.Part = cmp.Or(devices.SafeName(d.Partition.ID), d.Name)
	}
	return held
}

// Overlaps reports whether two devices are the same, or one is a part of the other.
func (d Device) Overlaps(other Device) bool {
	return d.Kind == other.Kind && d.Whole == other.Whole && (d.Part == other.Part || d.Part == "" || other.Part == "")
}

// QualifiedName is what a user writes after --device.
func (d Device) QualifiedName() string { return d.Kind + "=" + d.Name }

// String spells a device as an argument of the hook: KIND=NAME, or KIND=NAME,WHOLE,PART.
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
