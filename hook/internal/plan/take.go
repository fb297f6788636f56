package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/state/holds"
)

// Take takes the exclusive devices that some hooks name, for the container with this ID and first process.
func Take(id string, pid int, calls []*hookcall.Hold) error {
	if len(calls) == 0 {
		return nil
	}
	process, err := holds.ProcessOf(pid)
	if err != nil {
		return fmt.Errorf("cannot find the container's first process in /proc: %w", err)
	}
	wanted := holds.Hold{Container: cmp.Or(id, "without an ID"), Process: process}
	for _, call := range calls {
		wanted.Token = cmp.Or(wanted.Token, call.Token)
		for _, device := range call.Devices {
			if !slices.Contains(wanted.Devices, device) {
				wanted.Devices = append(wanted.Devices, device)
			}
		}
	}
	return holds.Default.Take(wanted)
}
