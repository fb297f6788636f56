package cli

import (
	"errors"
	"fmt"

	"github.com/davit-project/davit/devices"
)

// snapshotRequest names a device, or else processes.
type snapshotRequest struct {
	Kind, Device string
	PIDs         []int
	// InContainer says that the processes are all of a container's, of which only some use a device.
	InContainer bool
}

// errChooseKind is wrapped when the drivers of several kinds could take the processes.
var errChooseKind = errors.New("choose one with --kind")

// Workload returns what to hand to the driver of which kind.
func (r snapshotRequest) Workload(all []devices.Device) (kind string, w devices.Workload, err error) {
	if r.Device != "" {
		device, err := devices.Find(all, r.Kind, r.Device)
		if err != nil {
			return "", w, err
		}
		return device.Kind, devices.Workload{Device: &device}, device.Needs(devices.CanSnapshot)
	}
	for _, device := range all {
		if !device.Can(devices.CanSnapshot) {
			continue
		}
		if kind != "" && kind != device.Kind {
			return "", w, fmt.Errorf("%s and %s can both do this; %w", kind, device.Kind, errChooseKind)
		}
		kind = device.Kind
	}
	if kind == "" {
		return "", w, fmt.Errorf("no device has the ability %q; `davit list` shows the abilities", devices.CanSnapshot)
	}
	return kind, devices.Workload{PIDs: r.PIDs, Some: r.InContainer}, nil
}
