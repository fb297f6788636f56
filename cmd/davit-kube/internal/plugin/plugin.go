// Package plugin is the mode that serves the kubelet's device-plugin API, by which pods ask for nvidia.com/gpu: 1.
//
// It keeps no record of who has which device. The kubelet does, along with the CDI names that it was given,
// and those name the hardware. So the specs are the same in each run, and after a reboot.
package plugin

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/davit-project/davit/cmd/davit-kube/internal/claims"
	"github.com/davit-project/davit/cmd/davit-kube/internal/node"
	"github.com/davit-project/davit/cmd/davit-kube/internal/offer"
	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/lists"
)

// specOwner stands in the names of the specs where a claim has its UID.
const specOwner = "all"

// Driver is the running mode. Its methods are called one at a time.
type Driver struct {
	node  *node.Node
	specs *claims.SpecDir
	// store has the claims that the other mode has left prepared.
	store *claims.Store
	// endpoints has one for each resource that has had devices, by the name that pods ask for.
	endpoints map[string]*endpoint
	overlap   *overlap
}

// New serves nothing before the first Update.
func New(n *node.Node, store *claims.Store) *Driver {
	return &Driver{
		node: n, store: store, overlap: &overlap{uses: map[string]use{}, changed: n.SignalChange},
		specs: claims.NewSpecDir(n.SpecDir, claims.PluginSpecs), endpoints: map[string]*endpoint{},
	}
}

// Stop leaves the specs in place, so containers can be started again meanwhile.
func (d *Driver) Stop() {
	for _, e := range d.endpoints {
		e.stop()
	}
}

// Poll forgets the claims of an earlier boot, whose containers have ended.
func (d *Driver) Poll(ctx context.Context) {
	d.pollNeuron(ctx)
	boot := d.node.Boot()
	for _, claim := range d.store.All() {
		if claim.IsFromBefore(boot) {
			d.node.Log("claim "+claim.String(), d.store.Delete(claim.UID))
			d.node.SignalChange()
		}
	}
}

// Update writes the specs, and then tells the kubelet of the devices.
func (d *Driver) Update(ctx context.Context) error {
	view := d.node.View()
	holds := d.store.Holds(view.Find)
	pools := map[string]pool{}
	for _, name := range slices.Sorted(maps.Keys(view)) {
		kind := view[name]
		units := lists.Filter(kind.Offers, func(device offer.Device) bool { return device.Unit })
		specErr := d.writeSpec(kind, units)
		d.node.Log("the spec of "+string(name), specErr)
		for i := range units {
			d.withhold(&units[i], specErr, holds)
			if device := units[i]; device.Resource != "" {
				resource := d.node.TimeSlicing.NameOf(device.Resource)
				pools[resource] = pool{slicing: d.node.TimeSlicing, kind: kind.Found, devices: append(pools[resource].devices, device)}
			}
		}
		d.node.LogWithheld(units)
	}
	d.addCores(pools)
	for resource := range pools {
		if d.endpoints[resource] == nil {
			d.endpoints[resource] = startEndpoint(ctx, filepath.Join(d.node.KubeletDir, "device-plugins"), resource,
				pools[resource], &d.node.Problems)
		}
	}
	// A resource whose devices are gone stays, with none, which the kubelet shows at once.
	for resource, e := range d.endpoints {
		e.setPool(pools[resource])
	}
	if view.IsComplete() {
		d.logUnusedSlicing(view)
	}
	return nil
}

func (d *Driver) withhold(device *offer.Device, specErr error, holds claims.Holds) {
	hold, isHeld := holds.Against(claims.Grant{Device: device.Ref}, 0)
	switch {
	case device.Unnamed != nil:
		device.Withheld = device.Unnamed.Error()
	case device.Withheld != "":
	case specErr != nil:
		device.Withheld = "its spec cannot be written"
	case isHeld:
		device.Withheld = fmt.Sprintf("claim %s has it; if no pod has that any more, delete %s and restart davit-kube",
			hold.Claim, d.store.Path(hold.Claim.UID))
	}
}

// writeSpec keeps the spec of a kind that cannot be probed. An unhealthy device stays in it, for the pod that has it.
func (d *Driver) writeSpec(kind node.KindState, units []offer.Device) error {
	if kind.Err != nil {
		return nil
	}
	units = lists.Filter(units, func(device offer.Device) bool { return device.Device.Usable() })
	if len(units) == 0 {
		return d.specs.RemoveKind(specOwner, kind.Name)
	}
	spec, err := claims.RenderEach(kind.Kind, units, d.node.HookPath)
	if err != nil {
		return err
	}
	members := lists.Map(units, func(device offer.Device) devices.Device { return device.Device })
	return d.node.WriteSpec(d.specs, specOwner, kind, spec, members)
}

// logUnusedSlicing names a shared resource that the node lacks, which may be a typo.
func (d *Driver) logUnusedSlicing(view node.View) {
	for resource := range d.node.TimeSlicing.Replicas {
		var problem error
		isOfIt := func(device offer.Device) bool { return strings.EqualFold(device.Resource, resource) }
		if !slices.ContainsFunc(view.Offers(), isOfIt) {
			problem = errors.New("this node has no such resource, so its replicas have no effect")
		}
		d.node.Log("sharing "+resource, problem)
	}
}
