package ociconfig

import (
	"fmt"
	"slices"

	"tags.cncf.io/container-device-interface/specs-go"

	"github.com/davit-project/davit/internal/config"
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

// planner works out the Edits of one container.
type planner struct {
	*Container
	edits Edits
	// taken are the paths that have a node or a mount, and calls the runs of the hook, with those in edits.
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
	asking := request.Container{Env: c.Process.Env, Annotations: c.Annotations, HasDevices: len(p.calls) > 0}
	requests, err := request.Read(asking, declared)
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
		return fmt.Errorf("%s asks for devices past the scheduler; claim them in the pod's resources, "+
			"set it to void, or set allow_in_kubernetes under [requests] in Davit's config", q.Source)
	case !policy.Allowed(inKubernetes):
		return fmt.Errorf("%s asks for devices, which this host refuses; "+
			"use --device, set it to void, or set allow under [requests] in Davit's config", q.Source)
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
