// Package partition owns changes to partitions, and resets, the same way for every vendor: planning them, refusing
// those that would disturb a user, making them under their kind's lock, and renewing the specs afterwards.
//
// A change is recorded before it starts. So after a crash the next run knows which device to recover, and
// everything else it learns from the driver.
// While it runs, the record of allocations keeps containers from the devices that it disturbs.
package partition

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"

	"github.com/davit-project/davit/cmd/internal/generate"
	"github.com/davit-project/davit/cmd/internal/monitor"
	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/probe"
	"github.com/davit-project/davit/internal/config"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/state/allocation"
	"github.com/davit-project/davit/internal/state/partitionstate"
	"github.com/davit-project/davit/internal/sys/procs"
	"github.com/davit-project/davit/internal/text/devicename"
)

// Options say how a Manager makes changes.
type Options struct {
	// Root holds the host. Empty means "/".
	Root string
	// DryRun only plans. Force deletes what is in use.
	DryRun, Force bool
	// SpecDir has the specs to renew, and SpecFlags are changes to their shape.
	SpecDir   generate.Dir
	SpecFlags config.Specs
	// Report is told of each step once it is done or, in a dry run, at once.
	Report func(Step)
}

// driver is what a Manager asks of a probe.Prober.
type driver interface {
	Kinds() []string
	Devices(ctx context.Context, kind string) ([]devices.Device, error)
	monitor.Measurer
	Templates(ctx context.Context, parent devices.Device) ([]devices.Template, error)
	GuessTemplate(ctx context.Context, parent devices.Device, name string) (devices.Template, error)
	CreatePartitions(ctx context.Context, parent devices.Device, template string, count int) error
	DeletePartition(ctx context.Context, parent, partition devices.Device) error
	Rejoin(ctx context.Context, parent devices.Device) error
	Mend(ctx context.Context, parent devices.Device) error
}

// Manager is not safe for concurrent use. Several may run at once, because each takes a lock to make changes.
type Manager struct {
	Options
	// The prober takes inventories. The driver is the same one, except in tests.
	prober      *probe.Prober
	driver      driver
	config      *config.Config
	processes   procs.Table
	allocations allocation.Record

	// The rest belongs to the change under way. journal is the part of partitions.json about the locked kinds.
	kinds   []devicename.Kind
	journal partitionstate.Record
	// journalPredatesBoot dates the pending changes that name no boot.
	journalPredatesBoot bool
	// afterLastStep is the kind as the driver showed it then, which spares the next step a look. It may be nil.
	afterLastStep []devices.Device
	// endClaims let containers have the devices again that the change has kept from them.
	endClaims []func()
}

// New changes nothing.
func New(prober *probe.Prober, c *config.Config, o Options) (m *Manager, err error) {
	if o.Root, err = filepath.Abs(cmp.Or(o.Root, "/")); err != nil {
		return nil, err
	}
	m = &Manager{Options: o, prober: prober, driver: prober, config: c, processes: procs.Below(o.Root)}
	m.allocations = allocation.Open(o.Root, m.processes)
	return m, nil
}

func (m *Manager) isLocked(kind string) bool {
	return slices.Contains(m.kinds, devicename.KindOf(kind))
}

func (m *Manager) save() error { return m.journal.Replace(m.config.StateDir, m.isLocked) }

// partitionsOf returns a device's partitions, except those that the hardware fixes.
func partitionsOf(parent string, all []devices.Device) []devices.Device {
	return lists.Filter(all, func(d devices.Device) bool {
		return d.Partition != nil && d.Partition.Parent == parent && d.Partition.ID != ""
	})
}

// stateOf asks for the templates of a device, and takes its partitions from all.
// If the driver lists none, it takes the wanted ones instead, unless the back end rules one out.
func (m *Manager) stateOf(ctx context.Context, device devices.Device, all []devices.Device, wanted ...string) (DeviceState, error) {
	if err := device.Needs(devices.CanPartition); err != nil {
		return DeviceState{}, err
	}
	templates, err := m.driver.Templates(ctx, device)
	if err != nil {
		return DeviceState{}, fmt.Errorf("cannot list the templates of %s: %w", device.QualifiedName(), err)
	}
	if len(templates) == 0 {
		for _, name := range wanted {
			guess, err := m.driver.GuessTemplate(ctx, device, name)
			if err != nil {
				return DeviceState{}, fmt.Errorf("%s has no template %q: %w", device.QualifiedName(), name, err)
			}
			if m.DryRun {
				slog.Warn("the driver lists no templates for " + device.QualifiedName() + " now, so it may yet refuse " + guess.Name)
			}
			templates = append(templates, guess)
		}
	}
	return DeviceState{device, partitionsOf(device.Name, all), templates}, nil
}

// find looks at a kind afresh, and returns one of its devices and all of them.
func (m *Manager) find(ctx context.Context, kind, name string) (devices.Device, []devices.Device, error) {
	all, err := m.driver.Devices(ctx, kind)
	if err != nil {
		return devices.Device{}, nil, fmt.Errorf("%s: %w", kind, err)
	}
	device, err := devices.Find(all, kind, name)
	return device, all, err
}

// findParents looks at a kind once, and returns the named devices and all of them.
// `all` names the healthy ones that can be partitioned.
func (m *Manager) findParents(ctx context.Context, kind string, names []string) (named, all []devices.Device, _ error) {
	all, err := m.driver.Devices(ctx, kind)
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", kind, err)
	}
	if slices.ContainsFunc(names, isAll) {
		named = lists.Filter(partitionable(all), devices.Device.Healthy)
		if len(named) == 0 {
			return nil, nil, fmt.Errorf("no healthy device of %s has the ability %q", kind, devices.CanPartition)
		}
		return named, all, nil
	}
	for _, name := range names {
		device, err := devices.Find(all, kind, name)
		if err != nil {
			return nil, nil, err
		}
		if !slices.ContainsFunc(named, func(d devices.Device) bool { return d.Name == device.Name }) {
			named = append(named, device)
		}
	}
	return named, all, nil
}

// lookAt looks at one device afresh.
func (m *Manager) lookAt(ctx context.Context, parent partitionstate.ParentRef) (DeviceState, error) {
	device, all, err := m.find(ctx, parent.Kind, parent.Parent)
	if err != nil {
		return DeviceState{}, err
	}
	return m.stateOf(ctx, device, all)
}
