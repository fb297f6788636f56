package partition

import (
	"context"
	"fmt"
	"strings"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/state/partitionstate"
)

// planDeletion removes the named partitions, and makes the named devices whole.
// It looks every name up before anything is deleted, because a driver may renumber what is left.
func (m *Manager) planDeletion(ctx context.Context, names []string) ([]Step, error) {
	var targets []devices.Device
	for _, qualified := range names {
		kind, name, _ := strings.Cut(strings.TrimSpace(qualified), "=")
		target, _, err := m.find(ctx, kind, name)
		if err != nil {
			return nil, err
		}
		if p := target.Partition; p != nil && p.ID == "" {
			return nil, fmt.Errorf("%s is a %s that the hardware fixes, so it cannot be deleted",
				target.QualifiedName(), p.Type)
		}
		targets = append(targets, target)
	}
	var all []Step
	for _, parent := range lists.Union(lists.Map(targets, partitionstate.ParentOf)) {
		state, err := m.lookAt(ctx, parent)
		if err != nil {
			return nil, err
		}
		steps, err := state.planDelete(lists.Filter(targets, func(d devices.Device) bool { return partitionstate.ParentOf(d) == parent }))
		if err != nil {
			return nil, err
		}
		all = append(all, steps...)
	}
	return all, nil
}
