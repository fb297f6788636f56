package ociconfig

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"tags.cncf.io/container-device-interface/specs-go"

	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/internal/config"
	"github.com/davit-project/davit/internal/driver/resolve"
	"github.com/davit-project/davit/internal/request"
	"github.com/davit-project/davit/internal/spec/envlist"
	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/spec/specdir"
)

// Options say where the host's settings are.
type Options struct {
	// ConfigFile is empty for the default.
	ConfigFile string
	// SpecDirs are in rising priority. None means the usual two.
	SpecDirs specdir.Catalog
	// EditsConfig says that the runtime has yet to read the config, so variables and hooks can be added.
	EditsConfig bool
}

// Edits are what a container lacks of what it asks for.
type Edits struct {
	Env    []string
	Nodes  []Node
	Mounts []specs.Mount
	Hooks  []specs.Hook
	GIDs   []uint32
	// Devices are the qualified names that were asked for, and LogFile is where to say so.
	Devices []string
	LogFile string
	// addsVariables is set when the container lacks a device that consists of variables alone.
	addsVariables bool
}

// AddsDevices reports whether the container lacks any of what it asks for.
func (e *Edits) AddsDevices() bool {
	return len(e.Nodes)+len(e.Mounts)+len(e.Hooks) > 0 || e.addsVariables
}

type planner struct {
	*Container
	edits   Edits
	taken   map[string]bool
	calls   []hookcall.Call
	options Options
	// undo gives back what was made for the container.
	undo []func()
}

// Plan reads the container's requests. One that has none gets no edits and no error,
// whatever state the config and the specs are in.
func Plan(c *Container, o Options) (edits *Edits, err error) {
	if len(o.SpecDirs) == 0 {
		o.SpecDirs = specdir.Default()
	}
	p := &planner{Container: c, taken: c.paths(), calls: c.calls(), options: o}
	defer func() {
		for _, undo := range p.undo {
			if err != nil {
				undo()
			}
		}
	}()
	settings, configErr := config.Load(o.ConfigFile)
	var declared map[string]string
	if configErr == nil {
		declared = settings.RequestVariables()
	} else {
		declared = requestVariables(o.SpecDirs)
	}
	requests, err := request.Read(request.Container{Env: c.Process.Env, Annotations: c.Annotations, HasDevices: len(p.calls) > 0}, declared)
	if err != nil {
		return nil, err
	}
	if c.hasLease() {
		requests = nil // they name the device that the partition is of
	}
	if err := p.checkTemplate(requests); err != nil {
		return nil, err
	}
	permit := func(q request.Request) error {
		if configErr != nil {
			return fmt.Errorf("%s asks for devices, but the config is broken: %w", q.Source, configErr)
		}
		return p.checkAllowed(q, settings.Requests)
	}
	for _, q := range requests {
		if err := p.partition(&q, permit); err != nil {
			return nil, err
		}
		if err := p.add(q); err != nil {
			return nil, fmt.Errorf("%s: %w", q.Source, err)
		}
		// What the engine has already granted is no longer a request.
		if !p.edits.AddsDevices() {
			continue
		}
		if err := permit(q); err != nil {
			return nil, err
		}
		p.edits.LogFile = settings.Requests.LogFile
	}
	if !p.edits.AddsDevices() {
		p.edits = Edits{}
	}
	if err := p.addLimits(); err != nil {
		return nil, err
	}
	p.edits.Env = append(p.edits.Env, envlist.Merge(slices.Concat(c.Process.Env, p.edits.Env))...)
	return &p.edits, nil
}

func (p *planner) checkAllowed(q request.Request, policy config.Requests) error {
	switch inKubernetes := p.inKubernetes(); {
	case (inKubernetes || p.mayBeInKubernetes()) && !policy.Allowed(true):
		return fmt.Errorf("%s asks for devices past the scheduler; claim them in the pod's resources, set it to void, or set allow_in_kubernetes under [requests] in Davit's config", q.Source)
	case !policy.Allowed(inKubernetes):
		return fmt.Errorf("%s asks for devices, which this host refuses; use --device, set it to void, or set allow under [requests] in Davit's config", q.Source)
	default:
		return nil
	}
}

// requestVariables are those that the specs know of, for when the config cannot say.
func requestVariables(catalog specdir.Catalog) map[string]string {
	variables := map[string]string{}
	for _, file := range catalog.Files() {
		// The spec of a Kubernetes claim has a kind's hook too, under a kind of its own.
		if r := rulesOf(file.Spec); r.RequestEnv != "" && r.Kind == file.Spec.Kind {
			variables[r.RequestEnv] = r.Kind
		}
	}
	return variables
}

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

func (p *planner) add(q request.Request) error {
	all, err := p.options.SpecDirs.Specs(q.Kind, q.Names...)
	switch {
	case err != nil || len(all) == 0 && q.Lenient:
		return err
	case len(all) == 0:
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
		if err := p.addSpec(q, file.Spec, chosen[file.Path]); err != nil {
			return err
		}
		delete(chosen, file.Path) // a directory may be named twice
	}
	return nil
}

func (p *planner) addSpec(q request.Request, spec *specs.Spec, chosen []*specs.Device) error {
	r := rulesOf(spec)
	if err := checkRequirements(q, r, chosen); err != nil {
		return err
	}
	shared := spec.ContainerEdits
	if q.NoDriver {
		shared.Mounts, shared.Hooks = nil, nil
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
	p.edits.addsVariables = p.edits.addsVariables || slices.ContainsFunc(chosen, p.lacksVariablesOf)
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
		if maps.Copy(facts, set.Values); version != "" {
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
		return errors.New("its spec has network or cache settings, which only an engine's own CDI support applies; use --device")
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
		if node.FIFO && !p.options.EditsConfig {
			return fmt.Errorf("%s is a FIFO: %w", node.Path, errCannotEdit)
		}
		p.edits.Nodes, p.taken[entry.Path] = append(p.edits.Nodes, node), true
	}
	for _, mount := range edits.Mounts {
		if !p.taken[mount.ContainerPath] {
			p.edits.Mounts, p.taken[mount.ContainerPath] = append(p.edits.Mounts, *mount), true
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
		for _, known := range p.Hooks[hook.HookName] {
			if known.Path == hook.Path && slices.Equal(known.Args, hook.Args) {
				return nil
			}
		}
		p.edits.Hooks = append(p.edits.Hooks, hook)
		return nil
	}
	call, err := hookcall.Parse(hook.Args)
	if err != nil || slices.ContainsFunc(p.calls, func(known hookcall.Call) bool { return known.Rules.Kind == call.Rules.Kind }) {
		return err
	}
	hook.Args = hookcall.WithGroups(hook.Args, q.Groups)
	p.edits.Hooks, p.calls = append(p.edits.Hooks, hook), append(p.calls, call)
	return nil
}
