package devices

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// ErrNoSuchDevice is what Find's error wraps.
var ErrNoSuchDevice = errors.New("no such device")

// Find returns the device of a kind that answers to name. A whole device wins over its partitions.
func Find(all []Device, kind, name string) (Device, error) {
	at := slices.IndexFunc(all, func(d Device) bool { return strings.EqualFold(d.Kind, kind) && d.AnswersTo(name) })
	if at < 0 {
		return Device{}, fmt.Errorf("%s=%s: %w; `davit list` shows what there is", kind, name, ErrNoSuchDevice)
	}
	return all[at], nil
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
