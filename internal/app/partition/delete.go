package partition

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/davit-project/davit/devices"
)

// planDeletion removes the named partitions, and makes the named devices whole.
// It looks every name up before anything is deleted, because a driver may renumber what is left.
func (m *Manager) planDeletion(ctx context.Context, names []string) ([]Step, error) {
	var places []place
	whole, chosen := map[place]bool{}, map[place][]string{}
	for _, qualified := range names {
		kind, name, _ := strings.Cut(strings.TrimSpace(qualified), "=")
		target, _, err := m.find(ctx, kind, name)
		if err != nil {
			return nil, err
		}
		at := place{target.Kind, target.Name}
		switch p := target.Partition; {
		case p == nil:
			whole[at] = true
		case p.ID == "":
			return nil, fmt.Errorf("%s is a %s that the hardware fixes, so it cannot be deleted", target.QualifiedName(), p.Type)
		default:
			at.Parent = p.Parent
			chosen[at] = append(chosen[at], p.ID)
		}
		if !slices.Contains(places, at) {
			places = append(places, at)
		}
	}
	var all []Step
	for _, at := range places {
		board, err := m.Board(ctx, at.Kind, at.Parent)
		if err != nil {
			return nil, err
		}
		steps := board.planWhole()
		if !whole[at] {
			steps, err = board.planDelete(slices.DeleteFunc(slices.Clone(board.Partitions), func(d devices.Device) bool {
				return !slices.Contains(chosen[at], d.Partition.ID)
			}))
		}
		if err != nil {
			return nil, err
		}
		all = append(all, steps...)
	}
	return all, nil
}
