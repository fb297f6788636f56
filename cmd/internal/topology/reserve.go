package topology

import (
	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/state/holds"
)

// Unheld returns the wish for devices that nobody holds.
func (w Wish) Unheld(table holds.Table) Wish {
	userOf := w.userOf
	w.UserOf = func(parent, device devices.Device) string {
		if hold, isHeld := table.HoldOn(holds.DeviceOf(device)); isHeld {
			return hold.Holder().String()
		}
		return userOf(parent, device)
	}
	return w
}

// Reserve picks the best-connected devices of one kind that meet the wish and that nobody holds,
// and keeps them for the container that a process is creating.
func (g Graph) Reserve(dir holds.Dir, creator holds.Process, token string, wish Wish,
	ofKind []devices.Device) (chosen []devices.Device, err error) {
	err = dir.Reserve(creator, token, func(table holds.Table) ([]holds.Device, error) {
		candidates, err := wish.Unheld(table).Candidates(ofKind)
		if err != nil {
			return nil, err
		}
		best, _ := Pick(g.Scores(candidates), wish.Count)
		chosen = lists.Map(best, func(at int) devices.Device { return candidates[at] })
		return lists.Map(chosen, holds.DeviceOf), nil
	})
	if err != nil {
		return nil, err
	}
	return chosen, nil
}
