package ociconfig

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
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
	// SpecDirs are in falling priority. None means the usual two.
	SpecDirs []string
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
}

// Node is a device node, with the numbers that it has now.
type Node struct {
	Path, HostPath string
	Block          bool
	Major, Minor   uint32
	Mode           uint32
	// Access is some of "rwm".
	Access string
}

// Type is the letter that runtimes and cgroups use.
func (n Node) Type() string {
	if n.Block {
		return "b"
	}
	return "c"
}

func (e *Edits) addsDevices() bool { return len(e.Nodes)+len(e.Mounts)+len(e.Hooks) > 0 }

type planner struct {
	*Container
	catalog catalog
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
	p := &planner{Container: c, catalog: catalog{dirs: o.SpecDirs}, taken: c.paths(), calls: c.calls(), options: o}
	defer func() {
		for _, undo := range p.undo {
			if err != nil {
				undo()
			}
		}
	}()
	if len(o.SpecDirs) == 0 {
		p.catalog.dirs = []string{specdir.Dynamic, specdir.Static}
	}
	settings, configErr := config.Load(o.ConfigFile)
	var declared map[string]string
	if configErr == nil {
		declared = settings.RequestVariables()
	} else {
		declared = p.catalog.requestVariables()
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
		if !p.edits.addsDevices() {
			continue
		}
		if err := permit(q); err != nil {
			return nil, err
		}
		p.edits.LogFile = settings.Requests.LogFile
	}
	if !p.edits.addsDevices() {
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

func (p *planner) add(q request.Request) error {
	all, err := p.catalog.specsOf(q.Kind)
	switch {
	case err != nil || len(all) == 0 && q.Lenient:
		return err
	case len(all) == 0:
		return p.catalog.unknownKind(q.Kind)
	}
	chosen, err := choose(q, all)
	if err != nil {
		return err
	}
	for i, spec := range all {
		if len(chosen[i]) == 0 && (i > 0 || len(q.Names) > 0) {
			continue
		}
		if err := p.addSpec(q, spec, chosen[i]); err != nil {
			return err
		}
	}
	return nil
}

// choose returns the devices asked for, for each of the specs.
func choose(q request.Request, all []*specs.Spec) ([][]specs.Device, error) {
	type place struct{ spec, device int }
	byName := map[string]place{}
	for i, spec := range slices.Backward(all) {
		for j, device := range spec.Devices {
			byName[strings.ToLower(device.Name)] = place{i, j}
		}
	}
	chosen, seen := make([][]specs.Device, len(all)), map[place]bool{}
	for i, name := range slices.Concat(q.Names, q.Optional) {
		at, known := byName[strings.ToLower(name)]
		if !known && i < len(q.Names) {
			return nil, unknownDevice(all[0].Kind, name, all)
		}
		if known && !seen[at] {
			chosen[at.spec], seen[at] = append(chosen[at.spec], all[at.spec].Devices[at.device]), true
		}
	}
	return chosen, nil
}

func (p *planner) addSpec(q request.Request, spec *specs.Spec, chosen []specs.Device) error {
	call, _ := ownCall(spec)
	if err := checkRequirements(q, call.Rules, chosen); err != nil {
		return err
	}
	shared := spec.ContainerEdits
	if q.NoDriver {
		shared.Mounts, shared.Hooks = nil, nil
	}
	if err := p.addEdits(q, call.Rules, shared); err != nil {
		return err
	}
	for _, device := range chosen {
		p.edits.Devices = append(p.edits.Devices, spec.Kind+"="+device.Name)
		if err := p.addEdits(q, call.Rules, device.ContainerEdits); err != nil {
			return err
		}
	}
	return nil
}

func checkRequirements(q request.Request, r rules.Rules, chosen []specs.Device) error {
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
			if node != nil {
				nodes[node.Path] = true
			}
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

var errDamagedSpec = errors.New("its spec has an empty entry; run `davit generate`")

// addEdits leaves out whatever the container has at the same place already.
func (p *planner) addEdits(q request.Request, r rules.Rules, edits specs.ContainerEdits) error {
	if slices.Contains(edits.DeviceNodes, nil) || slices.Contains(edits.Mounts, nil) || slices.Contains(edits.Hooks, nil) {
		return errDamagedSpec
	}
	if len(edits.NetDevices) > 0 || edits.IntelRdt != nil {
		return errors.New("its spec has network or cache settings, which only an engine's own CDI support applies; use --device")
	}
	p.edits.Env = append(p.edits.Env, edits.Env...)
	p.edits.GIDs = append(p.edits.GIDs, edits.AdditionalGIDs...)
	for _, entry := range edits.DeviceNodes {
		if p.taken[entry.Path] || !resolve.Wanted(r, q.Groups, entry.Path) {
			continue
		}
		node, err := lookUp(entry)
		if err != nil {
			return err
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

func lookUp(entry *specs.DeviceNode) (Node, error) {
	node := Node{Path: entry.Path, HostPath: cmp.Or(entry.HostPath, entry.Path), Access: cmp.Or(entry.Permissions, "rwm")}
	var stat unix.Stat_t
	err := unix.Stat(node.HostPath, &stat)
	if format := stat.Mode & unix.S_IFMT; err == nil && format != unix.S_IFCHR && format != unix.S_IFBLK {
		err = errors.New("not a device node")
	}
	if err != nil {
		return node, fmt.Errorf("the spec names %s (%w); run `davit generate`", node.HostPath, err)
	}
	node.Block, node.Major, node.Minor, node.Mode = stat.Mode&unix.S_IFMT == unix.S_IFBLK, unix.Major(stat.Rdev), unix.Minor(stat.Rdev), stat.Mode&0o777
	if entry.FileMode != nil {
		node.Mode = uint32(entry.FileMode.Perm())
	}
	return node, nil
}
