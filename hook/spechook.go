package hook

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"

	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/hook/internal/memlimit"
	"github.com/davit-project/davit/hook/internal/oci"
	"github.com/davit-project/davit/hook/internal/plan"
	"github.com/davit-project/davit/hook/internal/prestart"
	"github.com/davit-project/davit/hook/internal/rootfs"
	"github.com/davit-project/davit/internal/spec/envlist"
	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/sys/programs"
)

// runSpecHook runs one of the hooks that Davit's specs name. args start with the program's name.
func runSpecHook(args []string, stdin io.Reader) error {
	state, stateErr := oci.ReadState(stdin)
	var config *oci.Container
	configErr := stateErr
	if stateErr == nil {
		config, configErr = state.Config()
	}
	call, err := config.Decode(args)
	isInside := call.Apply != nil && call.Apply.Inside || call.Enter != nil && call.Enter.Inside
	switch {
	case err != nil:
		return err
	case call.Refusal != "":
		return errors.New(call.Refusal)
	case stateErr != nil:
		return stateErr
	case isInside:
		state.PID = 0
	case configErr != nil:
		return configErr
	}
	start := plan.Start{State: state, Config: config}
	if err := start.Enter(call); err != nil || call.Apply == nil {
		return err
	}
	if err := checkServed(call.Apply, config); err != nil {
		return fmt.Errorf("%s: %w", call.Apply.Rules.Kind, err)
	}
	if err := start.CheckNeeds(call.Apply); err != nil {
		return err
	}
	// This may run davit, so it comes before the hook leaves the host's mount namespace.
	if err := memlimit.Enforce(start, call.Apply.Rules); err != nil {
		return err
	}
	if isInside {
		return giveDriverFromInside(call.Apply, start)
	}
	return giveDriver(call.Apply, start)
}

func giveDriver(call *hookcall.Apply, start plan.Start) error {
	added, taken, err := plan.NodeChanges(start.Config, call)
	if err == nil {
		err = prestart.ChangeCgroup(start.State, start.Config, added, taken)
	}
	if err != nil {
		return err
	}
	container, err := rootfs.Join(start.State, start.Config)
	if err == nil && len(added)+len(taken) > 0 {
		err = container.ChangeNodes(added, taken)
	}
	switch {
	case err == nil:
		return container.GiveDriver(call)
	case errors.Is(err, rootfs.ErrOutOfReach) && !hasDriverFiles(call.Rules):
		return nil // the runtime has given it the nodes, and there is no driver to miss
	case errors.Is(err, rootfs.ErrOutOfReach):
		return fmt.Errorf("%s: %w; a sandbox such as gVisor or Kata needs plain specs, "+
			"so set plain_dir under [specs] in Davit's config", call.Rules.Kind, err)
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("%w; as an ordinary user without an engine, run the container with %s", err, programs.Wrapper)
	default:
		return err
	}
}

func hasDriverFiles(r rules.Rules) bool {
	isRequired := func(search rules.Search) bool { return search.Required }
	return len(r.Libraries)+len(r.Programs) > 0 || r.Manifests != nil || slices.ContainsFunc(r.Files, isRequired)
}

// checkServed refuses a container that would silently get something else than it asked for.
func checkServed(call *hookcall.Apply, config *oci.Container) error {
	if config == nil {
		return nil
	}
	if listsMayBeWrong(call) && envlist.NeedMerging(config.ListTokens()) {
		if err := envlist.Check(config.Process.Env); err != nil {
			return err
		}
	}
	if template := config.Asking().Template(call.Kind()); template.Value != "" {
		return plan.Unserved(template.Source())
	}
	return nil
}

func listsMayBeWrong(call *hookcall.Apply) bool { return call.Rules.CheckLists && !call.Merged }

func giveDriverFromInside(call *hookcall.Apply, start plan.Start) error {
	kind := call.Rules.Kind
	root, err := rootfs.FindRoot(start.State, start.Config, kind)
	if err != nil {
		return fmt.Errorf("%s: %w", kind, err)
	}
	container := rootfs.Container{ID: start.State.ID, Root: root, Config: start.Config}
	// Without the config, the mounts still show whether several devices need one list.
	if start.Config == nil && listsMayBeWrong(call) {
		if tokens, err := container.ListTokens(kind); err != nil {
			return err
		} else if envlist.NeedMerging(tokens) {
			return fmt.Errorf("%s: the devices asked for need one merged variable, which the engine cannot make; %s",
				kind, envlist.Fix)
		}
	}
	return container.GiveDriver(call)
}
