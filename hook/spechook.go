package hook

import (
	"errors"
	"fmt"
	"io"

	"github.com/davit-project/davit/hook/internal/memlimit"
	"github.com/davit-project/davit/hook/internal/oci"
	"github.com/davit-project/davit/hook/internal/plan"
	"github.com/davit-project/davit/hook/internal/rootfs"
	"github.com/davit-project/davit/internal/spec/envlist"
	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/sys/procs"
)

// runSpecHook runs one of the hooks that Davit's specs name. args start with the program's name.
func runSpecHook(args []string, stdin io.Reader) error {
	state, stateErr := oci.ReadState(stdin)
	var config *oci.Container
	if stateErr == nil {
		config, _ = state.Config() // the hook does without it where a user namespace keeps it out
	}
	call, err := config.Decode(args)
	switch {
	case err != nil:
		return err
	case call.Refusal != "":
		return errors.New(call.Refusal)
	case stateErr != nil:
		return stateErr
	case call.Hold != nil:
		return hold(call.Hold, state, config)
	default:
		return apply(call.Apply, state, config)
	}
}

// hold takes exclusive devices. The runtime starts it from the process that becomes the container's first.
func hold(own *hookcall.Hold, state oci.State, config *oci.Container) error {
	calls := []*hookcall.Hold{own}
	// Each device brings a hook of its own. If the first takes all, two containers cannot each get half.
	if config != nil {
		for _, call := range config.Calls {
			if call.Hold != nil {
				calls = append(calls, call.Hold)
			}
		}
	}
	return plan.Take(state.ID, procs.Host.Parent(procs.Host.Self()), calls)
}

// apply gives the container one kind's driver, and sets its limit. It runs in the container's namespaces.
func apply(call *hookcall.Apply, state oci.State, config *oci.Container) error {
	root, err := rootfs.FindRoot(state, config, call.Rules.Kind)
	container := rootfs.Container{ID: state.ID, Root: root, Config: config}
	if err == nil {
		err = checkServed(call, container)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", call.Rules.Kind, err)
	}
	if err := container.GiveDriver(call); err != nil {
		return err
	}
	state.PID = 0
	return memlimit.Container{State: state, Config: config}.Enforce(call.Rules)
}

// checkServed refuses a container that would silently get something else than it asked for.
func checkServed(call *hookcall.Apply, c rootfs.Container) error {
	listsMayBeWrong := call.Rules.CheckLists && !call.Merged
	if c.Config == nil {
		tokens, err := c.ListTokens(call.Rules.Kind)
		if listsMayBeWrong && envlist.NeedMerging(tokens) {
			return errors.New("the devices asked for need one merged variable, which the engine cannot make; " + envlist.Fix)
		}
		return err
	}
	if listsMayBeWrong && envlist.NeedMerging(c.Config.ListTokens()) {
		if err := envlist.Check(c.Config.Process.Env); err != nil {
			return err
		}
	}
	if template := c.Config.Asking().Template(call.Kind()); template.Value != "" {
		return plan.Unserved(template.Source())
	}
	return nil
}
