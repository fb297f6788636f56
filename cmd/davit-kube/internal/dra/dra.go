// Package dra is the mode that serves Dynamic Resource Allocation: it publishes what is on offer as ResourceSlices,
// and prepares claims for the kubelet.
package dra

import (
	"context"
	"fmt"
	"path/filepath"
	"sync"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/dynamic-resource-allocation/kubeletplugin"
	"k8s.io/dynamic-resource-allocation/resourceslice"

	"github.com/davit-project/davit/cmd/davit-kube/internal/claims"
	"github.com/davit-project/davit/cmd/davit-kube/internal/node"
	"github.com/davit-project/davit/cmd/davit-kube/internal/offer"
)

// Driver is the running mode.
type Driver struct {
	node   *node.Node
	client kubernetes.Interface
	// fail ends the program.
	fail   context.CancelCauseFunc
	helper *kubeletplugin.Helper

	// mutex guards the next three. Whoever holds it waits for no driver, no lock and no server.
	mutex sync.Mutex
	store *claims.Store
	specs *claims.SpecDir
	// plugged has the pod that a device plugin has given each device to, by the device's ID.
	plugged map[string]node.Plugged

	// taints says that the cluster keeps a device's taints.
	taints atomic.Bool
}

// Start restores the specs of prepared claims, which needs no API server, and then serves the kubelet.
func Start(ctx context.Context, n *node.Node, store *claims.Store, client kubernetes.Interface,
	fail context.CancelCauseFunc) (*Driver, error) {
	d := &Driver{node: n, client: client, fail: fail, store: store, specs: claims.NewSpecDir(n.SpecDir, claims.ClaimSpecs)}
	d.syncSpecs()
	// The helper would only log a wrong name or a missing right, and try again for ever.
	if _, err := client.CoreV1().Nodes().Get(ctx, n.Name, metav1.GetOptions{}); err != nil {
		return nil, fmt.Errorf("cannot read this node: %w; check --node-name and the RBAC rules", err)
	}
	d.findPlugged(ctx)
	d.taints.Store(d.clusterKeepsTaints(ctx))
	var err error
	d.helper, err = kubeletplugin.Start(ctx, kubelet{d},
		kubeletplugin.DriverName(offer.Driver), kubeletplugin.KubeClient(client), kubeletplugin.NodeName(n.Name),
		kubeletplugin.PluginDataDirectoryPath(n.PluginDir()),
		kubeletplugin.RegistrarDirectoryPath(filepath.Join(n.KubeletDir, "plugins_registry")),
		// A probe that hangs must not hold up claims of other kinds.
		kubeletplugin.Serialize(false))
	if err != nil {
		return nil, fmt.Errorf("cannot serve the kubelet: %w; check --kubelet-dir", err)
	}
	return d, nil
}

// Stop leaves slices and specs in place, for the next run.
func (d *Driver) Stop() { d.helper.Stop() }

// Poll looks for what changes without a word to the driver.
func (d *Driver) Poll(ctx context.Context) {
	d.forgetAbandoned(ctx)
	d.findPlugged(ctx)
}

// Update brings the specs and the slices up to date.
func (d *Driver) Update(ctx context.Context) error {
	d.syncSpecs()
	// The slices of the last run stay until it is known what has become of their devices.
	if !d.node.View().IsComplete() {
		return nil
	}
	all := d.offers()
	d.node.LogWithheld(all)
	var resources resourceslice.DriverResources
	if slices := offer.Slices(all); len(slices) > 0 {
		resources.Pools = map[string]resourceslice.Pool{d.node.Name: {Slices: slices}}
	}
	return d.helper.PublishResources(ctx, resources)
}

// offers withholds also the devices that overlap with a prepared one, or that a device plugin has handed out.
func (d *Driver) offers() []offer.Device {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	view := d.node.View()
	all := view.Offers()
	holds := d.store.Holds(view.Find)
	for i, device := range all {
		all[i].Sick = device.Sick && d.taints.Load()
		if device.Withheld != "" && !all[i].Sick {
			continue
		}
		taken := d.pluggedReason(device)
		if hold, overlaps := holds.Overlapping(device.Ref); overlaps {
			taken = fmt.Sprintf("it overlaps with a device of claim %s", hold.Claim)
		}
		if taken != "" {
			all[i].Withheld = taken
			all[i].Sick = false
		}
	}
	return all
}
