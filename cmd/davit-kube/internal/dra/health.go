package dra

import (
	"context"
	"slices"
	"time"

	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/dynamic-resource-allocation/kubeletplugin"
	"k8s.io/dynamic-resource-allocation/resourceclaim"

	"github.com/davit-project/davit/cmd/davit-kube/internal/offer"
)

// healthInterval is well within the 30 seconds after which the kubelet forgets a report.
const healthInterval = 10 * time.Second

// WatchHealthStatus tells the kubelet what to show in the status of each pod with a device.
func (k kubelet) WatchHealthStatus(ctx context.Context, reports chan<- kubeletplugin.DeviceHealthReport) error {
	for ticks := time.Tick(healthInterval); ; {
		select {
		case reports <- k.healthReport():
		case <-ctx.Done():
			return nil
		}
		select {
		case <-ticks:
		case <-ctx.Done():
			return nil
		}
	}
}

func (d *Driver) healthReport() (report kubeletplugin.DeviceHealthReport) {
	view := d.node.View()
	for _, device := range view.Offers() {
		health := kubeletplugin.DeviceHealth{
			PoolName: d.node.Name, DeviceName: device.Ref.Name, Health: kubeletplugin.HealthStatusHealthy, LastUpdated: time.Now(),
		}
		if health.Message = device.Illness(); health.Message != "" {
			health.Health = kubeletplugin.HealthStatusUnhealthy
		} else if view.Of(device.Ref).Err != nil {
			health.Health = kubeletplugin.HealthStatusUnknown
		}
		report.Devices = append(report.Devices, health)
	}
	return report
}

// clusterKeepsTaints asks by a dry run, because an API server without the gate DRADeviceTaints drops them in silence.
func (d *Driver) clusterKeepsTaints(ctx context.Context) bool {
	trial := &resourceapi.ResourceSlice{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "davit-"},
		Spec: resourceapi.ResourceSliceSpec{
			Driver: offer.Driver, NodeName: &d.node.Name, Pool: resourceapi.ResourcePool{Name: d.node.Name, ResourceSliceCount: 1},
			Devices: []resourceapi.Device{{Name: "trial", Taints: []resourceapi.DeviceTaint{offer.Unhealthy}}},
		},
	}
	kept, err := d.client.ResourceV1().ResourceSlices().Create(ctx, trial, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	return err == nil && len(kept.Spec.Devices) == 1 && len(kept.Spec.Devices[0].Taints) == 1
}

// toleratesIllness reads a request's own tolerations, because the scheduler of 1.34 copies none into its results.
func toleratesIllness(claim *resourceapi.ResourceClaim, requestName string) bool {
	var tolerations []resourceapi.DeviceToleration
	for _, request := range claim.Spec.Devices.Requests {
		if request.Exactly != nil && request.Name == requestName {
			tolerations = request.Exactly.Tolerations
		}
		for _, choice := range request.FirstAvailable {
			if request.Name+"/"+choice.Name == requestName {
				tolerations = choice.Tolerations
			}
		}
	}
	return slices.ContainsFunc(tolerations, func(t resourceapi.DeviceToleration) bool {
		return resourceclaim.ToleratesTaint(t, offer.Unhealthy)
	})
}
