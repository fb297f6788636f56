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
	q := r.readDialect(d)
	if q.isVoid {
		q = Request{Kind: d.kind, Names: []string{All}, lostItsValue: true}
	}
	q.Source = gpusFlag
	q.Origin = Operator
	q.IsDefault = false
	if r.host.Strict && !q.lostItsValue {
		for _, s := range r.switchedOn(d) {
			r.failf("%s asks for further nodes, but %s", s.variable, NoVariables)
		}
		if r.variable(d.channelsVariable) != "" {
			r.failf("%s asks for further nodes, but %s", d.channelsVariable, NoVariables)
		}
	}
	r.all = append(r.all, q)
}

// readSwarm reads the resources that Docker Swarm has given a task. They count as the operator's
// because only UUIDs are taken, which an image cannot know. Anything else may be no device at all.
func (r *reader) readSwarm() {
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
