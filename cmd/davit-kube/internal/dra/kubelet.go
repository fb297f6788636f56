package dra

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/dynamic-resource-allocation/kubeletplugin"
	"k8s.io/dynamic-resource-allocation/resourceslice"

	"github.com/davit-project/davit/cmd/davit-kube/internal/node"
	"github.com/davit-project/davit/internal/text/devicename"
)

// kubelet is the driver as the kubelet-plugin helper calls it.
type kubelet struct{ *Driver }

func (k kubelet) PrepareResourceClaims(ctx context.Context,
	all []*resourceapi.ResourceClaim) (map[types.UID]kubeletplugin.PrepareResult, error) {
	select {
	case <-k.node.Probe(func(kind devicename.Kind) bool { return mayHave(all, kind) }):
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	answers := map[types.UID]kubeletplugin.PrepareResult{}
	for _, claim := range all {
		entries, err := k.prepare(claim)
		for i := range entries {
			entries[i].PoolName = k.node.Name
		}
		answers[claim.UID] = kubeletplugin.PrepareResult{Devices: entries, Err: err}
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
	// A sick device whose taint was dropped would look healthy.
	if _, isDropped := errors.AsType[*resourceslice.DroppedFieldsError](err); isDropped && k.taints.Swap(false) {
		k.node.SignalChange()
	}
	if errors.Is(err, kubeletplugin.ErrRecoverable) {
		slog.Warn(what, "error", err)
	} else {
		k.fail(fmt.Errorf("%s: %w", what, err))
	}
}

func logOutcome(call, claim string, err error) {
	if err != nil {
		slog.Warn(call+" failed", "claim", claim, "error", err)
	} else {
		node.Events.Info(call, "claim", claim)
	}
}
