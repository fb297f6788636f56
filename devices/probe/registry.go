package probe

import (
	"maps"
	"slices"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/internal/amd"
	"github.com/davit-project/davit/devices/internal/ascend"
	"github.com/davit-project/davit/devices/internal/declared"
	"github.com/davit-project/davit/devices/internal/host"
	"github.com/davit-project/davit/devices/internal/intel"
	"github.com/davit-project/davit/devices/internal/nvidia"
	"github.com/davit-project/davit/devices/internal/provider"
	"github.com/davit-project/davit/internal/config"
)

// builtIn is the one place outside a vendor's folder that names its back end.
var builtIn = map[string]func(host.Host) devices.Backend{
	amd.Kind:      amd.New,
	ascend.Kind:   ascend.New,
	intel.GPUKind: intel.NewGPU,
	intel.NPUKind: intel.NewNPU,
	nvidia.Kind:   nvidia.New,
}

// source says which back end serves a kind. It travels to the child process.
type source struct {
	Kind     string
	Host     host.Host
	Declared *config.Declared
	Provider *config.Provider
	// onHost names Host's roots as the hook will see them. Only the parent needs that.
	onHost devices.Roots
}

func sources(c *config.Config) []source {
	var all []source
	for _, kind := range slices.Sorted(maps.Keys(builtIn)) {
		all = append(all, source{Kind: kind})
	}
	for _, block := range c.Declared {
		all = append(all, source{Kind: block.Kind, Declared: &block})
	}
	for _, block := range c.Providers {
		all = append(all, source{Kind: block.Kind, Provider: &block})
	}
	return all
}

func (s source) backend() devices.Backend {
	if s.Provider != nil {
		return provider.New(s.Host, *s.Provider)
	}
	if s.Declared != nil {
		return declared.New(s.Host, *s.Declared)
	}
	return builtIn[s.Kind](s.Host)
}

// additions returns what the block that defines the kind adds to it.
func (s source) additions() config.Additions {
	switch {
	case s.Declared != nil:
		return s.Declared.Additions
	case s.Provider != nil:
		return s.Provider.Additions
	default:
		return config.Additions{}
	}
}
