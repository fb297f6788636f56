package driver

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/dynamic-resource-allocation/kubeletplugin"
)

// plugin is the node as the kubelet-plugin helper calls it.
type plugin struct {
	node *node
	stop context.CancelCauseFunc
}

func (p plugin) PrepareResourceClaims(ctx context.Context,
	all []*resourceapi.ResourceClaim) (map[types.UID]kubeletplugin.PrepareResult, error) {
	if err := p.node.refresh(ctx, p.node.kindsOf(all)); err != nil {
		return nil, err
	}
	answers := map[types.UID]kubeletplugin.PrepareResult{}
	for _, claim := range all {
		entries, err := p.node.prepare(claim)
		answer := kubeletplugin.PrepareResult{Err: err}
		for _, entry := range entries {
			answer.Devices = append(answer.Devices, kubeletplugin.Device{
				Requests: []string{entry.Request}, PoolName: p.node.name,
				DeviceName: entry.Device, CDIDeviceIDs: entry.CDINames,
			})
		}
		answers[claim.UID] = answer
		logOutcome("prepare", claim.Namespace+"/"+claim.Name, err)
	}
	return answers, nil
}

func (p plugin) UnprepareResourceClaims(_ context.Context,
	all []kubeletplugin.NamespacedObject) (map[types.UID]error, error) {
	answers := map[types.UID]error{}
	for _, claim := range all {
		answers[claim.UID] = p.node.unprepare(claim.UID)
		logOutcome("unprepare", claim.NamespacedName.String(), answers[claim.UID])
	}
	return answers, nil
}

func (p plugin) HandleError(_ context.Context, err error, what string) {
	if errors.Is(err, kubeletplugin.ErrRecoverable) {
		slog.Warn(what, "error", err)
	} else {
		p.stop(fmt.Errorf("%s: %w", what, err))
	}
}

func (plugin) WatchHealthStatus(context.Context, chan<- kubeletplugin.DeviceHealthReport) error {
	return kubeletplugin.ErrHealthNotSupported
}

func logOutcome(call, claim string, err error) {
	if err != nil {
		slog.Warn(call+" failed", "claim", claim, "error", err)
	} else {
		events.Info(call, "claim", claim)
	}
}
