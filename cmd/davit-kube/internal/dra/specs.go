package dra

import (
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/dynamic-resource-allocation/kubeletplugin"

	"github.com/davit-project/davit/cmd/davit-kube/internal/claims"
	"github.com/davit-project/davit/cmd/davit-kube/internal/node"
	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/text/devicename"
)

// writeSpecs makes a claim's specs from the devices as last seen. The caller holds the mutex.
func (d *Driver) writeSpecs(view node.View, claim claims.Claim) ([]kubeletplugin.Device, error) {
	kinds := map[string]devices.Kind{}
	found := map[string]devices.Device{}
	members := map[string][]devices.Device{}
	for _, grant := range claim.Grants {
		ref := grant.Device
		device, err := find(view, ref.Name)
		if err != nil {
			return nil, err
		} else if !device.Device.Usable() {
			return nil, fmt.Errorf("device %s %w", ref.Name, errGone)
		}
		kinds[ref.Kind] = view.Of(ref).Kind
		found[ref.Name] = device.Device
		members[ref.Kind] = append(members[ref.Kind], device.Device)
	}
	rendering, err := claims.Render(claim, kinds, found, d.node.HookPath)
	if err != nil {
		return nil, err
	}
	for kind, spec := range rendering.Specs {
		if err := d.node.WriteSpec(d.specs, claim.UID, view[devicename.KindOf(kind)], spec, members[kind]); err != nil {
			return nil, err
		}
	}
	return rendering.Entries, nil
}

// syncSpecs restores what a reboot emptied. A failed probe leaves a spec as it is, but a claim whose
// device is gone loses its specs: their paths may lead to another claim's device by now.
func (d *Driver) syncSpecs() {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	view := d.node.View()
	wanted := map[types.UID]bool{}
	for _, claim := range d.store.All() {
		_, err := d.writeSpecs(view, claim)
		wanted[claim.UID] = !errors.Is(err, errGone)
		d.node.Log("claim "+claim.String(), err)
	}
	d.node.Log("specs", d.specs.Remove(func(uid types.UID) bool { return !wanted[uid] }))
}
