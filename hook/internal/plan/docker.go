package plan

import (
	"slices"
	"strings"

	"github.com/davit-project/davit/hook/internal/oci"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/request"
	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/spec/specdir"
)

// Docker gives devices by CDI where its user has not named them so: for --gpus from 29.2, and for a build's wildcard.
// This file makes that mean what the user meant.

// addFurtherNodes serves the variables that go with --gpus.
func (p *planner) addFurtherNodes() error {
	q, isAsked := request.FurtherNodes(p.asking, p.host())
	if !isAsked || p.permit(q) != nil {
		return nil
	}
	parts, err := p.partsOf(q)
	for _, part := range parts {
		for _, device := range part.devices {
			if err == nil && !p.has.includes(device.ContainerEdits) {
				p.plan.ServesRequests = true
				if err = p.permitDevice(q, device); err == nil {
					err = p.addEdits(device.ContainerEdits)
				}
			}
		}
	}
	return err
}

// NodeChanges returns the nodes that the spec's own hook has to add to a container of Docker's, and to take from it.
// Nearly every container has neither, which this tells without reading a file.
func NodeChanges(c *oci.Container, driver *hookcall.Apply) (added, taken []oci.Node, _ error) {
	if c.IsBuildStep() {
		taken, err := newPlanner(c, Options{}).managementNodes(driver)
		return nil, taken, err
	}
	if _, isAsked := request.FurtherNodes(c.Asking(), request.Host{}); !isAsked || driver.Kind() != hookcall.NVIDIAKind {
		return nil, nil, nil
	}
	p := newPlanner(c, Options{})
	p.usePolicy(Options{})
	err := p.addFurtherNodes()
	return p.plan.Nodes, nil, err
}

// managementNodes returns those that the container has of a kind.
func (p *planner) managementNodes(driver *hookcall.Apply) (nodes []oci.Node, _ error) {
	all, err := p.specsOf(driver.Kind())
	for _, file := range all {
		for _, device := range file.Spec.Devices {
			for _, entry := range device.ContainerEdits.DeviceNodes {
				if node, has := p.Node(entry.Path); has && request.IsManagement(driver.Kind(), device.Name) {
					nodes = append(nodes, node)
				}
			}
		}
	}
	return nodes, err
}

// TakeBackParents returns the config without the whole devices that the engine gave beside a template, and with
// a request for them instead, so that the container gets a partition of one. It returns nil for any other config.
func TakeBackParents(config []byte, c *oci.Container, o Options) ([]byte, error) {
	p := newPlanner(c, o)
	if len(p.asking.Granted) != 1 || c.MayBeInKubernetes() || p.asking.Template(p.asking.Granted[0]).Value == "" {
		return nil, nil
	}
	kind := p.asking.Granted[0]
	parents := lists.Map(Start{Config: c}.given(c.Drivers()), func(offer hookcall.Offer) string { return offer.Name })
	all, err := p.requireSpecs(kind, parents...)
	if err != nil || len(parents) == 0 || !slices.ContainsFunc(all, specdir.File.IsOwn) {
		return nil, err
	}
	var given oci.Withdrawal
	for i, name := range parents {
		_, device, err := all.Device(name)
		if err != nil {
			return nil, err
		}
		given.Edits = append(given.Edits, device.ContainerEdits)
		parents[i] = string(kind) + "=" + name
	}
	given.Annotation, given.Value = request.TemplateParents, strings.Join(parents, ",")
	return oci.Withdraw(config, c, given)
}
