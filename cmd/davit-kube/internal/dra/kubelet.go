package dra

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/dynamic-resource-allocation/kubeletplugin"

	"github.com/davit-project/davit/cmd/davit-kube/internal/node"
)

// kubelet is the driver as the kubelet-plugin helper calls it.
type kubelet struct{ *Driver }

func (k kubelet) PrepareResourceClaims(ctx context.Context,
	all []*resourceapi.ResourceClaim) (map[types.UID]kubeletplugin.PrepareResult, error) {
	k.node.Refresh(ctx, func(kind string) bool { return mayHave(all, kind) })
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	answers := map[types.UID]kubeletplugin.PrepareResult{}
	for _, claim := range all {
		entries, err := k.prepare(claim)
		answer := kubeletplugin.PrepareResult{Err: err}
		for _, entry := range entries {
			answer.Devices = append(answer.Devices, kubeletplugin.Device{
				Requests: []string{entry.Request}, PoolName: k.NodeName,
				DeviceName: entry.Device, ShareID: entry.ShareID, CDIDeviceIDs: entry.CDINames,
			})
		}
		answers[claim.UID] = answer
		logOutcome("prepare", claim.Namespace+"/"+claim.Name, err)
	}
	return answers, nil
}

func (k kubelet) UnprepareResourceClaims(_ context.Context,
	all []kubeletplugin.NamespacedObject) (map[types.UID]error, error) {
	answers := map[types.UID]error{}
	for _, claim := range all {
		answers[claim.UID] = k.unprepare(claim.UID)
		logOutcome("unprepare", claim.NamespacedName.String(), answers[claim.UID])
	}
	return answers, nil
}

func (k kubelet) HandleError(_ context.Context, err error, what string) {
	if errors.Is(err, kubeletplugin.ErrRecoverable) {
		slog.Warn(what, "error", err)
	} else {
		k.Fail(fmt.Errorf("%s: %w", what, err))
	}
}

func (kubelet) WatchHealthStatus(context.Context, chan<- kubeletplugin.DeviceHealthReport) error {
	return kubeletplugin.ErrHealthNotSupported
}

func logOutcome(call, claim string, err error) {
	if err != nil {
		slog.Warn(call+" failed", "claim", claim, "error", err)
	} else {
		node.Events.Info(call, "claim", claim)
	}
}
