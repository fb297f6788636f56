package plan

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"tags.cncf.io/container-device-interface/specs-go"

	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/hook/internal/oci"
	"github.com/davit-project/davit/internal/driver/resolve"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/request"
	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/spec/specdir"
	"github.com/davit-project/davit/internal/state/allocation"
	"github.com/davit-project/davit/internal/text/devicename"
)

// This file adds a spec's edits to the plan, as an engine would add them to the config.

var errCannotEdit = errors.New("a prestart hook comes too late for that; use the precreate hook or davit-runtime")

func (p *planner) addPart(q request.Request, part part) error {
	shared := sharedEdits(q, part.Spec)
	own := &hookcall.Apply{}
	var others []*specs.Hook
	for _, hook := range part.Spec.ContainerEdits.Hooks {
		call, err := p.decode(hook)
		switch {
		case err != nil:
			return err
		case call.Apply != nil:
			own = call.Apply
			p.hookPath = hook.Path
			p.addDriver(q, oci.Driver{Hook: *hook, Apply: call.Apply})
		case !q.NoDriver:
			others = append(others, hook)
		}
	}
	shared.Hooks = others
	r := own.Rules
	if err := checkRequirements(q, r, part.devices); err != nil {
		return err
	}
	if err := p.addEdits(shared); err != nil {
		return err
	}
	for _, device := range part.devices {
		if err := p.permitDevice(q, device); err != nil {
			return err
		}
		p.plan.Devices = append(p.plan.Devices, part.Spec.Kind+"="+device.Name)
		if err := p.addEdits(device.ContainerEdits); err != nil {
			return err
		}
		// A hook that the container had before may not offer the device.
		if !part.IsOwn() || !slices.ContainsFunc(p.plan.Drivers, func(d oci.Driver) bool { return d.Kind() == q.Kind }) {
			p.enter.Root = cmp.Or(p.enter.Root, r.SysRoot)
			p.enter.Devices = append(p.enter.Devices, allocationsOf(part.File, device, own.Offers)...)
		}
	}
	return nil
}

// decode reads each of the specs' hooks once.
func (p *planner) decode(hook *specs.Hook) (hookcall.Call, error) {
	if call, isDecoded := p.decoded[hook]; isDecoded {
		return call, nil
	}
	call, err := hookcall.Decode(hook.Args)
	if err == nil {
		p.decoded[hook] = call
	}
	return call, err
}

// allocationsOf returns what a name in a spec stands for in the record. Another tool's name stands for itself.
func allocationsOf(file specdir.File, device *specs.Device, offers []hookcall.Offer) []allocation.Device {
	if !file.IsOwn() {
		return []allocation.Device{{Kind: file.Spec.Kind, Name: device.Name, Whole: device.Name, Use: allocation.Shared}}
	}
	env := device.ContainerEdits.Env
	offered := lists.Map(hookcall.Marked(offers, env), func(offer hookcall.Offer) allocation.Device { return offer.Device })
	return allocation.Merge(append(hookcall.MarkedIn(env), offered...))
}

// drivers returns the hooks that will give the container a driver.
func (p *planner) drivers() []*hookcall.Apply {
	return append(p.Drivers(), p.plan.Calls()...)
}

func (p *planner) hasDriver(kind devicename.Kind) bool {
	return slices.ContainsFunc(p.drivers(), func(driver *hookcall.Apply) bool { return driver.Kind() == kind })
}

func (p *planner) addDriver(q request.Request, driver oci.Driver) {
	if !q.NoDriver && !p.hasDriver(driver.Kind()) {
		driver.AllManifests = q.AllManifests && driver.Rules.Manifests != nil
		p.plan.Drivers = append(p.plan.Drivers, driver)
	}
}

// addEdits leaves out whatever the container has at the same place already.
func (p *planner) addEdits(edits specs.ContainerEdits) error {
	if len(edits.NetDevices) > 0 || edits.IntelRdt != nil {
		return errors.New("its spec has network or cache settings, " +
			"which only an engine's own CDI support applies; use --device")
	}
	p.plan.Env = append(p.plan.Env, edits.Env...)
	for _, gid := range edits.AdditionalGIDs {
		// As in engines, a spec cannot add root's group.
		if gid != 0 && !slices.Contains(p.plan.GIDs, gid) && !slices.Contains(p.Process.User.AdditionalGids, gid) {
			p.plan.GIDs = append(p.plan.GIDs, gid)
		}
	}
	for _, entry := range edits.DeviceNodes {
		if p.has.paths[entry.Path] {
			continue
		}
		node, err := oci.NodeOf(entry, p.Process.User)
		if err != nil {
			return err
		}
		if node.Type == oci.FIFO && !p.options.EditsConfig {
			return fmt.Errorf("%s is a FIFO: %w", node.Path, errCannotEdit)
		}
		p.plan.Nodes = append(p.plan.Nodes, node)
		p.has.paths[entry.Path] = true
	}
	for _, mount := range edits.Mounts {
		if !p.has.paths[mountKey(mount)] {
			p.plan.Mounts = append(p.plan.Mounts, *mount)
			p.has.paths[mountKey(mount)] = true
		}
	}
	for _, hook := range edits.Hooks {
		if !p.has.hooks[hookKey(*hook)] {
			p.plan.Hooks = append(p.plan.Hooks, *hook)
			p.has.hooks[hookKey(*hook)] = true
		}
	}
	return nil
}

func checkRequirements(q request.Request, r rules.Rules, chosen []*specs.Device) error {
	if len(q.Requirements) == 0 {
		return nil
	}
	version, err := resolve.RunningVersion(r)
	if err != nil {
		return err
	}
	nodes := map[string]bool{}
	for _, device := range chosen {
		for _, node := range device.ContainerEdits.DeviceNodes {
			nodes[node.Path] = true
		}
	}
	for _, set := range r.Facts {
		if len(set.Nodes) > 0 && !slices.ContainsFunc(set.Nodes, func(node string) bool { return nodes[node] }) {
			continue
		}
		facts := map[string]string{}
		maps.Copy(facts, set.Values)
		if version != "" {
			facts["driver"] = version
		}
		for _, requirement := range q.Requirements {
			if err := requirement.Check(facts); err != nil {
				return err
			}
		}
	}
	return nil
}
