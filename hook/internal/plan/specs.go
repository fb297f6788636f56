package plan

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"tags.cncf.io/container-device-interface/specs-go"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/request"
	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/spec/specdir"
	"github.com/davit-project/davit/internal/sys/programs"
	"github.com/davit-project/davit/internal/text/devicename"
)

// This file finds what a request names in the specs. It adds nothing to the plan.

// part is what a request takes from one spec.
type part struct {
	specdir.File
	devices []*specs.Device
}

// specsOf returns a kind's specs, of which there may be none. It may leave out those that have none of the names.
func (p *planner) specsOf(kind devicename.Kind, names ...string) (all specdir.Specs, err error) {
	isAll := func(name string) bool { return strings.EqualFold(name, request.All) || name == specdir.OptionalGPU }
	if slices.ContainsFunc(names, isAll) {
		p.askedForAll = lists.Union(p.askedForAll, []devicename.Kind{kind})
	}
	if all = p.specs[kind]; len(all) == 0 || !all.HasAll(names) {
		all, err = p.options.SpecDirs.Specs(kind, names...)
		p.specs[kind] = all
	}
	return all, err
}

func (p *planner) namesOf(kind devicename.Kind) []string {
	all, _ := p.specsOf(kind) // looking the request up reports that
	return all.Names()
}

// requireSpecs is specsOf for a kind that has to exist.
func (p *planner) requireSpecs(kind devicename.Kind, names ...string) (specdir.Specs, error) {
	all, err := p.specsOf(kind, names...)
	if err == nil && len(all) == 0 {
		err = p.options.SpecDirs.UnknownKind(kind)
	}
	return all, err
}

// partsOf looks a request's names up.
func (p *planner) partsOf(q request.Request) ([]part, error) {
	all, err := p.requireSpecs(q.Kind, q.Names...)
	if err != nil {
		return nil, err
	}
	chosen := map[string][]*specs.Device{} // by the path of their spec
	isChosen := map[*specs.Device]bool{}
	for i, name := range slices.Concat(q.Names, q.Optional) {
		file, device, err := all.Device(name)
		if err != nil && i < len(q.Names) {
			return nil, err
		}
		if err != nil || isChosen[device] {
			continue
		}
		isChosen[device] = true
		if reason := hookcall.RefusalIn(device.ContainerEdits); reason != "" {
			return nil, errors.New(reason)
		}
		chosen[file.Path] = append(chosen[file.Path], device)
	}
	var parts []part
	for i, file := range all {
		// A request that names no device gets what the first spec's devices share.
		if len(chosen[file.Path]) > 0 || i == 0 && len(q.Names) == 0 {
			parts = append(parts, part{file, chosen[file.Path]})
		}
		delete(chosen, file.Path) // a directory may be named twice
	}
	return parts, nil
}

// devicesOf returns those that a request names. It has been looked up before, so it has no error to report.
func (p *planner) devicesOf(q request.Request) (named []*specs.Device) {
	q, _ = p.withReserved(q)
	parts, _ := p.partsOf(q)
	for _, part := range parts {
		named = append(named, part.devices...)
	}
	return named
}

// lookUp answers request.Choose.
func (p *planner) lookUp(q request.Request, earlier []request.Request) request.Supply {
	q, needsReserving := p.withReserved(q)
	all, err := p.specsOf(q.Kind, q.Names...)
	supply := request.Supply{LacksKind: err == nil && !all.HaveDevices(), ByEngine: p.engineGave(q.Kind, all)}
	if supply.LacksKind && q.IsDefault {
		return supply // which spares reading every spec for a message
	}
	parts, err := p.partsOf(q)
	supply.Err = err
	has := contentsOf(p.Container)
	hasKind := supply.ByEngine
	for _, other := range lists.Filter(earlier, func(other request.Request) bool { return other.Kind == q.Kind }) {
		hasKind = true
		for _, device := range p.devicesOf(other) {
			has.add(device.ContainerEdits)
		}
	}
	// What a kind's devices share is there with any of them, though an older spec may have had less of it.
	supply.Adds = needsReserving || slices.ContainsFunc(parts, func(part part) bool {
		return !hasKind && !has.includes(sharedEdits(q, part.Spec)) || !has.includesDevices(part.devices)
	})
	return supply
}

// engineGave reports whether the engine has given the container a device of a kind by CDI.
func (p *planner) engineGave(kind devicename.Kind, all specdir.Specs) bool {
	// Without Davit's hook, only the edits show it. A privileged container has every node, but not the rest.
	has := contentsOf(p.Container)
	return slices.Contains(p.asking.Granted, kind) || slices.ContainsFunc(all, func(file specdir.File) bool {
		return has.includes(file.Spec.ContainerEdits) && slices.ContainsFunc(file.Spec.Devices, func(d specs.Device) bool {
			return len(d.ContainerEdits.DeviceNodes)+len(d.ContainerEdits.Mounts) > 0 && has.includes(d.ContainerEdits)
		})
	})
}

// sharedEdits returns what a request takes of the edits that all of a spec's devices share.
func sharedEdits(q request.Request, spec *specs.Spec) specs.ContainerEdits {
	shared := spec.ContainerEdits
	if q.NoDriver {
		shared.Mounts = nil
		shared.Hooks = nil
	}
	return shared
}

// anyGPU returns the qualified names that a name of davit.dev/gpu stands for.
func (p *planner) anyGPU(name string) ([]string, error) {
	// Devices that are to work together are of one kind, so free ones are of the first GPU's.
	if request.IsFree(name) {
		first, err := p.anyGPU("0")
		for i, member := range first {
			kind, _, _ := strings.Cut(member, "=")
			first[i] = kind + "=" + name
		}
		return first, err
	}
	p.usesAnyGPU = true
	all, err := p.requireSpecs(devices.AnyGPUKind, name)
	if err != nil {
		return nil, err
	}
	_, device, err := all.Device(name)
	if err != nil {
		return nil, err
	}
	return specdir.GPUsBehind(device)
}

// OwnCall returns the hook of Davit's own spec for a kind, for the programs that stand in for another toolkit's.
func OwnCall(kind devicename.Kind) (*hookcall.Apply, error) {
	all, err := specdir.Default().Specs(kind)
	if err != nil {
		return nil, err
	}
	for _, file := range all {
		if call, err := hookcall.ApplyIn(file.Spec.ContainerEdits.Hooks); call != nil {
			return call, err
		}
	}
	return nil, fmt.Errorf("serving %s takes Davit's own spec for %s; "+
		"delete another tool's spec for that kind, and run `davit generate` without --plain", programs.Name(), kind)
}
