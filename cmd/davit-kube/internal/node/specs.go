package node

import (
	"cmp"
	"errors"

	"k8s.io/apimachinery/pkg/types"
	"tags.cncf.io/container-device-interface/specs-go"

	"github.com/davit-project/davit/cmd/davit-kube/internal/claims"
	"github.com/davit-project/davit/cmd/internal/generate"
	"github.com/davit-project/davit/devices"
)

// WriteSpec brings the spec that has some of a kind's devices up to date.
func (n *Node) WriteSpec(dir *claims.SpecDir, owner types.UID, kind KindState, spec *specs.Spec, of []devices.Device) error {
	// The other settings of [specs] do not fit a pod, which needs the driver's own hook and a root engine.
	spec.Version = cmp.Or(kind.Shape.CDIVersion, spec.Version)
	if kind.Shape.IsPlain() {
		n.Log("[specs]", errors.New("plain has no effect on pods, whose specs always call the hook"))
	}
	return dir.Write(owner, kind.Name, spec, generate.Digest(generate.Nodes(kind.Kind, of)))
}
