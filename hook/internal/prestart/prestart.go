// Package prestart is the classic OCI hook, which joins a container that the runtime has already set up.
package prestart

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/davit-project/davit/hook/internal/memlimit"
	"github.com/davit-project/davit/hook/internal/oci"
	"github.com/davit-project/davit/hook/internal/plan"
	"github.com/davit-project/davit/hook/internal/rootfs"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/request"
	"github.com/davit-project/davit/internal/spec/envlist"
	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/sys/procs"
	"github.com/davit-project/davit/internal/text"
)

const otherModes = "use --device with CDI, the precreate hook or davit-runtime"

// Run is the classic OCI hook, for the prestart and createRuntime stages. The runtime has
// read the config by now, so the hook does the runtime's part too: nodes, cgroup and mounts.
func Run(args []string, stdin io.Reader) error {
	o, err := plan.ParseFlags(args)
	if err != nil {
		return err
	}
	state, err := oci.ReadState(stdin)
	if err != nil {
		return err
	}
	container, err := state.Config()
	if err != nil {
		return fmt.Errorf("%w; %s", err, otherModes)
	}
	o.ContainerID = state.ID
	planned, err := plan.Make(container, o)
	if err != nil || !planned.ServesRequests {
		return err
	}
	edits := &planned.Edits
	if state.PID <= 0 {
		return errors.New("the container's state has no process; run this as a prestart or createRuntime hook")
	}
	if err := Admit(plan.Start{State: state, Config: container, Added: *edits, Options: o}); err != nil {
		return err
	}
	if err := injectNow(state, container, edits); err != nil {
		return err
	}
	unset := unsetVariables(container.Process.Env, edits.Env)
	oci.LogInjection(planned.LogFile, "mode=prestart container=%q devices=%s unset=%q",
		state.ID, strings.Join(planned.Devices, ","), unset)
	if unset != "" {
		fmt.Fprintf(os.Stderr, "%s: a prestart hook cannot set %s; pass that to the container yourself, or %s\n",
			hookcall.Program, text.Line(unset), otherModes)
	}
	return nil
}

// Admit does what the hooks among a start's added edits would, short of giving the driver.
func Admit(start plan.Start) error {
	calls, err := checkPossible(start.Config, &start.Added)
	if err != nil {
		return err
	}
	if err := start.Enter(calls...); err != nil {
		return err
	}
	// The hooks that the config has will not know of the nodes that are added here, so their limits are set here too.
	for _, driver := range append(start.Config.Drivers(), start.Added.Calls()...) {
		if err := start.CheckNeeds(driver); err != nil {
			return err
		}
		if err := memlimit.Enforce(start, driver.Rules); err != nil {
			return err
		}
	}
	return nil
}

// checkPossible refuses what this stage would get wrong, and returns the calls of the hooks that it stands in for.
func checkPossible(container *oci.Container, edits *oci.Edits) ([]hookcall.Call, error) {
	if envlist.CheckLists(container.Process.Env, edits.Lists) != nil {
		return nil, fmt.Errorf("the devices asked for need %s, which a prestart hook cannot set; "+
			"pass that to the container yourself, or use the precreate hook or davit-runtime",
			strings.Join(edits.Lists, " and "))
	}
	calls := lists.Map(edits.Calls(), func(driver *hookcall.Apply) hookcall.Call { return hookcall.Call{Apply: driver} })
	for _, hook := range edits.Hooks {
		call, err := hookcall.Decode(hook.Args)
		if err != nil {
			return nil, err
		}
		if call.Enter == nil {
			return nil, fmt.Errorf("the devices asked for need the hook %s, which a prestart hook cannot add; %s",
				hook.Path, otherModes)
		}
		calls = append(calls, call)
	}
	return calls, nil
}

// unsetVariables lists those of the wanted pairs that the container would miss.
func unsetVariables(has, wants []string) string {
	var unset []string
	for _, pair := range envlist.With(nil, wants) {
		name, want, _ := strings.Cut(pair, "=")
		got, _ := envlist.Lookup(has, name)
		if got != want && !envlist.IsMarker(pair) && !hookcall.IsMarker(pair) && !request.IsVendorVariable(name) {
			unset = append(unset, pair)
		}
	}
	slices.Sort(unset)
	return strings.Join(unset, " ")
}

func injectNow(s oci.State, container *oci.Container, edits *oci.Edits) error {
	if err := ChangeCgroup(s, container, edits.Nodes, nil); err != nil {
		return fmt.Errorf("%w; %s", err, otherModes)
	}
	joined, err := rootfs.Join(s, container)
	if err != nil {
		return fmt.Errorf("%w; %s", err, otherModes)
	}
	return joined.Edits(edits, procs.IsRootless() || container.HasUserNamespace())
}
