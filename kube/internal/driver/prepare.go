package driver

import (
	"context"
	"fmt"
	"slices"
	"time"

	resourceapi "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/dynamic-resource-allocation/resourceclaim"

	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/kube/internal/claims"
	"github.com/davit-project/davit/kube/internal/offer"
)

// results returns the part of a claim's allocation that is this driver's.
func results(claim *resourceapi.ResourceClaim) []resourceapi.DeviceRequestAllocationResult {
	isOurs := func(r resourceapi.DeviceRequestAllocationResult) bool { return r.Driver == offer.Driver }
	return lists.Filter(claim.Status.Allocation.Devices.Results, isOurs)
}

// kindsOf returns the kinds to probe for these claims. It is nil, for all, if a device is unknown.
func (n *node) kindsOf(all []*resourceapi.ResourceClaim) []string {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	kinds := []string{}
	for _, claim := range all {
		for _, result := range results(claim) {
			d, ok := n.find(result.Device)
			if !ok {
				return nil
			}
			kinds = append(kinds, d.Ref.Kind)
		}
	}
	return kinds
}

// prepare can be repeated. The claim is stored before its specs exist, so that
// no crash leaves a container with a device that the driver does not know of.
func (n *node) prepare(allocated *resourceapi.ResourceClaim) ([]claims.Entry, error) {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	defer n.signalChange()
	claim, err := n.admit(allocated)
	if err != nil {
		return nil, err
	}
	if err := n.store.Put(claim); err != nil {
		return nil, err
	}
	return n.writeSpecs(claim)
}

// admit checks an allocation against the node as it is now, which the scheduler may not have seen.
func (n *node) admit(allocated *resourceapi.ResourceClaim) (claims.Claim, error) {
	claim := claims.Claim{UID: allocated.UID, Namespace: allocated.Namespace, Name: allocated.Name, Boot: n.host.boot()}
	for _, config := range allocated.Status.Allocation.Devices.Config {
		if config.Opaque != nil && config.Opaque.Driver == offer.Driver {
			return claim, fmt.Errorf("%s takes no parameters; remove the config from the claim or its class",
				offer.Driver)
		}
	}
	before, _ := n.store.Get(claim.UID)
	holds := slices.DeleteFunc(n.holds(), func(h hold) bool { return h.claim.UID == claim.UID })
	for _, result := range results(allocated) {
		if result.Pool != n.name {
			return claim, fmt.Errorf("device %s is on node %s, and this is %s; check --node-name",
				result.Device, result.Pool, n.name)
		}
		d, ok := n.find(result.Device)
		if !ok {
			return claim, n.missing(result.Device)
		}
		if err := n.kinds[d.Ref.Kind].err; err != nil {
			return claim, err
		}
		grant := claims.Grant{Request: resourceclaim.BaseRequestRef(result.Request), Device: d.Ref}
		grant.Admin = result.AdminAccess != nil && *result.AdminAccess
		claim.Grants = append(claim.Grants, grant)
		// A claim keeps a device that was withdrawn after it was prepared.
		isSame := func(g claims.Grant) bool { return g.Device.Name == d.Ref.Name }
		if grant.Admin || slices.ContainsFunc(before.Grants, isSame) {
			continue
		}
		if d.Withheld != "" {
			return claim, fmt.Errorf("%s is no longer offered: %s; delete the pod, so that its claim is allocated anew",
				d.Device.QualifiedName(), d.Withheld)
		}
		for _, h := range holds {
			if h.device.Name == d.Ref.Name || h.device.Overlaps(d.Ref, h.present) {
				return claim, fmt.Errorf("%s is in use by claim %s; "+
					"if no pod has that any more, delete %s and restart davit-kube",
					d.Device.QualifiedName(), h.claim, n.store.Path(h.claim.UID))
			}
		}
	}
	return claim, nil
}

// missing blames a failed probe, if there is one, for a device that is not there.
func (n *node) missing(device string) error {
	for _, state := range n.kinds {
		if state.err != nil && state.devices == nil {
			return fmt.Errorf("device %s is not found, and %w", device, state.err)
		}
	}
	return fmt.Errorf("device %s %w", device, errGone)
}

// unprepare can be repeated, and takes a claim that was never prepared.
func (n *node) unprepare(uid types.UID) error {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	defer n.signalChange()
	if err := n.specs.Remove(func(other types.UID) bool { return other == uid }); err != nil {
		return err
	}
	if claim, ok := n.store.Get(uid); ok {
		n.problems.Delete("claim " + claim.String())
	}
	return n.store.Delete(uid)
}

// forgetAbandoned frees the devices of claims that ended while the node was down, in case the kubelet
// has lost track of them. Within one boot it cannot: a pod that was deleted by force may still run.
func (n *node) forgetAbandoned(ctx context.Context, client kubernetes.Interface) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	n.mutex.Lock()
	all := n.store.All()
	n.mutex.Unlock()
	boot := n.host.boot()
	for _, claim := range all {
		if boot == "" || claim.Boot == "" || claim.Boot == boot {
			continue
		}
		now, err := client.ResourceV1().ResourceClaims(claim.Namespace).Get(ctx, claim.Name, metav1.GetOptions{})
		// One that is only deallocated could be allocated and prepared again at this moment.
		if apierrors.IsNotFound(err) || err == nil && now.UID != claim.UID {
			events.Info("forgetting a deleted claim from before the reboot", "claim", claim.String())
			n.logProblem("claim "+claim.String(), n.unprepare(claim.UID))
		}
	}
}
