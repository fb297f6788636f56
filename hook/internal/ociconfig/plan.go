package ociconfig

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"tags.cncf.io/container-device-interface/specs-go"

	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/request"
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
	// Creator is the process that goes on to create the container. Zero means this one.
	Creator int
}

// Edits are what a container lacks of what it asks for.
type Edits struct {
	Env    []string
	Nodes  []Node
	Mounts []specs.Mount
	Hooks  []specs.Hook
	GIDs   []uint32
	// Lists are those of Env that name all of the container's devices.
	Lists []string
	// Devices are the qualified names that were asked for, and LogFile is where to say so.
	Devices []string
	LogFile string
	// variableDevices counts the lacking devices that consist of variables alone.
	variableDevices int
	// servedAnnotations are emptied, and the hook of a served --gpus is removed, so that no later mode takes them up.
	servedAnnotations []string
	servesGPUsFlag    bool
}

// AddsDevices reports whether the container lacks any of what it asks for.
func (e *Edits) AddsDevices() bool { return e.additions() > 0 }

func (e *Edits) additions() int {
	return len(e.Nodes) + len(e.Mounts) + len(e.Hooks) + e.variableDevices
}

// markServed empties both places that ask for a share.
func (e *Edits) markServed(share request.Share) {
	e.Env = append(e.Env, share.Variable+"=")
	if share.Value != "" && !share.ByVariable {
		e.servedAnnotations = append(e.servedAnnotations, share.Annotation)
	}
}

// planner works out the Edits of one container.
type planner struct {
	*Container
	asking request.Container
	policy policy
	edits  Edits
	// taken are the paths that have a node or a mount, and calls the runs of the hook, with those in edits.
	taken   map[string]bool
	calls   []hookcall.Call
	options Options
	// anyGPUSpecs are those of davit.dev/gpu, once a request has named it.
	anyGPUSpecs specdir.Specs
	// token is that of the container's reservations, once it has one.
	token string
	// undo gives back what was made for the container.
	undo []func()
}

// Plan reads the container's requests. One that has none gets no edits and no error,
// whatever state the config and the specs are in.
func Plan(c *Container, o Options) (*Edits, error) {
	if len(o.SpecDirs) == 0 {
		o.SpecDirs = specdir.Default()
	}
	p := &planner{Container: c, asking: c.Asking(), policy: loadPolicy(o), taken: c.paths(), calls: c.calls(), options: o}
	p.asking.Granted = lists.Map(p.calls, func(call hookcall.Call) string { return call.Rules.Kind })
	for _, step := range []func() error{p.addRequests, p.addLimits} {
		if err := step(); err != nil {
			for _, undo := range p.undo {
				undo()
			}
			return nil, err
		}
	}
	p.addLists()
	return &p.edits, nil
}

func (p *planner) addRequests() error {
	host := request.Host{
		Variables: p.policy.variables, Strict: !p.policy.VariablesAllowed(),
		KindOf: p.options.SpecDirs.KindOf, AnyGPU: p.anyGPU,
	}
	requests, err := request.Read(p.asking, host)
	if err != nil {
		return err
	}
	if p.hasLease() {
		requests = nil // they name the device that the partition is of
	}
	// Whoever chose devices did not choose the image's default, so that need not be refused.
	if len(p.calls) > 0 || slices.ContainsFunc(requests, isOperators) {
		requests = lists.Filter(requests, func(q request.Request) bool { return !q.Lenient || p.permit(q) == nil })
	}
	if err := p.checkTemplate(requests); err != nil {
		return err
	}
	for _, q := range requests {
		isChosen := slices.ContainsFunc(requests, func(other request.Request) bool {
			return isOperators(other) && strings.EqualFold(other.Kind, q.Kind)
		})
		if err := p.addRequest(q, isChosen); err != nil {
			return err
		}
	}
	return nil
}

func isOperators(q request.Request) bool { return q.Origin == request.Operator }

// addRequest serves or refuses one request. isChosen says that the operator has asked for devices of its kind.
func (p *planner) addRequest(q request.Request, isChosen bool) error {
	before := p.edits
	// Nothing is reserved for a request that the host refuses.
	if slices.ContainsFunc(q.Names, request.IsFree) && len(p.reserved(q.Kind)) == 0 {
		if err := p.permit(q); err != nil {
			return err
		}
	}
	if err := p.chooseFree(&q); err != nil {
		return fmt.Errorf("%s: %w", q.Source, err)
	}
	if err := p.partition(&q); err != nil {
		return err
	}
	all, err := p.options.SpecDirs.Specs(q.Kind, q.Names...)
	if err != nil {
		return fmt.Errorf("%s: %w", q.Source, err)
	}
	isGranted := p.isGranted(q.Kind, all)
	if q.Origin == request.KindVariable && isGranted || q.Overwritten && !isGranted || q.Lenient && len(all) == 0 {
		return nil
	}
	// Such a request may only repeat devices. What those share is there, though an older spec may have had less of it.
	onlyRepeats := q.Overwritten || q.Origin == request.DavitVariable && (isChosen || isGranted)
	if err := p.add(q, all, !onlyRepeats); err != nil {
		return fmt.Errorf("%s: %w", q.Source, err)
	}
	switch {
	case p.edits.additions() == before.additions():
		p.edits = before // what the container has already is no longer a request
		return nil
	case q.Overwritten:
		return fmt.Errorf("%s is lost beside a --device of %s; name all its devices with one of the two", q.Source, q.Kind)
	case onlyRepeats:
		return fmt.Errorf(`%s would add to the devices of %s that were chosen for the container; `+
			`set it to "", and name them all in one way`, q.Source, q.Kind)
	}
	p.edits.LogFile = p.policy.LogFile
	p.edits.servesGPUsFlag = p.edits.servesGPUsFlag || q.IsGPUsFlag()
	return cmp.Or(p.permit(q), p.permitManagement(q, p.edits.Devices[len(before.Devices):]),
		p.permitMonitor(q, p.edits.Env[len(before.Env):]))
}
