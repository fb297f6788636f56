package partition

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"github.com/davit-project/davit/cdi"
	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/config"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/text"
	"github.com/davit-project/davit/internal/text/devicename"
)

// planLayouts returns, for each device that the config lays out, the steps that it needs. A device
// that cannot be planned is in the error, and does not keep the others from their layouts.
func (m *Manager) planLayouts(ctx context.Context) (plans [][]Step, failures error) {
	usage := m.usage()
	for _, kind := range m.driver.Kinds() {
		layouts := lists.Filter(m.config.Layouts, func(l config.Layout) bool { return strings.EqualFold(l.Kind, kind) })
		if len(layouts) == 0 {
			continue
		}
		all, err := m.driver.Devices(ctx, kind)
		if err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s: %w", kind, err))
			continue
		}
		counts, err := countsByDevice(layouts, kind, all)
		failures = errors.Join(failures, err)
		for _, device := range all {
			if _, laidOut := counts[device.Name]; !laidOut {
				continue
			}
			var steps []Step
			state, err := m.stateOf(ctx, device, all)
			if err == nil {
				state, err = m.withTemplates(ctx, state, slices.Sorted(maps.Keys(counts[device.Name]))...)
			}
			if err == nil {
				inUse := func(d devices.Device) bool { return usage.userOf(device, d) != "" }
				steps, err = state.planLayout(counts[device.Name], inUse, m.isLeased)
			}
			if err := cmp.Or(err, m.refuseIfUsed(steps)); err != nil {
				failures = errors.Join(failures, err)
			} else if len(steps) > 0 {
				plans = append(plans, steps)
			}
		}
	}
	return plans, failures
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
	return lists.Find(m.config.Layouts, func(layout config.Layout) bool {
		return strings.EqualFold(layout.Kind, device.Kind) && slices.ContainsFunc(layout.Devices, func(entry string) bool {
			named, _ := namedBy(entry, device.Kind, []devices.Device{device})
			return len(named) > 0
		})
	})
}

func isAll(name string) bool { return strings.EqualFold(name, cdi.All) }

func partitionable(all []devices.Device) []devices.Device {
	return lists.Filter(all, func(d devices.Device) bool { return d.Can(devices.CanPartition) })
}
