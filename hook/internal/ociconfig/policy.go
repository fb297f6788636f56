package ociconfig

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/davit-project/davit/internal/config"
	"github.com/davit-project/davit/internal/request"
	"github.com/davit-project/davit/internal/spec/hookcall"
)

// policy is what the config lets a container ask for.
type policy struct {
	config.Requests
	// variables maps each request_env to its kind.
	variables map[string]string
	// broken is the mistake in a config that cannot be read. No request is served then.
	broken error
}

func loadPolicy(o Options) policy {
	settings, err := config.Load(o.ConfigFile)
	if err == nil {
		return policy{Requests: settings.Requests, variables: settings.RequestVariables()}
	}
	// The specs still tell which variables are requests.
	variables := map[string]string{}
	for _, file := range o.SpecDirs.Files() {
		// The spec of a Kubernetes claim has a kind's hook too, under a kind of its own.
		if r := rulesOf(file.Spec); r.RequestEnv != "" && r.Kind == file.Spec.Kind {
			variables[r.RequestEnv] = r.Kind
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
	case p.imageMayAnnotate():
		return fmt.Errorf("%s is refused, because this podman lets an image set it, and allow_variables is off "+
			"in Davit's config; use --device, or podman 4.5 or later", source)
	default:
		return nil
	}
}

func (p *planner) permit(q request.Request) error {
	if err := p.permitSource(q.Source, !isOperators(q)); err != nil {
		return err
	}
	switch {
	case p.mayBeInKubernetes() && !p.policy.Allowed(true):
		return fmt.Errorf("%s asks for devices past the scheduler; claim them in the pod's resources, "+
			"set it to void, or set allow_in_kubernetes under [requests] in Davit's config", q.Source)
	case !p.policy.Allowed(p.inKubernetes()):
		return fmt.Errorf("%s asks for devices, which this host refuses; "+
			"use --device, set it to void, or set allow under [requests] in Davit's config", q.Source)
	default:
		return nil
	}
}

func (p *planner) permitTemplate(q request.Request, template request.Share) error {
	if err := cmp.Or(p.permit(q), p.permitSource(template.Source(), template.ByVariable)); err != nil {
		return err
	}
	if !p.policy.TemplatesAllowed() {
		return fmt.Errorf("%s asks for a new partition, which this host refuses; ask for one that exists, "+
			"or set allow_templates under [requests] in Davit's config", template.Source())
	}
	return nil
}

// isAdmin goes by the bounding set, which a container's user does not change, and its image cannot.
func (c *Container) isAdmin() bool {
	return slices.Contains(c.Process.Capabilities.Bounding, "CAP_SYS_ADMIN")
}

// permitMonitor keeps an image from getting past the holder of an exclusive device.
func (p *planner) permitMonitor(q request.Request, addedEnv []string) error {
	if slices.Contains(addedEnv, hookcall.MonitorMark) && !isOperators(q) && !p.isAdmin() {
		return fmt.Errorf("%s: the container asks for %s=%s, which includes devices that others hold; "+
			"add --cap-add SYS_ADMIN, or ask with --device, --gpus or an annotation", q.Source, q.Kind, hookcall.Monitor)
	}
	return nil
}

func (p *planner) permitManagement(q request.Request, devices []string) error {
	for _, device := range devices {
		kind, name, _ := strings.Cut(device, "=")
		if request.IsManagement(kind, name) && !p.isAdmin() {
			return fmt.Errorf("%s: the container asks for %s, which manages the device for everyone; "+
				"add --cap-add SYS_ADMIN, give it with --device, or unset the variable that asks for it", q.Source, device)
		}
	}
	return nil
}
