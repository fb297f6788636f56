package node

import (
	"cmp"
	"errors"
	"slices"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/config"
	"github.com/davit-project/davit/internal/spec/hookcall"
)

// NVIDIA has the settings of NVIDIA's device plugin that change what a pod gets.
type NVIDIA struct {
	MOFED, GDS, GDRCopy bool
	// IMEX adds channel 0, which is the only one that NVIDIA's plugin takes. NeedsIMEX offers no GPU without it.
	IMEX, NeedsIMEX bool
	// These two count where Davit's own config is silent.
	DriverRoot, DevRoot string
}

// Add puts a config file's settings beside the flags.
func (s *NVIDIA) Add(file NVIDIA) {
	file.MOFED = file.MOFED || s.MOFED
	file.GDS = file.GDS || s.GDS
	file.GDRCopy = file.GDRCopy || s.GDRCopy
	*s = file
}

func (s NVIDIA) setRoots(conf *config.Config) {
	if s.DriverRoot == "" && s.DevRoot == "" {
		return
	}
	kind := conf.Kinds[hookcall.NVIDIAKind]
	kind.DriverRoot = cmp.Or(kind.DriverRoot, s.DriverRoot)
	kind.DevRoot = cmp.Or(kind.DevRoot, s.DevRoot)
	conf.Kinds[hookcall.NVIDIAKind] = kind
}

// shareNodes makes the nodes that are switched on come with every GPU, if the host has them.
func (s NVIDIA) shareNodes(kind *devices.Kind) error {
	if kind.Name != hookcall.NVIDIAKind {
		return nil
	}
	const channel = "imex-0"
	isOn := map[string]bool{"infiniband": s.MOFED, "gds": s.GDS, "gdrcopy": s.GDRCopy, channel: s.IMEX}
	for _, optional := range kind.Optional {
		if isOn[optional.Name] {
			kind.Shared.Nodes = slices.Concat(kind.Shared.Nodes, optional.Nodes)
			delete(isOn, optional.Name)
		}
	}
	if s.NeedsIMEX && isOn[channel] {
		return errors.New("imex.required is set, and the node has no IMEX channel 0; make that, or remove the setting")
	}
	return nil
}
