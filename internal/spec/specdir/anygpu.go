package specdir

import (
	"errors"
	"strings"

	"tags.cncf.io/container-device-interface/specs-go"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/text/devicename"
)

// The kind davit.dev/gpu names the host's GPUs, whoever made them. It has no back end: cdi.MakeAnyGPU puts its spec
// together from the specs of the kinds that have GPUs.
const (
	// OptionalGPU is like `all`, and exists on a host without a GPU too.
	OptionalGPU = "optional"
	// GPUCountVariable is set by every device of the kind, to the number of the host's GPUs.
	// CDI allows no device without an edit, so on a host without a GPU this is all that OptionalGPU does.
	GPUCountVariable = "DAVIT_HOST_GPUS"
	// GPUVariablePrefix and a GPU's number name a variable, which holds the name of that GPU in its own kind.
	GPUVariablePrefix = "DAVIT_GPU_"
)

// HasGPUs reports whether a kind's devices are GPUs.
func HasGPUs(kind string) bool {
	return kind == devices.RenderKind || strings.HasSuffix(strings.ToLower(kind), "/gpu") && devicename.KindOf(kind) != devices.AnyGPUKind
}

// GPUsBehind returns the qualified names that a device of davit.dev/gpu stands for, or why it is refused.
func GPUsBehind(device *specs.Device) ([]string, error) {
	if reason := hookcall.RefusalIn(device.ContainerEdits); reason != "" {
		return nil, errors.New(reason)
	}
	var names []string
	for _, pair := range device.ContainerEdits.Env {
		if variable, name, _ := strings.Cut(pair, "="); strings.HasPrefix(variable, GPUVariablePrefix) {
			names = append(names, name)
		}
	}
	return names, nil
}
