package driver

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/probe"
	"github.com/davit-project/davit/internal/app/generate"
	"github.com/davit-project/davit/internal/config"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/sys/hostfs"
	"github.com/davit-project/davit/kube/internal/offer"
)

// Host says how to look at the node.
type Host struct {
	// Root holds the node's files, and HostRoot is what the node calls it.
	Root, HostRoot string
	Config         string
	Tiles          bool
	// Listeners is nil if fault events are not wanted.
	Listeners *probe.Listeners
}

// probeResult is the outcome of one kind's probe.
type probeResult struct {
	kind offer.Kind
	// shape is the config's [specs] at that time.
	shape config.Specs
	err   error
}

// probeKinds probes the named kinds, or all. It reads the config anew, and ends its back ends
// afterwards, except for Listeners: a library that stayed loaded would keep the driver from being unloaded.
func (h Host) probeKinds(ctx context.Context, kinds []string) (map[string]probeResult, error) {
	conf, err := config.Load(h.Config)
	if err != nil {
		return nil, err
	}
	// Some partitions are known only from what the node's own davit wrote down.
	if below, err := filepath.Rel(h.HostRoot, conf.StateDir); err == nil && filepath.IsLocal(below) {
		conf.StateDir = hostfs.FS(h.Root).Path(below)
	}
	isRoot := os.Geteuid() == 0
	prober, err := probe.New(probe.Options{
		Config: conf, Root: h.Root, HostRoot: h.HostRoot, Repair: isRoot, Listeners: h.Listeners,
	})
	if err != nil {
		return nil, err
	}
	defer prober.Close()
	if kinds != nil {
		prober = prober.Only(kinds)
	}
	// A claim for any accelerator must get neither a network card nor the node's virtual display.
	isOffered := func(kind string) bool { return devices.Kind{Name: kind}.IsVendors() }
	prober = prober.Only(lists.Filter(prober.Kinds(), isOffered))
	inventory := prober.Inventory(ctx)
	seen := map[string]probeResult{}
	for _, failure := range inventory.Failures {
		seen[failure.Kind] = probeResult{err: errors.New(failure.Message)}
	}
	for _, found := range inventory.Kinds {
		s := probeResult{kind: offer.Kind{Kind: found, Devices: inventory.OfKind(found.Name)}, shape: conf.Specs}
		s.kind.Links, err = prober.Links(ctx, s.kind.Devices)
		if err != nil {
			slog.Warn("cannot read the links, so no device has a linkGroup", "kind", found.Name, "error", err)
		}
		if len(conf.Kind(found.Name).Hide) > 0 {
			s.kind.Hidden, s.err = prober.Devices(ctx, found.Name)
			s.kind.Hidden = slices.DeleteFunc(s.kind.Hidden, func(d devices.Device) bool {
				isSame := func(shown devices.Device) bool { return shown.Name == d.Name }
				return slices.ContainsFunc(s.kind.Devices, isSame)
			})
		}
		if isRoot {
			generate.LinkByNumbers(found, s.kind.Devices)
		}
		seen[found.Name] = s
	}
	// A caller that gave up has learned nothing of the devices.
	return seen, ctx.Err()
}

// boot identifies this run of the node's kernel. It is empty if that is unknown.
func (h Host) boot() string { return hostfs.FS(h.Root).BootID() }
