package node

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"

	"github.com/davit-project/davit/cmd/davit-kube/internal/offer"
	"github.com/davit-project/davit/cmd/internal/generate"
	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/probe"
	"github.com/davit-project/davit/internal/config"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/sys/hostfs"
	"github.com/davit-project/davit/internal/text/devicename"
)

// Host describes the node, as the flags do.
type Host struct {
	// Name is the node's name in the cluster.
	Name string
	// These directories have the same paths on the node.
	KubeletDir, SpecDir string
	// Root holds the node's files, and HostRoot is what the node calls it.
	Root, HostRoot string
	Config         string
	// RDMA offers network cards too.
	RDMA        bool
	Policy      offer.Policy
	TimeSlicing offer.TimeSlicing
	NVIDIA      NVIDIA
	// Listeners is nil if fault events are not wanted.
	Listeners *probe.Listeners
}

// PluginDir is the driver's own directory below KubeletDir.
func (h Host) PluginDir() string { return filepath.Join(h.KubeletDir, "plugins", offer.Driver) }

// Open returns a prober of all kinds, with the config as it is now.
func (h Host) Open() (*probe.Prober, *config.Config, error) {
	conf, err := config.Load(h.Config)
	if err != nil {
		return nil, nil, err
	}
	h.NVIDIA.setRoots(conf)
	// Some partitions are known only from what the node's own davit wrote down.
	if below, err := filepath.Rel(h.HostRoot, conf.StateDir); err == nil && filepath.IsLocal(below) {
		conf.StateDir = hostfs.FS(h.Root).Path(below)
	}
	prober, err := probe.New(probe.Options{
		Config: conf, Root: h.Root, HostRoot: h.HostRoot, Repair: os.Geteuid() == 0, Listeners: h.Listeners,
	})
	return prober, conf, err
}

// offeredKinds leaves out the general ones: a claim for any accelerator must not get the node's virtual display.
func (h Host) offeredKinds(prober *probe.Prober) []devicename.Kind {
	return lists.Map(lists.Filter(prober.Kinds(), func(kind string) bool {
		return devices.Kind{Name: kind}.IsVendors() || h.RDMA && kind == devices.RDMAKind
	}), devicename.KindOf)
}

// completeKind takes the inventory of one kind, or of none if the config has switched the kind off.
func (h Host) completeKind(ctx context.Context, prober *probe.Prober, conf *config.Config, inventory devices.Inventory) KindState {
	if len(inventory.Failures) > 0 {
		return KindState{Err: errors.New(inventory.Failures[0].Message)}
	} else if len(inventory.Kinds) == 0 {
		var none KindState
		if names := prober.Kinds(); len(names) > 0 {
			none.Name = names[0]
		}
		return none
	}
	k := KindState{Found: offer.Found{Kind: inventory.Kinds[0], Devices: inventory.Devices}, Shape: conf.Specs}
	err := h.NVIDIA.shareNodes(&k.Kind)
	if err != nil {
		return KindState{Err: err}
	}
	if k.Links, err = prober.Links(ctx, k.Devices); err != nil {
		slog.Warn("cannot read the links, so only the bus counts", "kind", k.Name, "error", err)
	}
	if len(conf.Kind(k.Name).Hide) > 0 {
		k.Hidden, k.Err = prober.Devices(ctx, k.Name)
		k.Hidden = slices.DeleteFunc(k.Hidden, func(d devices.Device) bool {
			return slices.ContainsFunc(k.Devices, func(shown devices.Device) bool { return shown.Name == d.Name })
		})
	}
	if os.Geteuid() == 0 {
		generate.LinkByNumbers(k.Kind, k.Devices)
	}
	return k
}

// Boot identifies this run of the node's kernel. It is empty if that is unknown.
func (h Host) Boot() string { return hostfs.FS(h.Root).BootID() }
