package devices

import (
	"fmt"
	"slices"
	"strings"

	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/text/devicename"
)

// ErrNoSuchDevice is what Find's error wraps.
var ErrNoSuchDevice = devicename.ErrUnknown

// Find returns the device of a kind that answers to name, or else the only one whose UUID starts with it.
// A whole device wins over its partitions.
func Find(all []Device, kind, name string) (Device, error) {
	all = lists.Filter(all, func(d Device) bool { return strings.EqualFold(d.Kind, kind) })
	own, err := devicename.Parse(name).Among(slices.Concat(lists.Map(all, Device.Names)...))
	if err != nil {
		return Device{}, fmt.Errorf("%s=%s: %w; `davit list` shows what there is", kind, name, err)
	}
	device, _ := lists.Find(all, func(d Device) bool { return slices.Contains(d.Names(), own) })
	return device, nil
}

// Needs fails, naming the ability, unless the device has it and can be reached.
func (d Device) Needs(ability Ability) error {
	switch {
	case d.Lost():
		return fmt.Errorf("%s is lost: %s", d.QualifiedName(), strings.Join(d.Health.Problems, "; "))
	case !d.Can(ability):
		return fmt.Errorf("%s lacks the ability %q; `davit list` shows which devices have it",
			d.QualifiedName(), ability)
	}
	return nil
}
