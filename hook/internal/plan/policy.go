package plan

import (
	"cmp"
	"fmt"
	"slices"

	"tags.cncf.io/container-device-interface/specs-go"

	"github.com/davit-project/davit/hook/internal/oci"
	"github.com/davit-project/davit/internal/config"
	"github.com/davit-project/davit/internal/request"
	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/text/devicename"
)

// policy is what the config lets a container ask for.
type policy struct {
	config.Requests
	// variables maps each request_env to its kind.
	variables map[string]devicename.Kind
	// broken is the mistake in a config that cannot be read. No request is served then.
	broken error
	// ignoresVariables is set for a container that is not privileged, on a host that serves only those that are.
	ignoresVariables bool
}

// forContainer settles the exception for privileged containers.
func (p policy) forContainer(c *oci.Container) policy {
	if p.IsForPrivileged() && c.IsAdmin() {
		p.AllowVariables = new(true)
		p.AllowInKubernetes = cmp.Or(p.AllowInKubernetes, new(true))
	}
	p.ignoresVariables = p.IsForPrivileged()
	return p
}

func (p *planner) loadPolicy() policy {
	settings, err := config.Load(p.options.ConfigFile)
	variables := map[string]devicename.Kind{}
	if err == nil {
		for variable, kind := range settings.RequestVariables() {
			variables[variable] = devicename.KindOf(kind)
		}
		return policy{Requests: settings.Requests, variables: variables, broken: settings.Requests.Blocked}.forContainer(p.Container)
	}
	// The specs still tell which variables are requests.
	for _, file := range p.options.SpecDirs.Files() {
		// The spec of a Kubernetes claim has a kind's hook too, under a kind of its own.
		if driver := p.driverOf(file); driver != nil && driver.Rules.RequestEnv != "" && driver.Kind().Is(file.Spec.Kind) {
			variables[driver.Rules.RequestEnv] = driver.Kind()
		}
	}
	return policy{variables: variables, broken: err}
}

// permitSource fails for a way to ask that the host does not serve.
func (p *planner) permitSource(source string, isVariable bool) error {
	switch {
	case p.policy.broken != nil:
		return fmt.Errorf("%s cannot be served, because the config is broken: %w", source, p.policy.broken)
	case p.policy.VariablesAllowed():
		return nil
	case isVariable:
		return fmt.Errorf("%s is refused, because %s", source, request.NoVariables)
	case p.ImageMayAnnotate():
		return fmt.Errorf("%s is refused, because this podman lets an image set it, and allow_variables is off "+
			"in Davit's config; use --device, or podman 4.5 or later", source)
	default:
		return nil
	}
}

func (p *planner) permit(q request.Request) error {
	if err := p.permitSource(q.Source, q.Origin != request.Operator); err != nil {
		return err
	}
	switch {
	case q.Source == request.MountsDir && p.InKubernetes():
		return nil // only the device plugin, or a pod that may mount the host's files, can make one
	case p.MayBeInKubernetes() && !p.policy.Allowed(true):
		return fmt.Errorf("%s asks for devices past the scheduler; claim them in the pod's resources, "+
			"set it to void, or set allow_in_kubernetes under [requests] in Davit's config", q.Source)
	case !p.policy.Allowed(p.InKubernetes()):
		return fmt.Errorf("%s asks for devices, which this host refuses; "+
			"use --device, set it to void, or set allow under [requests] in Davit's config", q.Source)
	default:
		return nil
	}
}

func (p *planner) permitTemplate(template request.Setting) error {
	if err := p.permitSource(template.Source(), template.ByVariable); err != nil {
		return err
	}
	if !p.policy.TemplatesAllowed() {
		return fmt.Errorf("%s asks for a new partition, which this host refuses; ask for one that exists, "+
			"or set allow_templates under [requests] in Davit's config", template.Source())
	}
	return nil
}

// permitDevice keeps the devices that reach beyond the container for one that is privileged.
func (p *planner) permitDevice(q request.Request, device *specs.Device) error {
	switch {
	case p.IsAdmin():
		return nil
	case request.IsManagement(q.Kind, device.Name):
		return fmt.Errorf("the container asks for %s=%s, which manages the device for everyone; "+
			"add --cap-add SYS_ADMIN, give it with --device, or unset the variable that asks for it", q.Kind, device.Name)
	// An image could otherwise get past the holder of an exclusive device.
	case q.Origin != request.Operator && slices.Contains(device.ContainerEdits.Env, hookcall.MonitorMark):
		return fmt.Errorf("the container asks for %s=%s, which includes devices that others hold; "+
			"add --cap-add SYS_ADMIN, or ask with --device, --gpus or an annotation", q.Kind, hookcall.Monitor)
	default:
		return nil
	}
}

// host is what the choice of requests may know.
func (p *planner) host() request.Host {
	settings := p.policy.Requests
	return request.Host{
		Variables: p.policy.variables, Strict: !settings.VariablesAllowed(), IgnoresVariables: p.policy.ignoresVariables,
		InScheduledPod: p.MayBeInKubernetes() && !settings.Allowed(true),
		Toolkit: request.Toolkit{
			SkipsRequirements: settings.SkipsRequirements, IgnoresChannels: settings.IgnoresChannels,
			AnnotationPrefixes: settings.AnnotationPrefixes, SwarmVariables: settings.SwarmVariables, DefaultKind: settings.DefaultKind,
		},
		NamesOf: p.namesOf, KindOf: p.options.SpecDirs.KindOf, AnyGPU: p.anyGPU, LookUp: p.lookUp, Permit: p.permit,
	}
}
