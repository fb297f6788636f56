package dra

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	podresources "k8s.io/kubelet/pkg/apis/podresources/v1"

	"github.com/davit-project/davit/cmd/davit-kube/internal/node"
	"github.com/davit-project/davit/cmd/davit-kube/internal/offer"
)

// findPlugged asks the kubelet which devices its pods have from a device plugin: from this driver's other mode,
// or from a vendor's plugin that names them by UUID. Without an answer, the last one stands.
func (d *Driver) findPlugged(ctx context.Context) {
	path := filepath.Join(d.node.KubeletDir, "pod-resources", "kubelet.sock")
	if _, err := os.Stat(path); err != nil {
		d.node.Log("pod resources", fmt.Errorf("%w, so devices that a device plugin has handed out look free; "+
			"mount that directory into the driver's pod", err))
		return
	}
	plugged, err := listPlugged(ctx, path)
	d.node.Log("pod resources", err)
	if err == nil {
		d.mutex.Lock()
		defer d.mutex.Unlock()
		d.plugged = plugged
		d.node.SignalChange()
	}
}

func listPlugged(ctx context.Context, path string) (map[string]string, error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	conn, err := node.DialKubelet(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = conn.Close() }()
	reply, err := podresources.NewPodResourcesListerClient(conn).List(ctx, &podresources.ListPodResourcesRequest{})
	plugged := map[string]string{}
	for _, pod := range reply.GetPodResources() {
		for _, container := range pod.Containers {
			for _, devices := range container.Devices {
				for _, id := range devices.DeviceIds {
					plugged[offer.WithoutReplica(id)] = pod.Namespace + "/" + pod.Name
				}
			}
		}
	}
	return plugged, err
}

// pluggedReason is empty for a device that no pod has from a device plugin. The caller holds the mutex.
func (d *Driver) pluggedReason(device offer.Device) string {
	if pod := d.plugged[device.ID]; pod != "" {
		return "pod " + pod + " has it from a device plugin"
	}
	return ""
}
