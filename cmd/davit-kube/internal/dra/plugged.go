package dra

import (
	"context"

	"github.com/davit-project/davit/cmd/davit-kube/internal/offer"
)

// findPlugged asks the kubelet which devices its pods have from a device plugin: from this driver's other mode,
// or from a vendor's plugin that names them by UUID. Without an answer, the last one stands.
func (d *Driver) findPlugged(ctx context.Context) {
	plugged, err := d.node.ListPlugged(ctx)
	d.node.Log("pod resources", err)
	if err == nil {
		d.mutex.Lock()
		defer d.mutex.Unlock()
		d.plugged = plugged
		d.node.SignalChange()
	}
}

// pluggedReason is empty for a device that no pod has from a device plugin. The caller holds the mutex.
func (d *Driver) pluggedReason(device offer.Device) string {
	if pod := d.plugged[device.ID].Pod; pod != "" {
		return "pod " + pod + " has it from a device plugin"
	}
	return ""
}
