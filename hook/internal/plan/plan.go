// Package plan turns a container's requests into edits of its config, from the same specs that CDI engines read.
// It also works out the limits that hold for the container.
package plan

import (
	"cmp"
	"fmt"
	"slices"

	"tags.cncf.io/container-device-interface/specs-go"

	"github.com/davit-project/davit/hook/internal/oci"
	"github.com/davit-project/davit/internal/request"
	"github.com/davit-project/davit/internal/spec/envlist"
	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/spec/specdir"
	"github.com/davit-project/davit/internal/sys/programs"
	"github.com/davit-project/davit/internal/text/devicename"
)

// Options say where the host's settings are.
type Options struct {
	// ConfigFile is empty for the default.
	ConfigFile string
	// SpecDirs are in rising priority. None means the usual two.
	SpecDirs specdir.Catalog
	// EditsConfig says that the runtime has yet to read the config, so variables and hooks can be added.
	EditsConfig bool
	// Engine is the process that goes on to create the container. Zero means this one.
	Engine int
	// ContainerID is empty where the engine does not tell it.
	ContainerID string
}

// Plan is what a container's requests add to it.
type Plan struct {
	oci.Edits
	// Devices are the qualified names that were served, and LogFile is where to say so.
	Devices []string
	LogFile string
	// ServesRequests is false for a container that has all that it asks for.
	ServesRequests bool
}

// planner works out the Plan of one container.
type planner struct {
	*oci.Container
	asking  request.Container
	options Options
	policy  policy
	plan    Plan
	// has is what the container has, with what the plan adds.
	has contents
	// specs keeps those of each kind once they are read.
	specs   map[devicename.Kind]specdir.Specs
	decoded map[*specs.Hook]hookcall.Call
	// askedForAll are the kinds of which a request has named `all`.
	askedForAll []devicename.Kind
	// usesAnyGPU says that a request has named davit.dev/gpu.
	usesAnyGPU bool
	// enter has what the container's markers will not tell its hooks.
	enter hookcall.Enter
	// hookPath is where the specs that were used have davit-hook, if any does.
	hookPath string
	// undo gives back what was reserved for the container.
	undo []func()
}

func newPlanner(c *oci.Container, o Options) *planner {
	if len(o.SpecDirs) == 0 {
		o.SpecDirs = specdir.Default()
	}
	return &planner{
		Container: c, asking: c.Asking(), options: o, has: contentsOf(c), specs: map[devicename.Kind]specdir.Specs{},
		decoded: map[*specs.Hook]hookcall.Call{},
	}
}

// Make reads the container's requests. One that has none gets no edits and no error,
// whatever state the config and the specs are in.
func Make(c *oci.Container, o Options) (*Plan, error) {
	p := newPlanner(c, o)
	p.usePolicy(o)
	for _, step := range []func() error{p.addRequests, p.addFurtherNodes, p.checkNeeds, p.addLimits} {
		if err := step(); err != nil {
			for _, undo := range p.undo {
				undo()
			}
			return nil, err
		}
	}
	p.addLists()
	p.addEnterHook()
	// The runtime copies a hook's arguments several times, so they name no more devices than the container has.
	for _, driver := range p.plan.Drivers {
		driver.Offers = hookcall.Marked(driver.Offers, p.plan.Env)
	}
	return &p.plan, nil
}

func (p *planner) usePolicy(o Options) {
	p.policy = p.loadPolicy()
	if len(o.SpecDirs) == 0 && len(p.policy.SpecDirs) > 0 {
		p.options.SpecDirs = p.policy.SpecDirs
	}
	if p.policy.MountsAllowed() {
		p.asking.Mounted = p.NullMounts(request.MountsDir)
	}
}

func (p *planner) addRequests() error {
	// An earlier mode has made a partition, and the requests still name the whole device.
	if slices.ContainsFunc(p.Calls, func(call oci.Call) bool { return call.Release != "" }) {
		return nil
	}
	host := p.host()
	requests, err := request.Choose(p.asking, host)
	if hasChanged, releaseErr := p.releaseLeftovers(); releaseErr != nil {
		return releaseErr
	} else if hasChanged {
		clear(p.specs)
		requests, err = request.Choose(p.asking, host)
	}
	if err != nil {
		return err
	}
	if err := p.checkTemplate(requests); err != nil {
		return err
	}
	for _, q := range requests {
		if err := p.serve(q, requests); err != nil {
			return err
		}
	}
	return nil
}

// serve reserves what a request needs, and adds its devices to the plan.
func (p *planner) serve(q request.Request, all []request.Request) (err error) {
	if q.Names, err = p.reserve(q, all); err != nil {
		return err
	}
	parts, err := p.partsOf(q)
	for _, part := range parts {
		if err == nil {
			err = p.addPart(q, part)
		}
	}
	if err != nil {
		return fmt.Errorf("%s: %w", q.Source, err)
	}
	p.plan.ServesRequests = true
	p.plan.LogFile = p.policy.LogFile
	p.plan.ServesGPUsFlag = p.plan.ServesGPUsFlag || q.IsGPUsFlag() && !q.AddsFurtherNodes
	return nil
}

// addEnterHook has the container entered into the record where no hook of its specs would do all of that.
func (p *planner) addEnterHook() {
	if p.enter.Token == "" && len(p.enter.Devices) == 0 {
		return
	}
	path, _ := programs.Sibling(hookcall.Program)
	path = cmp.Or(p.hookPath, path)
	// Only shared devices of a spec without Davit's hook come here without a path, and they work without the record.
	if p.hookPath != "" || programs.IsExecutable(path) {
		p.plan.Hooks = append(p.plan.Hooks, *hookcall.Hook(path, p.enter.Args()))
	}
}

// markServed empties both places that have a setting.
func (p *planner) markServed(setting request.Setting) {
	p.plan.Env = append(p.plan.Env, setting.Variable+"=")
	if setting.Value != "" && !setting.ByVariable {
		p.plan.ServedAnnotations = append(p.plan.ServedAnnotations, setting.Annotation)
	}
}

// variable returns a value as the container will have it.
func (p *planner) variable(name string) string {
	value, isEdited := envlist.Lookup(p.plan.Env, name)
	if !isEdited {
		value, _ = envlist.Lookup(p.Process.Env, name)
	}
	return value
}
