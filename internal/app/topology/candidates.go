package topology

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/lists"
)

// Wish says which devices `davit pick` may take.
type Wish struct {
	Count       int
	LeastMemory uint64
	// Busy, if set, rules out what is in use. A whole device is its own parent.
	Busy func(parent, device devices.Device) bool
}

// Candidates returns the members of `all` that meet the wish, or says why there are too few.
// The devices are in an inventory's order.
func (w Wish) Candidates(all []devices.Device) ([]devices.Device, error) {
	var candidates []devices.Device
	var parent devices.Device
	passedOver := map[string]int{}
	for _, d := range all {
		if d.Partition == nil {
			parent = d
		}
		switch {
		case d.Split || d.Partition != nil && !parent.Split:
			// It is not in `all`, so nobody would miss it.
		case d.Reserved():
			passedOver["made for one container"]++
		case !d.Healthy() || !parent.Healthy():
			passedOver["not healthy"]++
		case !d.Usable():
			passedOver["without a node"]++
		case d.MemoryBytes < w.LeastMemory:
			passedOver["with too little or unknown memory"]++
		case w.Busy != nil && w.Busy(parent, d):
			passedOver["in use"]++
		default:
			candidates = append(candidates, d)
		}
	}
	// Two slices of one card are well joined, but not what someone who asks for two devices hopes for.
	whole := lists.Filter(candidates, isWhole)
	if len(whole) >= w.Count {
		return whole, nil
	} else if len(candidates) >= w.Count {
		return candidates, nil
	}
	reasons := lists.Map(slices.Sorted(maps.Keys(passedOver)), func(reason string) string {
		return fmt.Sprint(passedOver[reason], " ", reason)
	})
	shortage := fmt.Sprintf("%d devices are wanted, and %d qualify", w.Count, len(candidates))
	if len(reasons) > 0 {
		shortage += " (" + strings.Join(reasons, ", ") + ")"
	}
	return nil, errors.New(shortage + "; `davit list` shows them all")
}
