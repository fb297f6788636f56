package plan

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/request"
	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/spec/specdir"
	"github.com/davit-project/davit/internal/state/allocation"
	"github.com/davit-project/davit/internal/sys/files"
	"github.com/davit-project/davit/internal/sys/procs"
	"github.com/davit-project/davit/internal/text/devicename"
)

// This file has davit reserve free devices, or make a partition, because only a driver can tell which.

// withReserved returns a request without the names that are not yet known: free:N, and the parents of a partition.
// It has the free devices that an earlier mode has reserved in their place. needsReserving is true if there are none.
func (p *planner) withReserved(q request.Request) (_ request.Request, needsReserving bool) {
	if p.asking.Template(q.Kind).Value != "" && !slices.Contains(p.asking.Granted, q.Kind) {
		q.Names = nil
		return q, true
	}
	if !slices.ContainsFunc(q.Names, request.IsFree) {
		return q, false
	}
	q.Names = slices.DeleteFunc(slices.Clone(q.Names), request.IsFree)
	needsReserving = true
	for _, call := range p.Calls {
		if call.Enter == nil {
			continue
		}
		for _, device := range call.Enter.Devices {
			if q.Kind.Is(device.Kind) && device.Use == allocation.Chosen {
				q.Names = append(q.Names, device.Name)
				needsReserving = false
			}
		}
	}
	return q, needsReserving
}

// checkTemplate refuses a template that no request would use, or that several kinds would.
func (p *planner) checkTemplate(requests []request.Request) error {
	for _, kind := range p.asking.Granted {
		if template := p.asking.Template(kind); template.Value != "" {
			return fmt.Errorf("%s asks for a partition, but --device has given a whole device; "+
				"name the device in %s or an annotation instead", template.Source(), request.Variable)
		}
	}
	if template := p.asking.Template(""); template.Value != "" && len(requests) != 1 {
		return fmt.Errorf("%s needs devices of exactly one kind to make a partition of; "+
			"name them like %s=vendor.com/gpu=0", template.Source(), request.Variable)
	}
	return nil
}

// reserve returns the names in the spec of all that a request gets.
func (p *planner) reserve(q request.Request, all []request.Request) ([]string, error) {
	known, needsReserving := p.withReserved(q)
	if !needsReserving {
		return known.Names, nil
	}
	count, err := q.FreeCount()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", q.Source, err)
	}
	template := p.asking.Template(q.Kind)
	if template.Value == "" {
		job := hookcall.ChooseJob{Reservation: p.reservation(), Kind: q.Kind, Count: count, Beside: p.namedDevices(all)}
		if procs.IsRootless() {
			// podman keeps its environment from its hooks.
			job.UserStateDir = files.UserStateDir(procs.Host.Environment(job.Engine))
		}
		chosen, err := p.runJob(q.Kind, hookcall.Job{Choose: &job})
		if err != nil {
			return nil, fmt.Errorf("%s: cannot have free devices of %s: %w", q.Source, q.Kind, err)
		}
		return append(known.Names, chosen...), nil
	}
	if err := p.permitTemplate(template); err != nil {
		return nil, err
	}
	switch {
	case count > 0:
		return nil, fmt.Errorf("%s: free devices do not go with a template; "+
			"ask for `all`, of which the first with room is taken", q.Source)
	case !p.options.EditsConfig:
		return nil, fmt.Errorf("%s: %w", template.Source(), errCannotEdit)
	case len(q.Names) == 0:
		return nil, fmt.Errorf("%s: a template needs a device to make a partition of", template.Source())
	}
	job := hookcall.SplitJob{Reservation: p.reservation(), Kind: q.Kind, Template: template.Value, Parents: q.Names}
	made, err := p.runJob(q.Kind, hookcall.Job{Split: &job})
	if err != nil {
		return nil, fmt.Errorf("%s: cannot make a partition: %w", template.Source(), err)
	}
	p.markServed(template)
	return made, nil
}

// namedDevices returns those that the container has, or that one of its requests names in any spelling.
func (p *planner) namedDevices(requests []request.Request) []allocation.Device {
	given := Start{Config: p.Container}.given(p.Drivers())
	named := lists.Map(given, func(offer hookcall.Offer) allocation.Device { return offer.Device })
	for _, q := range requests {
		for _, device := range p.devicesOf(q) {
			named = append(named, hookcall.MarkedIn(device.ContainerEdits.Env)...)
		}
	}
	return named
}

// reservation has one token for all of a container's kinds, so that the container's start takes them all over.
func (p *planner) reservation() allocation.Reservation {
	// An earlier mode may have reserved devices of another kind.
	for _, call := range p.Calls {
		if call.Enter != nil {
			p.enter.Token = cmp.Or(p.enter.Token, call.Enter.Token)
		}
	}
	p.enter.Token = cmp.Or(p.enter.Token, allocation.NewToken())
	return allocation.Reservation{
		Token: p.enter.Token, Container: p.options.ContainerID, Engine: cmp.Or(p.options.Engine, os.Getpid()),
	}
}

// runJob has davit reserve devices, and sees to it that they are given back.
func (p *planner) runJob(kind devicename.Kind, job hookcall.Job) (names []string, err error) {
	all, err := p.requireSpecs(kind)
	if err != nil {
		return nil, err
	}
	// Another tool's spec may come first.
	own, _ := lists.Find(all, specdir.File.IsOwn)
	driver := p.driverOf(own)
	if driver == nil {
		return nil, fmt.Errorf("that needs Davit's own spec for %s, with its hook; run `davit generate` without --plain", kind)
	}
	// davit runs in another working directory.
	job.Host.Root = cmp.Or(driver.Rules.SysRoot, "/")
	job.Host.SpecDir, _ = filepath.Abs(filepath.Dir(own.Path))
	if p.options.ConfigFile != "" {
		job.Host.ConfigFile, _ = filepath.Abs(p.options.ConfigFile)
	}
	result, err := job.Run(nil)
	if err != nil {
		return nil, err
	}
	delete(p.specs, kind) // a new partition has changed them
	p.enter.Root = driver.Rules.SysRoot
	p.enter.Devices = append(p.enter.Devices, result.Devices...)
	// If giving back fails too, the reservation ends with the engine.
	if job.Choose != nil {
		p.undo = append(p.undo, func() { _ = allocation.Open(p.enter.Root, procs.Host).End(p.enter.Token) })
		return result.Names, nil
	}
	release, err := hookcall.ReleaseHook(job.Host.ReleaseArgs(p.enter.Token))
	p.undo = append(p.undo, func() { _ = hookcall.Release(release.Args) })
	p.plan.Hooks = append(p.plan.Hooks, release)
	return result.Names, err
}

// driverOf returns nil for a spec that lacks Davit's hook, or whose rules cannot be read.
func (p *planner) driverOf(file specdir.File) *hookcall.Apply {
	if file.Spec == nil {
		return nil
	}
	for _, hook := range file.Spec.ContainerEdits.Hooks {
		if call, err := p.decode(hook); err == nil && call.Apply != nil {
			return call.Apply
		}
	}
	return nil
}

// releaseLeftovers deletes the partitions that keep a device out of `all`, if the container has asked for that.
func (p *planner) releaseLeftovers() (hasChanged bool, err error) {
	for _, kind := range p.askedForAll {
		own, _ := lists.Find(p.specs[kind], specdir.File.IsOwn)
		root := cmp.Or(p.driverOf(own), &hookcall.Apply{}).Rules.SysRoot
		released, err := releaseLeftovers(allocation.Open(root, procs.Host), func(left allocation.Partition) bool {
			return kind.Is(left.Kind) || kind == devices.AnyGPUKind && specdir.HasGPUs(left.Kind)
		})
		if err != nil {
			return false, err
		}
		hasChanged = hasChanged || released
	}
	return hasChanged, nil
}
