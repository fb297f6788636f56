// Package request reads which devices a container asks for, and decides which of its requests count.
//
// Only whoever starts a container, the operator, can set an annotation or Docker's --gpus. A variable may
// be the operator's or the image's, and nothing tells which. So a variable never adds to an operator's choice.
package request

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/spec/specdir"
)

const (
	// Variable asks for devices of any kind, by their CDI names.
	Variable         = "DAVIT_DEVICES"
	annotationPrefix = "cdi.k8s.io/"
	// All is the name of every device of a kind.
	All = "all"
)

// Container is what a request is read from.
type Container struct {
	Env         []string
	Annotations map[string]string
	// GPUsFlag says that Docker's --gpus has set NVIDIA's variable.
	GPUsFlag bool
	// Granted are the kinds of which the engine has already given it devices.
	Granted []string
}

// Host is what the config and the specs add to the reading.
type Host struct {
	// Variables maps each request_env to its kind.
	Variables map[string]string
	// Strict says that no variable is served.
	Strict bool
	// KindOf finds the kind of the device with a UUID.
	KindOf func(uuid string) (string, error)
	// AnyGPU returns the qualified names that a name of davit.dev/gpu stands for.
	AnyGPU func(name string) ([]string, error)
}

// Origin says how a request was made.
type Origin int

const (
	// Operator is an annotation, --gpus or Swarm.
	Operator Origin = iota
	// DavitVariable is Variable. Where it would add to the operator's choice of a kind, it is refused.
	DavitVariable
	// KindVariable is a vendor's variable or a request_env. Images set those by default, so they give way.
	KindVariable
)

// Request is what a container asks of one kind.
type Request struct {
	Kind string
	// Source is the variable, annotation or flag, for messages.
	Source string
	Origin Origin
	// Names are as typed. None at all asks for the driver alone.
	Names []string
	// Optional names are given if the host has them.
	Optional []string
	// Lenient is set for what may be just an image's default: many ask for all GPUs, also of a host that has none.
	Lenient bool
	// Overwritten is set where a CDI device of the kind may have replaced the names that --gpus gave.
	Overwritten bool
	// Groups limits the driver to these purposes. Nil means all of it.
	Groups       []string
	NoDriver     bool
	Requirements []Requirement
	// AllManifests asks for all that the host lists, where it lists its driver in files.
	AllManifests bool
}

// reader collects a container's requests, and keeps the first error.
type reader struct {
	Container
	host Host
	all  []Request
	err  error
}

// Read returns the container's requests, the operator's first.
func Read(c Container, h Host) ([]Request, error) {
	r := &reader{Container: c, host: h}
	for _, key := range slices.Sorted(maps.Keys(c.Annotations)) {
		if strings.HasPrefix(key, annotationPrefix) {
			r.readQualified(key, c.Annotations[key], Operator)
		}
	}
	// These ways, and a --device of davit.dev/gpu, are meant to name all that a container gets,
	// whatever its image asks for by default.
	namesAll := len(r.all) > 0 || r.variable(Variable) != "" || r.variable(specdir.GPUCountVariable) != ""
	r.readGPUsFlag()
	r.readSwarm()
	chosen := slices.Concat(c.Granted, lists.Map(r.all, func(q Request) string { return q.Kind }))
	r.readQualified(Variable, r.variable(Variable), DavitVariable)
	if isKeyword(r.variable(Variable), "none", "void") {
		return r.all, r.err
	}
	for _, d := range dialectsWith(h.Variables) {
		isOwn := func(kind string) bool { return strings.EqualFold(kind, d.kind) }
		if slices.ContainsFunc(chosen, isOwn) || r.variable(d.variable) == "" {
			continue
		}
		chosen = append(chosen, d.kind)
		if isDefault := r.isDefault(d); !isDefault || !namesAll && !h.Strict {
			r.readKindVariable(d)
		}
	}
	return r.all, r.err
}

func (r *reader) failf(format string, args ...any) {
	if r.err == nil {
		r.err = fmt.Errorf(format, args...)
	}
}

// request returns the one of a kind and origin, and starts it if there is none.
func (r *reader) request(kind, source string, origin Origin) *Request {
	at := slices.IndexFunc(r.all, func(q Request) bool {
		return strings.EqualFold(q.Kind, kind) && q.Origin == origin && !q.IsGPUsFlag()
	})
	if at < 0 {
		at = len(r.all)
		r.all = append(r.all, Request{Kind: kind, Source: source, Origin: origin})
	}
	return &r.all[at]
}

// readQualified reads a list of names like vendor.com/gpu=0.
func (r *reader) readQualified(source, value string, origin Origin) {
	for _, entry := range r.inOwnKinds(source, r.entries(source, value)) {
		if isKeyword(entry, "none", "void") {
			continue
		}
		kind, name, _ := strings.Cut(entry, "=")
		vendor, class, _ := strings.Cut(kind, "/")
		if vendor == "" || class == "" || name == "" || strings.Contains(class, "/") {
			r.failf("%s: %.80q is not a device; write it like vendor.com/gpu=0", source, entry)
			return
		}
		q := r.request(kind, source, origin)
		q.Names = r.bounded(source, append(q.Names, name))
		if len(r.all) > maxKinds {
			r.failf("%s names over %d kinds, which is the limit", source, maxKinds)
			return
		}
	}
}

// inOwnKinds replaces the names of davit.dev/gpu, so that every rule about a kind holds for its GPUs under either name.
func (r *reader) inOwnKinds(source string, entries []string) []string {
	var replaced []string
	for _, entry := range entries {
		kind, name, _ := strings.Cut(entry, "=")
		if !specdir.IsAnyGPU(kind) || name == "" {
			replaced = append(replaced, entry)
			continue
		}
		members, err := r.host.AnyGPU(name)
		replaced = append(replaced, members...)
		if err != nil {
			r.failf("%s: %w", source, err)
		}
		if err != nil || len(replaced) > maxEntries {
			break
		}
	}
	return r.bounded(source, replaced)
}

// readKindVariable refuses to choose between it and Variable, because either may be the image's.
func (r *reader) readKindVariable(d dialect) {
	q, asks := r.readDialect(d)
	if !asks {
		return
	}
	rival, hasRival := lists.Find(r.all, func(other Request) bool { return strings.EqualFold(other.Kind, q.Kind) })
	switch {
	case !hasRival:
		r.all = append(r.all, q)
	case !slices.EqualFunc(rival.Names, q.Names, strings.EqualFold):
		r.failf("%s and %s name different devices of %s, and the image may have set either; set one of them to \"\"",
			rival.Source, q.Source, q.Kind)
	}
}
