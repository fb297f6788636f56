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

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/text/devicename"
)

const (
	// Variable asks for devices of any kind, by their CDI names.
	Variable         = "DAVIT_DEVICES"
	annotationPrefix = "cdi.k8s.io/"
	// TemplateParents is the annotation in which the wrapper names the devices that it has taken back from the engine.
	TemplateParents = annotationPrefix + "davit-template-parents"
	// All is the name of every device of a kind.
	All = "all"
)

// Container is what a request is read from.
type Container struct {
	Env         []string
	Annotations map[string]string
	// GPUsFlag says that Docker's --gpus has set NVIDIA's variable.
	GPUsFlag bool
	// Mounted are the names below MountsDir at which /dev/null is mounted, on a host that takes those for requests.
	Mounted []string
	// ByCLI says that Env stands for the flags of nvidia-container-cli, which are the operator's.
	ByCLI bool
	// IsDockers says that a device of NVIDIA's among Granted may have come from --gpus.
	IsDockers bool
	// Granted are the kinds for which it has Davit's hook already, from --device or from an earlier mode.
	Granted []devicename.Kind
}

// Origin says how a request was made. An earlier one overrides a later one.
type Origin int

const (
	// Operator is an annotation, a mount, --gpus or Swarm.
	Operator Origin = iota
	// DavitVariable is Variable.
	DavitVariable
	// KindVariable is a vendor's variable or a request_env.
	KindVariable
)

// Request is what a container asks of one kind.
type Request struct {
	Kind devicename.Kind
	// Source is the variable, annotation or flag, for messages.
	Source string
	Origin Origin
	// Names are as typed. None at all asks for the driver alone.
	Names []string
	// Optional names are given if the host has them.
	Optional     []string
	NoDriver     bool
	Requirements []Requirement
	// AllManifests asks for all that the host lists, where it lists its driver in files.
	AllManifests bool
	// IsDefault marks a KindVariable of `all` or `none`, as an image that is meant for any host has it.
	IsDefault bool

	// AddsFurtherNodes marks one for Optional names alone, beside devices that the engine gave.
	AddsFurtherNodes bool
	isAnnotation     bool
	// isVoid marks a KindVariable that asks for nothing.
	isVoid bool
	// lostItsValue marks a --gpus whose variable is gone. The spec of a --device overwrites it with `void`.
	lostItsValue bool
	// err is a mistake in a KindVariable. It matters only if nothing overrides the variable.
	err error
}

// reader collects a container's requests, and keeps the first error.
type reader struct {
	Container
	host Host
	all  []Request
	err  error
}

// read returns every request that the container states, in the order of precedence. It decides nothing.
func read(c Container, h Host) ([]Request, error) {
	r := &reader{Container: c, host: h}
	if c.ByCLI {
		r.readCLI()
		return r.all, r.err
	}
	r.readAnnotations()
	r.readMounts()
	r.readGPUsFlag()
	r.readSwarm()
	r.readQualified(Variable, r.variable(Variable), DavitVariable)
	for _, d := range dialectsWith(h.Variables) {
		if c.GPUsFlag && d.takesAnyKind {
			continue // the variable is the flag's
		}
		own := &reader{Container: c, host: h}
		if source, entries := own.entriesOf(d); len(entries) > 0 || own.err != nil {
			own.readDialect(d, source, entries, KindVariable)
			own.all[0].err = own.err
			r.all = append(r.all, own.all...)
		}
	}
	return r.all, r.err
}

func (r *reader) readAnnotations() {
	prefixes := r.host.AnnotationPrefixes
	if len(prefixes) == 0 {
		prefixes = []string{annotationPrefix}
	}
	for _, key := range slices.Sorted(maps.Keys(r.Annotations)) {
		if key == TemplateParents || slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) }) {
			r.readQualified(key, r.Annotations[key], Operator)
		}
	}
	for i := range r.all {
		r.all[i].isAnnotation = true
	}
}

func (r *reader) failf(format string, args ...any) {
	if r.err == nil {
		r.err = fmt.Errorf(format, args...)
	}
}

// request returns the one of a kind and origin, and starts it if there is none.
func (r *reader) request(kind devicename.Kind, source string, origin Origin) *Request {
	at := slices.IndexFunc(r.all, func(q Request) bool {
		return q.Kind == kind && q.Origin == origin && !q.IsGPUsFlag()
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
		kind, name, err := devicename.ParseQualified(withoutAlias(entry))
		if err != nil {
			r.failf("%s: %w", source, err)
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
		if devicename.KindOf(kind) != devices.AnyGPUKind || name == "" {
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
