// Package hold is the hook's mode that takes exclusive devices for a container.
package hold

import (
	"cmp"
	"fmt"
	"io"
	"path"
	"slices"
	"strconv"

	"github.com/davit-project/davit/hook/internal/ancestry"
	"github.com/davit-project/davit/hook/internal/ociconfig"
	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/state/holds"
)

// Run is a createContainer hook. The runtime starts that from the process that becomes the container's first.
func Run(args []string, stdin io.Reader) error {
	state, err := ociconfig.ReadState(stdin)
	if err != nil {
		return err
	}
	calls := [][]string{args}
	// Each device brings a hook of its own. If the first takes all, two containers cannot each get half.
	data, _ := ociconfig.ReadConfig(state.Bundle)
	if config, err := ociconfig.Parse(data); err == nil {
		calls = append(calls, config.HoldCalls()...)
	}
	pid, _ := strconv.Atoi(path.Base(ancestry.Parent(ancestry.Self)))
	return Take(state.ID, pid, calls)
}

// Take takes what some runs of the hook would, for the container with this ID and first process.
func Take(id string, pid int, calls [][]string) error {
	if len(calls) == 0 {
		return nil
	}
	process, err := holds.ProcessOf(pid)
	if err != nil {
		return fmt.Errorf("cannot find the container's first process in /proc: %w", err)
	}
	wanted := holds.Hold{Container: cmp.Or(id, "without an ID"), Process: process}
	for _, args := range calls {
		call, err := hookcall.ParseHold(args)
		if err != nil {
			return err
		}
		wanted.Token = cmp.Or(wanted.Token, call.Token)
		for _, device := range call.Devices {
			if !slices.Contains(wanted.Devices, device) {
				wanted.Devices = append(wanted.Devices, device)
			}
		}
	}
	return holds.Default.Take(wanted)
}
