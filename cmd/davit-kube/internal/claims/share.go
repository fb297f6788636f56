package claims

import (
	"tags.cncf.io/container-device-interface/specs-go"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/spec/hookcall"
)

// limitHook returns a further run of the kind's hook, which finds the driver in place and holds the container
// to its share of one device. No annotation of the pod lifts that.
func limitHook(kind devices.Kind, device devices.Device, bytes uint64, hookPath string) (*specs.Hook, error) {
	r := kind.Rules
	r.Format = max(r.Format, rules.LimitFormat)
	r.MemoryLimit = &rules.MemoryLimit{
		DefaultBytes: bytes, MaxBytes: bytes, Nodes: lists.Map(device.Nodes, device.ContainerPath),
	}
	args, err := hookcall.Args(r)
	return hookcall.Hook(hookPath, args), err
}
