package probe

import (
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

// takeHostLibraries are the kinds whose back ends read the setting host_libraries.
var takeHostLibraries = []string{amd.Kind, intel.GPUKind, intel.NPUKind}

// source says which back end serves a kind. It travels to the child process.
type source struct {
	Kind     string
	Host     host.Host
	Declared *config.Declared
	Provider *config.Provider
	// onHost names Host's roots as the hook will see them. Only the parent needs that.
	onHost devices.Roots
	// additions are those of the config's block that defines the kind.
	additions config.Additions
}

func sources(c *config.Config) []source {
	var all []source
	for kind := range builtIn {
		all = append(all, source{Kind: kind})
	}
	for _, block := range c.Declared {
		all = append(all, source{Kind: block.Kind, Declared: &block, additions: block.Additions})
	}
	for _, block := range c.Providers {
		all = append(all, source{Kind: block.Kind, Provider: &block, additions: block.Additions})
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
