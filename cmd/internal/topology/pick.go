package topology

import (
	"cmp"
	"maps"
	"slices"

	"github.com/davit-project/davit/internal/lists"
)

// maxWork limits a search to a few seconds. It counts looks at a pair, so the result is the same on any machine.
const maxWork = 1 << 30

// Pick returns the count indexes whose weakest pair is strongest, since that pair sets the pace of
// a collective operation. Among those it takes one that a fabric connects, then the highest total, and then
// the lowest indexes. The scores are symmetric and not negative.
// The result is exact unless the search reached maxWork.
func Pick(scores [][]Score, count int) (chosen []int, exact bool) {
	return PickWithFirst(scores, 0, count)
}

// PickWithFirst is Pick for a set that must have the first indexes. Pairs of those alone do not count.
// With such indexes, a search that reaches maxWork may find no set at all.
func PickWithFirst(scores [][]Score, first, count int) (chosen []int, exact bool) {
	if count < max(first, 1) || count > len(scores) {
		return nil, true
	}
	levels := map[Score]bool{0: true}
	everyone := make([]index, len(scores))
	for i, row := range scores {
		everyone[i] = index(i)
		for _, score := range row[:i] {
			levels[score] = true
		}
	}
	s := newSearch(scores, everyone, count)
	s.chosen = slices.Clone(everyone[:first])
	for _, v := range s.chosen {
		s.credit(everyone[first:], v, 1)
	}
	for _, floor := range slices.Backward(slices.Sorted(maps.Keys(levels))) {
		s.floor = floor
		if s.run(everyone, first); s.best != nil {
			break
		}
	}
	// In a ring or a torus, two islands can have more links than any connected set.
	spansEnough := func(v index) bool { return s.reach(v, everyone) >= count }
	if islands := s.best; islands != nil && !s.isConnected(islands) && slices.ContainsFunc(everyone, spansEnough) {
		s.best, s.needed, s.mustConnect = nil, 0, true
		if s.run(everyone, first); s.best == nil {
			s.best = islands
		}
	}
	return lists.Map(s.best, func(i index) int { return int(i) }), s.work < maxWork
}

// run searches at the current floor.
func (s *search) run(everyone []index, first int) {
	if first == 0 {
		s.seed(everyone)
	}
	isBelowFloor := func(score Score) bool { return score < s.floor }
	s.extend(lists.Filter(everyone[first:], func(v index) bool {
		return !slices.ContainsFunc(s.scores[v][:first], isBelowFloor)
	}), 0)
}

// reach counts the members of a set to which a fabric leads from one of them, without leaving the set.
func (s *search) reach(start index, set []index) int {
	reached := []index{start}
	rest := lists.Without(set, reached)
	for i := 0; i < len(reached); i++ {
		s.work += len(rest)
		rest = slices.DeleteFunc(rest, func(v index) bool {
			isLinked := s.scores[reached[i]][v] >= fabricScore
			if isLinked {
				reached = append(reached, v)
			}
			return isLinked
		})
	}
	return len(reached)
}

func (s *search) isConnected(set []index) bool { return s.reach(set[0], set) == len(set) }

// beats reports whether a complete set replaces the best one.
func (s *search) beats(set []index, total int) bool {
	return total >= s.needed && (!s.mustConnect || s.isConnected(set))
}

// index is a device's. The search keeps millions, and a kind has few enough devices for this type.
type index uint16

// search is a branch and bound over sets in which no pair scores below floor.
type search struct {
	scores [][]Score
	count  int
	floor  Score
	// mustConnect admits only the sets that a fabric connects.
	mustConnect bool
	// partners has each device's others, best first.
	partners [][]index
	// twin is the lowest index that scores the same as this one with everyone else.
	twin []int

	chosen []index
	// gain is each device's total with those chosen.
	gain []int
	// member[v] equals bounds, the number of calls of bound, if v is a candidate in the latest call.
	member       []int
	bounds, work int
	// promises is bound's buffer, kept to spare the allocation.
	promises []int
	best     []index
	// needed is the total that a set must reach to replace best.
	needed int
}

func newSearch(scores [][]Score, everyone []index, count int) *search {
	n := len(scores)
	s := &search{scores: scores, count: count,
		partners: make([][]index, n), twin: make([]int, n), gain: make([]int, n), member: make([]int, n)}
	for i, row := range scores {
		s.twin[i] = slices.IndexFunc(everyone, func(j index) bool { return s.alike(i, int(j)) })
		s.partners[i] = slices.Delete(slices.Clone(everyone), i, i+1)
		slices.SortStableFunc(s.partners[i], func(a, b index) int { return cmp.Compare(row[b], row[a]) })
	}
	return s
}

// alike reports whether two devices score the same with every other one.
func (s *search) alike(a, b int) bool {
	for other, score := range s.scores[a] {
		if other != a && other != b && score != s.scores[b][other] {
			return false
		}
	}
	return true
}

// seed grows a set greedily from each device. A good one lets the search skip most others.
func (s *search) seed(everyone []index) {
	if s.bound(everyone, s.count) < 0 {
		return
	}
	gain := make([]int, len(everyone))
	byGain := func(a, b index) int { return cmp.Compare(gain[a], gain[b]) }
	var set, open []index
	for _, start := range everyone {
		if s.work >= maxWork && s.best != nil {
			return
		}
		clear(gain)
		set = set[:0]
		open = append(open[:0], everyone...)
		total := 0
		for next := start; ; next = slices.MaxFunc(open, byGain) {
			set = append(set, next)
			total += gain[next]
			open = slices.DeleteFunc(open, func(v index) bool { return v == next || s.scores[next][v] < s.floor })
			s.work += len(open)
			for _, v := range open {
				gain[v] += int(s.scores[next][v])
			}
			if len(set) == s.count || len(open) == 0 {
				break
			}
		}
		// An equal total may still replace it, because the search finds the lowest indexes first.
		if len(set) == s.count && s.beats(set, total) {
			s.best = slices.Sorted(slices.Values(set))
			s.needed = total
		}
	}
}

// extend completes the chosen set, whose scores add up to total, in every way that can beat the best one.
func (s *search) extend(candidates []index, total int) {
	left := s.count - len(s.chosen)
	if left == 0 {
		if s.beats(s.chosen, total) {
			s.best = slices.Clone(s.chosen)
			s.needed = total + 1
		}
		return
	}
	for len(candidates) >= left && s.work < maxWork {
		if most := s.bound(candidates, left); most < 0 || total+most < s.needed {
			return
		}
		v := candidates[0]
		with := make([]index, 0, len(candidates))
		var without []index
		for _, u := range candidates[1:] {
			if s.scores[v][u] >= s.floor {
				with = append(with, u)
			}
			// A set with v's twin and without v is no better than the one with the two swapped.
			if s.twin[u] != s.twin[v] {
				without = append(without, u)
			}
		}
		s.chosen = append(s.chosen, v)
		s.credit(with, v, 1)
		s.extend(with, total+s.gain[v])
		s.credit(with, v, -1)
		s.chosen = s.chosen[:len(s.chosen)-1]
		candidates = without
	}
}

// credit adds their scores with v to the gain of the candidates or, with a sign of -1, takes them off again.
func (s *search) credit(candidates []index, v index, sign int) {
	for _, u := range candidates {
		s.gain[u] += sign * int(s.scores[v][u])
	}
}

// bound is the most that adding left of the candidates can bring, or -1 if no such set exists.
// Each brings its gain, and half of its best scores with the others.
func (s *search) bound(candidates []index, left int) int {
	s.bounds++
	for _, v := range candidates {
		s.member[v] = s.bounds
	}
	s.promises = s.promises[:0]
	for _, v := range candidates {
		promise := 2 * s.gain[v] // doubled, so that halves stay whole numbers
		wanted := left - 1
		row := s.scores[v]
		for _, u := range s.partners[v] {
			s.work++
			if wanted == 0 || row[u] < s.floor {
				break
			}
			if s.member[u] == s.bounds {
				promise += int(row[u])
				wanted--
			}
		}
		if wanted == 0 {
			s.promises = append(s.promises, promise)
		}
	}
	if len(s.promises) < left {
		return -1
	}
	slices.Sort(s.promises)
	most := 0
	for _, promise := range s.promises[len(s.promises)-left:] {
		most += promise
	}
	return most / 2
}
