package ociconfig

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"tags.cncf.io/container-device-interface/specs-go"

	oci "github.com/opencontainers/runtime-spec/specs-go"

	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/internal/driver/resolve"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/request"
	"github.com/davit-project/davit/internal/spec/envlist"
	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/spec/specdir"
)

// rulesOf returns what a spec hands to Davit's hook. They are empty if it does not call that.
func rulesOf(spec *specs.Spec) rules.Rules {
	if spec != nil {
		for _, hook := range spec.ContainerEdits.Hooks {
			if hookcall.Is(hook.Args) {
				call, _ := hookcall.Parse(hook.Args) // addHook reports rules that cannot be read
				return call.Rules
			}
		}
	}
	return rules.Rules{}
}

// isGranted reports whether the engine has given the container a device of a kind by CDI.
func (p *planner) isGranted(kind string, all specdir.Specs) bool {
	if slices.ContainsFunc(p.asking.Granted, func(granted string) bool { return strings.EqualFold(granted, kind) }) {
		return true
	}
	// Without Davit's hook, only the edits show it. A privileged container has every node, but not the rest.
	given := p.paths()
	hasAll := func(edits specs.ContainerEdits) bool {
		return !slices.ContainsFunc(edits.DeviceNodes, func(n *specs.DeviceNode) bool { return !given[n.Path] }) &&
			!slices.ContainsFunc(edits.Mounts, func(m *specs.Mount) bool { return !given[m.ContainerPath] }) &&
			!slices.ContainsFunc(edits.Hooks, func(h *specs.Hook) bool { return !p.hasHook(*h) })
	}
	return slices.ContainsFunc(all, func(file specdir.File) bool {
		return hasAll(file.Spec.ContainerEdits) && slices.ContainsFunc(file.Spec.Devices, func(d specs.Device) bool {
			return len(d.ContainerEdits.DeviceNodes)+len(d.ContainerEdits.Mounts) > 0 && hasAll(d.ContainerEdits)
		})
	})
}

// add takes what a request names from the specs of its kind.
func (p *planner) add(q request.Request, all specdir.Specs, withShared bool) error {
	if len(all) == 0 {
		return p.options.SpecDirs.UnknownKind(q.Kind)
	}
	chosen := map[string][]*specs.Device{} // by the path of their spec
	for i, name := range slices.Concat(q.Names, q.Optional) {
		file, device, err := all.Device(name)
		if err != nil && i < len(q.Names) {
			return err
		}
		if err == nil && !slices.Contains(chosen[file.Path], device) {
			chosen[file.Path] = append(chosen[file.Path], device)
		}
	}
	for i, file := range all {
		// A request that names no device gets what the first spec's devices share.
		if len(chosen[file.Path]) == 0 && (i > 0 || len(q.Names) > 0) {
			continue
		}
		if err := p.addSpec(q, file.Spec, chosen[file.Path], withShared); err != nil {
			return err
		}
		delete(chosen, file.Path) // a directory may be named twice
	}
	return nil
}

func (p *planner) addSpec(q request.Request, spec *specs.Spec, chosen []*specs.Device, withShared bool) error {
	r := rulesOf(spec)
	if err := checkRequirements(q, r, chosen); err != nil {
		return err
	}
	var shared specs.ContainerEdits
	if withShared {
		shared = spec.ContainerEdits
	}
	if q.NoDriver {
		shared.Mounts = nil
		shared.Hooks = nil
	}
	if err := p.addEdits(q, r, shared); err != nil {
		return err
	}
	for _, device := range chosen {
		p.edits.Devices = append(p.edits.Devices, spec.Kind+"="+device.Name)
		if err := p.addEdits(q, r, device.ContainerEdits); err != nil {
			return err
		}
	}
	p.edits.variableDevices += len(lists.Filter(chosen, p.lacksVariablesOf))
	return nil
}

// lacksVariablesOf tells whether an engine has yet to grant a device that has nothing but variables to show for it.
func (p *planner) lacksVariablesOf(device *specs.Device) bool {
	edits := device.ContainerEdits
	if len(edits.DeviceNodes)+len(edits.Mounts)+len(edits.Hooks) > 0 {
		return false
	}
	return slices.ContainsFunc(edits.Env, func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		want, _ := envlist.Lookup(p.edits.Env, name) // of several devices, the last one wins
		got, isSet := envlist.Lookup(p.Process.Env, name)
		return !isSet || got != want
	})
}

func checkRequirements(q request.Request, r rules.Rules, chosen []*specs.Device) error {
	if len(q.Requirements) == 0 {
		return nil
	}
	version, err := resolve.RunningVersion(r)
	if err != nil {
		return err
	}
	nodes := map[string]bool{}
	for _, device := range chosen {
		for _, node := range device.ContainerEdits.DeviceNodes {
			nodes[node.Path] = true
		}
	}
	for _, set := range r.Facts {
		if len(set.Nodes) > 0 && !slices.ContainsFunc(set.Nodes, func(node string) bool { return nodes[node] }) {
			continue
		}
		facts := map[string]string{}
		maps.Copy(facts, set.Values)
		if version != "" {
			facts["driver"] = version
		}
		for _, requirement := range q.Requirements {
			if err := requirement.Check(facts); err != nil {
				return err
			}
		}
	}
	return nil
}

// addEdits leaves out whatever the container has at the same place already.
func (p *planner) addEdits(q request.Request, r rules.Rules, edits specs.ContainerEdits) error {
	if len(edits.NetDevices) > 0 || edits.IntelRdt != nil {
		return errors.New("its spec has network or cache settings, " +
			"which only an engine's own CDI support applies; use --device")
	}
	p.edits.Env = append(p.edits.Env, edits.Env...)
	for _, gid := range edits.AdditionalGIDs {
		// As in engines, a spec cannot add root's group.
		if gid != 0 && !slices.Contains(p.edits.GIDs, gid) && !slices.Contains(p.Process.User.AdditionalGids, gid) {
			p.edits.GIDs = append(p.edits.GIDs, gid)
		}
	}
	for _, entry := range edits.DeviceNodes {
		if p.taken[entry.Path] || !resolve.Wanted(r, q.Groups, entry.Path) {
			continue
		}
		node, err := lookUp(entry, p.Process.User)
		if err != nil {
			return err
		}
		if node.Type == fifo && !p.options.EditsConfig {
			return fmt.Errorf("%s is a FIFO: %w", node.Path, errCannotEdit)
		}
		p.edits.Nodes = append(p.edits.Nodes, node)
		p.taken[entry.Path] = true
	}
	tokens := p.ListTokens()
	for _, mount := range edits.Mounts {
		// The first release had its tokens in another directory.
		token, isToken := envlist.TokenOf(mount.ContainerPath, mount.Options)
		if !p.taken[mount.ContainerPath] && (!isToken || !slices.Contains(tokens, token)) {
			p.edits.Mounts = append(p.edits.Mounts, *mount)
			p.taken[mount.ContainerPath] = true
		}
	}
	for _, hook := range edits.Hooks {
		if err := p.addHook(q, *hook); err != nil {
			return err
		}
	}
	return nil
}

func (p *planner) addHook(q request.Request, hook specs.Hook) error {
	if !hookcall.Is(hook.Args) {
		if !p.hasHook(hook) {
			p.edits.Hooks = append(p.edits.Hooks, hook)
		}
		return nil
	}
	call, err := hookcall.Parse(hook.Args)
	if err != nil || p.hasHookFor(call.Rules.Kind) {
		return err
	}
	hook.Args = hookcall.WithGroups(hook.Args, q.Groups)
	if q.AllManifests && call.Rules.Manifests != nil {
		hook.Args = slices.Concat(hook.Args, []string{hookcall.AllManifestsFlag})
	}
	p.edits.Hooks = append(p.edits.Hooks, hook)
	p.calls = append(p.calls, call)
	return nil
}

func (c *Container) hasHook(hook specs.Hook) bool {
	return slices.ContainsFunc(c.Hooks[hook.HookName], func(known oci.Hook) bool {
		return known.Path == hook.Path && slices.Equal(known.Args, hook.Args)
	})
}

func (p *planner) hasHookFor(kind string) bool {
	return slices.ContainsFunc(p.calls, func(call hookcall.Call) bool { return call.Rules.Kind == kind })
}
