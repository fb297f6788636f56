package partition

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/config"
	"github.com/davit-project/davit/internal/lists"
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
		names := layout.Devices
		if slices.Contains(names, "all") {
			names = append(partitionable(all), lists.Filter(names, func(name string) bool { return name != "all" })...)
		}
		for _, name := range names {
			if device, err := devices.Find(all, kind, name); err == nil {
				counts[device.Name] = layout.Partitions
			} else {
				failures = errors.Join(failures, layout.Origin.Errorf("%v", err))
			}
		}
	}
	return counts, failures
}

// partitionable returns the names of the devices that have the ability.
func partitionable(all []devices.Device) []string {
	able := lists.Filter(all, func(d devices.Device) bool { return d.Can(devices.CanPartition) })
	return lists.Map(able, func(d devices.Device) string { return d.Name })
}
