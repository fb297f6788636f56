// Package anygpu is the kind davit.dev/gpu, which names the host's GPUs whoever made them.
// It has no back end: its spec is put together from the specs of the kinds that have GPUs.
package anygpu

import (
	"errors"
	"strings"

	"tags.cncf.io/container-device-interface/specs-go"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/spec/members"
)

const (
	// Kind is the CDI kind.
	Kind = devices.AnyGPUKind
	// Optional is like `all`, and exists on a host without a GPU too.
	Optional = "optional"
	all      = "all"

	// CountVariable is set by every device of the kind, to the number of the host's GPUs.
	// CDI allows no device without an edit, so on a host without a GPU this is all that Optional does.
	CountVariable = "DAVIT_HOST_GPUS"
	// memberPrefix and a GPU's number name a variable, which holds the name of that GPU in its own kind.
	memberPrefix = "DAVIT_GPU_"
)

// Includes reports whether a kind's devices are GPUs.
func Includes(kind string) bool {
	return kind == devices.RenderKind || strings.HasSuffix(strings.ToLower(kind), "/gpu") && !Is(kind)
}

// Is reports whether a kind, as someone typed it, is this one.
func Is(kind string) bool { return strings.EqualFold(strings.TrimSpace(kind), Kind) }

// GPU is a device that gets a number.
type GPU struct {
	Name       string `json:"name"`
	Integrated bool   `json:"integrated,omitempty"`
}

// GPUsOf returns those of one kind's devices that get a number: the members of `all`, and the lost ones,
// so that a loss renumbers no other GPU.
func GPUsOf(ofKind []devices.Device) []GPU {
	integrated := map[string]bool{}
	for _, device := range ofKind {
		integrated[device.Name] = device.Properties[devices.Integrated] == "true" ||
			device.Partition != nil && integrated[device.Partition.Parent]
	}
	return lists.Map(members.WithLost(ofKind), func(d devices.Device) GPU { return GPU{d.Name, integrated[d.Name]} })
}

// Members returns the qualified names that a device of the kind stands for, or why it is refused.
func Members(device *specs.Device) ([]string, error) {
	for _, hook := range device.ContainerEdits.Hooks {
		if reason, refuses := hookcall.ParseRefusal(hook.Args); refuses {
			return nil, errors.New(reason)
		}
	}
	var names []string
	for _, pair := range device.ContainerEdits.Env {
		if variable, name, _ := strings.Cut(pair, "="); strings.HasPrefix(variable, memberPrefix) {
			names = append(names, name)
		}
	}
	return names, nil
}
