package claims

import (
	"tags.cncf.io/container-device-interface/specs-go"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/spec/hookcall"
)

// limitHook returns a further run of the kind's hook, which finds the driver in place and holds the container
// to its share of one device. No annotation of the pod lifts that, and no other container gets the share meanwhile.
func limitHook(kind devices.Kind, device devices.Device, grant Grant, hookPath string) (*specs.Hook, error) {
	r := kind.Rules
	r.Format = max(r.Format, rules.LimitFormat)
	r.MemoryLimit = &rules.MemoryLimit{
		DefaultBytes: grant.MemoryBytes, MaxBytes: grant.MemoryBytes, Nodes: lists.Map(device.Nodes, device.ContainerPath),
	}
	if grant.ShareID != nil {
		r.MemoryLimit.Share = string(*grant.ShareID)
	}
	args, err := hookcall.Args(r)
	return hookcall.Hook(hookPath, args), err
}
