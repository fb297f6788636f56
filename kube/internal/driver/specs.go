package driver

import (
	"cmp"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/types"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/app/generate"
	"github.com/davit-project/davit/kube/internal/claims"
)

var errGone = errors.New("is no longer on this node; delete the pod, so that its claim is allocated anew")

// writeSpecs makes a claim's specs from the devices as last seen.
func (n *node) writeSpecs(claim claims.Claim) ([]claims.Entry, error) {
	kinds := map[string]devices.Kind{}
	found := map[string]devices.Device{}
	members := map[string][]devices.Device{}
	for _, grant := range claim.Grants {
		ref := grant.Device
		if err := n.kinds[ref.Kind].err; err != nil {
			return nil, err
		}
		d, ok := n.find(ref.Name)
		if !ok || !d.Device.Usable() {
			return nil, fmt.Errorf("device %s %w", ref.Name, errGone)
		}
		kinds[ref.Kind] = n.kinds[ref.Kind].kind
		found[ref.Name] = d.Device
		members[ref.Kind] = append(members[ref.Kind], d.Device)
	}
	rendering, err := claims.Render(claim, kinds, found, n.hookPath)
	if err != nil {
		return nil, err
	}
	for kind, spec := range rendering.Specs {
		// The other settings of [specs] do not fit a claim, which needs the driver's own hook and a root engine.
		shape := n.kinds[kind].shape
		spec.Version = cmp.Or(shape.CDIVersion, spec.Version)
		if shape.IsPlain() {
			n.logProblem("[specs]", errors.New("plain has no effect on claims, whose specs always call the hook"))
		}
		numbers := generate.Digest(generate.Nodes(kinds[kind], members[kind]))
		if err := n.specs.Write(claim.UID, kind, spec, numbers); err != nil {
			return nil, err
		}
	}
	return rendering.Entries, nil
}

// syncSpecs restores what a reboot emptied. A failed probe leaves a spec as it is, but a claim whose
// device is gone loses its specs: their paths may lead to another claim's device by now.
func (n *node) syncSpecs() {
	wanted := map[types.UID]bool{}
	for _, claim := range n.store.All() {
		_, err := n.writeSpecs(claim)
		wanted[claim.UID] = !errors.Is(err, errGone)
		n.logProblem("claim "+claim.String(), err)
	}
	n.logProblem("specs", n.specs.Remove(func(uid types.UID) bool { return !wanted[uid] }))
}
