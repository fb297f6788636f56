// Package prestart is the classic OCI hook, which joins a container that the runtime has already set up.
package prestart

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/moby/sys/userns"
	"tags.cncf.io/container-device-interface/specs-go"

	"github.com/davit-project/davit/hook/internal/devcgroup"
	"github.com/davit-project/davit/hook/internal/hold"
	"github.com/davit-project/davit/hook/internal/memlimit"
	"github.com/davit-project/davit/hook/internal/ociconfig"
	"github.com/davit-project/davit/hook/internal/report"
	"github.com/davit-project/davit/hook/internal/rootfs"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/request"
	"github.com/davit-project/davit/internal/spec/envlist"
	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/text"
)

const otherModes = "use --device with CDI, the precreate hook or davit-runtime"

// Run is the classic OCI hook, for the prestart and createRuntime stages. The runtime has
// read the config by now, so the hook does the runtime's part too: nodes, cgroup and mounts.
func Run(args []string, stdin io.Reader) error {
	o, err := ociconfig.ParseFlags(args)
	if err != nil {
		return err
	}
	s, err := ociconfig.ReadState(stdin)
	if err != nil {
		return err
	}
	config, err := ociconfig.ReadConfig(s.Bundle)
	if err != nil {
		return fmt.Errorf("cannot read the container's config: %w; %s", err, otherModes)
	}
	container, err := ociconfig.Parse(config)
	if err != nil {
		return err
	}
	edits, err := ociconfig.Plan(container, o)
	if err != nil || !edits.AddsDevices() {
		return err
	}
	calls, err := checkPossible(container, edits)
	if err != nil {
		return err
	}
	if s.PID <= 0 {
		return errors.New("the container's state has no process; run this as a prestart or createRuntime hook")
	}
	if err := hold.Take(s.ID, s.PID, holdCalls(edits)); err != nil {
		return err
	}
	// The hooks that the config has will not know of the nodes that are added here, so their limits are set here too.
	limited := memlimit.Container{ID: s.ID, PID: s.PID, Config: container, Added: edits, Options: o}
	for _, r := range container.RulesWith(calls) {
		if err := limited.Enforce(r); err != nil {
			return err
		}
	}
	if err := injectNow(s, container, edits, calls); err != nil {
		return err
	}
	unset := unsetVariables(container.Process.Env, edits.Env)
	report.Injection(edits.LogFile, "mode=prestart container=%q devices=%s unset=%q",
		s.ID, strings.Join(edits.Devices, ","), unset)
	if unset != "" {
		fmt.Fprintf(os.Stderr, "%s: a prestart hook cannot set %s; pass that to the container yourself, or %s\n",
			hookcall.Program, text.Line(unset), otherModes)
	}
	return nil
}

// checkPossible refuses what this stage would get wrong, and returns the drivers to mount.
func checkPossible(container *ociconfig.Container, edits *ociconfig.Edits) ([]hookcall.Call, error) {
	if envlist.CheckLists(container.Process.Env, edits.Lists) != nil {
		return nil, fmt.Errorf("the devices asked for need %s, which a prestart hook cannot set; "+
			"pass that to the container yourself, or use the precreate hook or davit-runtime",
			strings.Join(edits.Lists, " and "))
	}
	var calls []hookcall.Call
	for _, hook := range edits.Hooks {
		if hookcall.IsHold(hook.Args) {
			continue
		}
		if !hookcall.Is(hook.Args) {
			return nil, fmt.Errorf("the devices asked for need the hook %s, which a prestart hook cannot add; %s",
				hook.Path, otherModes)
		}
		call, err := hookcall.Parse(hook.Args)
		if err != nil {
			return nil, err
		}
		calls = append(calls, call)
	}
	return calls, nil
}

// holdCalls returns the arguments of the hooks that would have taken the exclusive devices.
func holdCalls(edits *ociconfig.Edits) [][]string {
	return lists.Filter(lists.Map(edits.Hooks, func(hook specs.Hook) []string { return hook.Args }), hookcall.IsHold)
}

// unsetVariables lists those of the wanted pairs that the container would miss.
func unsetVariables(has, wants []string) string {
	var unset []string
	for _, pair := range envlist.With(nil, wants) {
		name, want, _ := strings.Cut(pair, "=")
		got, _ := envlist.Lookup(has, name)
		if got != want && !envlist.IsMarker(pair) && !request.IsVendorVariable(name) {
			unset = append(unset, pair)
		}
	}
	slices.Sort(unset)
	return strings.Join(unset, " ")
}

func injectNow(s ociconfig.State, container *ociconfig.Container, edits *ociconfig.Edits, calls []hookcall.Call) error {
	// A rootless container has no device cgroup that it could be held to.
	rootless := os.Geteuid() != 0 || userns.RunningInUserNS()
	if !rootless {
		scope := devcgroup.ScopeName(s.ID, container.Linux.CgroupsPath)
		if err := devcgroup.Allow(s.PID, scope, ociconfig.CgroupRules(edits.Nodes)); err != nil {
			return fmt.Errorf("cannot allow the devices in the container's cgroup: %w; %s", err, otherModes)
		}
	}
	if err := enterMounts(s.PID, container.HasUserNamespace()); err != nil {
		return fmt.Errorf("cannot enter the container's namespaces: %w; %s", err, otherModes)
	}
	root, err := rootfs.OpenRoot(s.RootPath(container.Root.Path))
	if err != nil {
		return fmt.Errorf("cannot find the container's root: %w; %s", err, otherModes)
	}
	joined := rootfs.Container{ID: s.ID, Root: root, Config: container, OneThread: true}
	return joined.Edits(edits, calls, rootless || container.HasUserNamespace())
}
