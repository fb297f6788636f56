package topology

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/lists"
)

// Request says which devices `davit pick` may take.
type Request struct {
	Count       int
	LeastMemory uint64
	// UserOf, if set, rules out what is in use, by naming its user. A whole device is its own parent.
	UserOf func(parent, device devices.Device) string
	// IsPreferred, if set, names the devices to take first.
	IsPreferred func(devices.Device) bool
}

func (r Request) prefers(d devices.Device) bool { return r.IsPreferred != nil && r.IsPreferred(d) }

func (r Request) userOf(parent, device devices.Device) string {
	if r.UserOf == nil {
		return ""
	}
	return r.UserOf(parent, device)
}

// Candidates returns the members of `all` that meet the request, or says why there are too few.
// The devices are in an inventory's order.
func (r Request) Candidates(all []devices.Device) ([]devices.Device, error) {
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
		case d.Cordon != nil:
			passedOver["cordoned"]++
		case !d.Healthy() || !parent.Healthy():
			passedOver["not healthy"]++
		case !d.Usable():
			passedOver["without a node"]++
		case d.MemoryBytes < r.LeastMemory:
			passedOver["with too little or unknown memory"]++
		default:
			if user := r.userOf(parent, d); user != "" {
				passedOver["in use by "+user]++
			} else {
				candidates = append(candidates, d)
			}
		}
	}
	// Two slices of one card are well joined, but not what someone who asks for two devices hopes for.
	whole := lists.Filter(candidates, func(d devices.Device) bool { return isWhole(d) || r.prefers(d) })
	if len(whole) >= r.Count {
		return whole, nil
	} else if len(candidates) >= r.Count {
		return candidates, nil
	}
	reasons := lists.Map(slices.Sorted(maps.Keys(passedOver)), func(reason string) string {
		return fmt.Sprint(passedOver[reason], " ", reason)
	})
	shortage := fmt.Sprintf("%d devices are wanted, and %d qualify", r.Count, len(candidates))
	const mostReasons = 8
	if len(reasons) > mostReasons {
		reasons = append(reasons[:mostReasons], "and more")
	}
	if len(reasons) > 0 {
		shortage += " (" + strings.Join(reasons, ", ") + ")"
	}
	return nil, errors.New(shortage + "; `davit list` shows them all")
}

// Best returns as many of the candidates as a request wants: those that it prefers, and then the best connected.
// They are the best of those tried unless the search was exact.
func (g Graph) Best(candidates []devices.Device, r Request) (_ []devices.Device, exact bool) {
	preferred := lists.Filter(candidates, r.prefers)
	if len(preferred) >= r.Count {
		return preferred[:r.Count], true
	}
	others := slices.DeleteFunc(slices.Clone(candidates), r.prefers)
	count := r.Count - len(preferred)
	others, places := g.withoutSpares(others, count)
	// An inventory is in bus order, so a run of it is well joined.
	searched := others[:min(len(others), max(count, mostSearched))]
	isComplete := places == 1 || len(searched) == len(others)
	if places == 1 || len(searched) == count {
		return append(preferred, searched[:count]...), isComplete
	}
	best, exact := Pick(g.Scores(searched), count)
	return append(preferred, lists.Map(best, func(at int) devices.Device { return searched[at] })...), exact && isComplete
}

// mostSearched bounds a search, which needs a score for each pair. A fabric has no more devices than this.
const mostSearched = 256

// withoutSpares keeps at most count devices of each place, and counts the places.
// Devices of one place score the same with every other, so the later ones make no set better.
func (g Graph) withoutSpares(candidates []devices.Device, count int) (_ []devices.Device, places int) {
	isLinked := map[string]bool{}
	for ends := range g.reported {
		isLinked[ends[0]] = true
	}
	isSplit := lists.Set(lists.Map(slices.DeleteFunc(slices.Clone(candidates), isWhole), cardOf))
	taken := map[string]int{}
	kept := lists.Filter(candidates, func(d devices.Device) bool {
		place := cardOf(d)
		if !isLinked[place] && !isSplit[place] {
			pci := cmp.Or(d.PCI, &devices.PCI{})
			place = fmt.Sprint(pci.Root, pci.Bridges, *cmp.Or(d.NUMANode, new(-1)))
		}
		taken[place]++
		return taken[place] <= count
	})
	return kept, len(taken)
}
