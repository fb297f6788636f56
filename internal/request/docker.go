package request

import (
	"strings"

	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/text/devicename"
)

const (
	gpusFlag    = "--gpus"
	swarmPrefix = "DOCKER_RESOURCE_"
)

// NoVariables ends the refusal of a variable under the strict setting.
const NoVariables = `this host serves no variables; set it to "", and ask with --device, --gpus or an annotation, ` +
	"or set allow_variables under [requests] in Davit's config"

// IsGPUsFlag reports whether Docker's --gpus made the request.
func (q Request) IsGPUsFlag() bool { return q.Source == gpusFlag }

// readGPUsFlag reads what Docker has appended to the container's variables.
func (r *reader) readGPUsFlag() {
	if !r.GPUsFlag {
		return
	}
	d := dialectOf(hookcall.NVIDIAKind)
	entries := r.list(d.variable)
	switch {
	case r.host.IgnoresVariables && !isKeyword("void", entries...):
		r.failf("%s sets a variable, which this host serves for privileged containers only; "+
			"use --device %s=0, or see allow_privileged_variables under [requests] in Davit's config", gpusFlag, d.kind)
		return
	case len(entries) == 0 || isKeyword("void", entries...):
		r.all = append(r.all, Request{Kind: d.kind, Source: gpusFlag, Origin: Operator, Names: []string{All}, lostItsValue: true})
		return
	case r.host.Strict:
		for _, s := range r.switchedOn(d) {
			r.failf("%s asks for further nodes, but %s", s.variable, NoVariables)
		}
		if r.variable(d.channelsVariable) != "" {
			r.failf("%s asks for further nodes, but %s", d.channelsVariable, NoVariables)
		}
	}
	r.readDialect(d, gpusFlag, r.onThisHost(entries), Operator)
}

// onThisHost lets --gpus count the GPUs of a host that has none of NVIDIA's. A Docker that finds NVIDIA's hook asks no other vendor.
func (r *reader) onThisHost(entries []string) []string {
	if !r.host.LookUp(Request{Kind: hookcall.NVIDIAKind, IsDefault: true}, nil).LacksKind {
		return entries
	}
	var members []string
	for _, entry := range entries {
		named, err := r.host.AnyGPU(entry)
		if err != nil {
			return entries
		}
		members = r.bounded(gpusFlag, append(members, named...))
	}
	return members
}

// readSwarm reads the resources that Docker Swarm has given a task. They count as the operator's
// because only UUIDs are taken, which an image cannot know. Anything else may be no device at all.
func (r *reader) readSwarm() {
	if r.host.IgnoresVariables {
		return
	}
	var variables []string
	for _, pair := range r.Env {
		if name, _, _ := strings.Cut(pair, "="); strings.HasPrefix(name, swarmPrefix) {
			variables = append(variables, name)
		}
	}
	if len(variables) > maxKinds {
		r.failf("over %d variables start with %s, which is the limit", maxKinds, swarmPrefix)
		return
	}
	for _, variable := range variables {
		uuids := lists.Filter(r.list(variable), func(entry string) bool { return devicename.Parse(entry).IsUUID() })
		if len(uuids) == 0 {
			continue
		}
		kind, err := r.host.KindOf(uuids[0])
		if err != nil {
			r.failf("%s: %w", variable, err)
			return
		}
		q := r.request(kind, variable, Operator)
		q.Names = r.bounded(variable, append(q.Names, uuids...))
	}
}
