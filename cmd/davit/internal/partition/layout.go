package partition

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"github.com/davit-project/davit/cdi"
	"github.com/davit-project/davit/cmd/internal/monitor"
	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/config"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/state/allocation"
	"github.com/davit-project/davit/internal/text"
	"github.com/davit-project/davit/internal/text/devicename"
)

// planLayouts returns, for each device that the config lays out, the steps that it needs. A device
// that cannot be planned is in the error, and does not keep the others from their layouts.
func (m *Manager) planLayouts(ctx context.Context, kind string) (plans [][]Step, failures error) {
	layouts := layoutsOf(m.config, devicename.KindOf(kind))
	if len(layouts) == 0 {
		return nil, nil
	}
	all, err := m.driver.Devices(ctx, kind)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", kind, err)
	}
	record, err := m.allocations.Read()
	if err != nil {
		return nil, err
	}
	usage := m.newUsage()
	counts, failures := countsByDevice(layouts, kind, all)
	for _, device := range all {
		if _, laidOut := counts[device.Name]; !laidOut {
			continue
		}
		steps, err := m.claimLayout(ctx, usage, record, device, all, counts[device.Name])
		if err != nil {
			failures = errors.Join(failures, err)
		} else if len(steps) > 0 {
			plans = append(plans, steps)
		}
	}
	return plans, failures
}

// claimLayout returns the steps that give a device these counts, and keeps containers from what they disturb.
func (m *Manager) claimLayout(ctx context.Context, usage *monitor.Usage, record allocation.Table,
	device devices.Device, all []devices.Device, counts templateCounts,
) ([]Step, error) {
	state, err := m.stateOf(ctx, device, all, slices.Sorted(maps.Keys(counts))...)
	if err != nil {
		return nil, err
	}
	inUse := func(d devices.Device) bool { return usage.UserOf(record, device, d) != "" }
	steps, err := state.planLayout(counts, inUse, isContainers(record))
	if err != nil {
		return nil, err
	}
	return steps, m.claim(ctx, usage, steps, m.Force)
}

func layoutsOf(c *config.Config, kind devicename.Kind) []config.Layout {
	return lists.Filter(c.Layouts, func(l config.Layout) bool { return kind.Is(l.Kind) })
}

// templateCounts says how many partitions of each template a device should have.
type templateCounts = map[string]int

// countsByDevice gives each device that the layouts name the counts of the last of them.
func countsByDevice(layouts []config.Layout, kind string, all []devices.Device) (map[string]templateCounts, error) {
	counts := map[string]templateCounts{}
	var failures error
	for _, layout := range layouts {
		for _, entry := range layout.Devices {
			named, err := namedBy(entry, kind, all)
			if err != nil {
				failures = errors.Join(failures, layout.Origin.Errorf("%v", err))
			} else if len(named) == 0 {
				slog.Warn(fmt.Sprintf("%s: %q matches no device of %s that can be partitioned", layout.Origin, entry, kind))
			}
			for _, device := range named {
				counts[device.Name] = layout.Partitions
			}
		}
	}
	return counts, failures
}

// namedBy returns the devices that one entry of a layout stands for. `all` and patterns take only partitionable ones.
func namedBy(entry, kind string, all []devices.Device) ([]devices.Device, error) {
	if isAll(entry) {
		return partitionable(all), nil
	}
	if text.IsGlob(entry) {
		matches := func(d devices.Device) bool { return slices.ContainsFunc(d.Names(), devicename.Parse(entry).Matches) }
		return lists.Filter(partitionable(all), matches), nil
	}
	device, err := devices.Find(all, kind, entry)
	if err != nil {
		return nil, err
	}
	return []devices.Device{device}, nil
}

// layoutOf returns a layout that covers a device.
func (m *Manager) layoutOf(device devices.Device) (config.Layout, bool) {
	return lists.Find(layoutsOf(m.config, devicename.KindOf(device.Kind)), func(layout config.Layout) bool {
		return slices.ContainsFunc(layout.Devices, func(entry string) bool {
			named, _ := namedBy(entry, device.Kind, []devices.Device{device})
			return len(named) > 0
		})
	})
}

func isAll(name string) bool { return strings.EqualFold(name, cdi.All) }

func partitionable(all []devices.Device) []devices.Device {
	return lists.Filter(all, func(d devices.Device) bool { return d.Can(devices.CanPartition) })
}
