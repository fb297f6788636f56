package partition

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/davit-project/davit/devices"
)

// planLayouts returns, for each device that the config lays out, the steps that it needs. A device
// that cannot be planned is in the error, and does not keep the others from their layouts.
func (m *Manager) planLayouts(ctx context.Context) (plans [][]Step, failures error) {
	usage := m.Usage()
	for _, kind := range m.prober.Kinds() {
		boards, counts, err := m.layoutsOf(ctx, kind)
		failures = errors.Join(failures, err)
		for _, board := range boards {
			steps, err := board.planLayout(counts[board.Device.Name],
				func(d devices.Device) bool { return usage.UserOf(board.Device, d) != "" },
				func(d devices.Device) bool { return m.leaseOf(d) != nil })
			if err == nil {
				err = m.check(steps)
			}
			if failures = errors.Join(failures, err); err == nil && len(steps) > 0 {
				plans = append(plans, steps)
			}
		}
	}
	return plans, failures
}

func (m *Manager) layoutsOf(ctx context.Context, kind string) (boards []Board, counts map[string]map[string]int, failures error) {
	var all []devices.Device
	counts = map[string]map[string]int{}
	for _, layout := range m.config.Layouts {
		if !strings.EqualFold(layout.Kind, kind) {
			continue
		}
		if all == nil {
			var err error
			if all, err = m.prober.Devices(ctx, kind); err != nil {
				return nil, nil, fmt.Errorf("%s: %w", kind, err)
			}
		}
		if slices.Contains(layout.Devices, "all") {
			for _, device := range all {
				if device.Can(devices.CanPartition) {
					counts[device.Name] = layout.Partitions
				}
			}
		}
		for _, name := range layout.Devices {
			if device, err := devices.Find(all, kind, name); err == nil {
				counts[device.Name] = layout.Partitions
			} else if name != "all" {
				failures = errors.Join(failures, layout.Origin.Errorf("%v", err))
			}
		}
	}
	for _, device := range all {
		if _, laidOut := counts[device.Name]; laidOut {
			board, err := m.board(ctx, device, all)
			if failures = errors.Join(failures, err); err == nil {
				boards = append(boards, board)
			}
		}
	}
	return boards, counts, failures
}
