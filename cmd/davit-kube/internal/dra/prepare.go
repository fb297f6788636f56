package dra

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	resourceapi "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/dynamic-resource-allocation/kubeletplugin"
	"k8s.io/dynamic-resource-allocation/resourceclaim"

	"github.com/davit-project/davit/cmd/davit-kube/internal/claims"
	"github.com/davit-project/davit/cmd/davit-kube/internal/node"
	"github.com/davit-project/davit/cmd/davit-kube/internal/offer"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/text/devicename"
)

// results returns the part of a claim's allocation that is this driver's.
func results(claim *resourceapi.ResourceClaim) []resourceapi.DeviceRequestAllocationResult {
	isOurs := func(r resourceapi.DeviceRequestAllocationResult) bool { return r.Driver == offer.Driver }
	return lists.Filter(claim.Status.Allocation.Devices.Results, isOurs)
}

// mayHave reports whether one of the claims can have a device of a kind. Only such kinds are probed for them.
func mayHave(all []*resourceapi.ResourceClaim, kind devicename.Kind) bool {
	return slices.ContainsFunc(slices.Concat(lists.Map(all, results)...), func(r resourceapi.DeviceRequestAllocationResult) bool {
		return offer.MayBeOf(r.Device, kind)
	})
}

// prepare can be repeated. The claim is stored before its specs exist, so that
// no crash leaves a container with a device that the driver does not know of.
func (d *Driver) prepare(allocated *resourceapi.ResourceClaim) ([]kubeletplugin.Device, error) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	defer d.node.SignalChange()
	view := d.node.View()
	claim, err := d.admit(view, allocated)
	if err != nil {
		return nil, err
	}
	if err := d.store.Put(claim); err != nil {
		return nil, err
	}
	return d.writeSpecs(view, claim)
}

// admit checks an allocation against the node as it is now, which the scheduler may not have seen.
func (d *Driver) admit(view node.View, allocated *resourceapi.ResourceClaim) (claims.Claim, error) {
	claim := claims.Claim{UID: allocated.UID, Namespace: allocated.Namespace, Name: allocated.Name, Boot: d.node.Boot()}
	for _, config := range allocated.Status.Allocation.Devices.Config {
		if config.Opaque != nil && config.Opaque.Driver == offer.Driver {
			return claim, fmt.Errorf("%s takes no parameters; remove the config from the claim or its class",
				offer.Driver)
		}
	}
	before, _ := d.store.Get(claim.UID)
	holds := slices.DeleteFunc(d.store.Holds(view.Find), func(h claims.Hold) bool { return h.Claim.UID == claim.UID })
	for _, result := range results(allocated) {
		if result.Pool != d.node.Name {
			return claim, fmt.Errorf("device %s is on node %s, and this is %s; check --node-name",
				result.Device, result.Pool, d.node.Name)
		}
		device, err := find(view, result.Device)
		if err != nil {
			return claim, err
		}
		grant := grantOf(result, device)
		claim.Grants = append(claim.Grants, grant)
		// A claim keeps a device that was withdrawn after it was prepared.
		isSame := func(g claims.Grant) bool { return g.Device.Name == device.Ref.Name }
		if grant.Admin || slices.ContainsFunc(before.Grants, isSame) {
			continue
		}
		// A claim that tolerates the taint wants a sick device, such as to examine it.
		if device.Sick && d.taints.Load() && toleratesIllness(allocated, result.Request) {
			device.Withheld = ""
		}
		if err := d.checkFree(device, grant, holds); err != nil {
			return claim, err
		}
	}
	return claim, nil
}

func grantOf(result resourceapi.DeviceRequestAllocationResult, device offer.Device) claims.Grant {
	grant := claims.Grant{
		Request: resourceclaim.BaseRequestRef(result.Request), Device: device.Ref, ShareID: result.ShareID,
		Admin: result.AdminAccess != nil && *result.AdminAccess,
	}
	// The scheduler may name the capacity with the driver's domain. A claim with all of it needs no limit.
	for _, name := range []resourceapi.QualifiedName{offer.Memory, offer.Driver + "/" + offer.Memory} {
		consumed := result.ConsumedCapacity[name]
		if bytes := uint64(consumed.Value()); bytes > 0 && bytes < device.ShareableBytes() && !grant.Admin {
			grant.MemoryBytes = bytes
		}
	}
	return grant
}

func (d *Driver) checkFree(device offer.Device, grant claims.Grant, holds claims.Holds) error {
	withheld := cmp.Or(device.Withheld, d.pluggedReason(device))
	if grant.MemoryBytes > 0 && !device.InParts {
		withheld = cmp.Or(withheld, "a share of its memory cannot be enforced")
	}
	if withheld != "" {
		return fmt.Errorf("%s is no longer offered: %s; delete the pod, so that its claim is allocated anew",
			device.Device.QualifiedName(), withheld)
	}
	if hold, isHeld := holds.Against(grant, device.ShareableBytes()); isHeld {
		return fmt.Errorf("%s is in use by claim %s; if no pod has that any more, delete %s and restart davit-kube",
			device.Device.QualifiedName(), hold.Claim, d.store.Path(hold.Claim.UID))
	}
	return nil
}

var errGone = errors.New("is no longer on this node; delete the pod, so that its claim is allocated anew")

// find fails for a device whose kind cannot be probed, since nothing is known of it then.
func find(view node.View, name string) (offer.Device, error) {
	if device, found := view.Find(name); found {
		return device, view.Of(device.Ref).Err
	}
	for kind, state := range view {
		if state.Err != nil && offer.MayBeOf(name, kind) {
			return offer.Device{}, state.Err
		}
	}
	return offer.Device{}, fmt.Errorf("device %s %w", name, errGone)
}

// unprepare can be repeated, and takes a claim that was never prepared.
func (d *Driver) unprepare(uid types.UID) error {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	defer d.node.SignalChange()
	if err := d.specs.Remove(func(other types.UID) bool { return other == uid }); err != nil {
		return err
	}
	if claim, ok := d.store.Get(uid); ok {
		d.node.Forget("claim " + claim.String())
	}
	return d.store.Delete(uid)
}

// forgetAbandoned frees the devices of claims that ended while the node was down, in case the kubelet
// has lost track of them. Within one boot it cannot: a pod that was deleted by force may still run.
func (d *Driver) forgetAbandoned(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	d.mutex.Lock()
	all := d.store.All()
	d.mutex.Unlock()
	boot := d.node.Boot()
	for _, claim := range all {
		if !claim.IsFromBefore(boot) {
			continue
		}
		now, err := d.client.ResourceV1().ResourceClaims(claim.Namespace).Get(ctx, claim.Name, metav1.GetOptions{})
		// One that is only deallocated could be allocated and prepared again at this moment.
		if apierrors.IsNotFound(err) || err == nil && now.UID != claim.UID {
			node.Events.Info("forgetting a deleted claim from before the reboot", "claim", claim.String())
			d.node.Log("claim "+claim.String(), d.unprepare(claim.UID))
		}
	}
}
