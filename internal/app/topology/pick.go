package topology

import (
	"cmp"
	"slices"
)

// patience limits a search to a few seconds. It counts looks at a pair, so the result does not depend on the machine.
const patience = 1 << 30

// Pick returns the count places whose weakest pair is strongest, since that pair sets the pace of
// a collective. Among those it takes the highest total, and then the lowest places. The scores are
// symmetric and not negative. The result is exact unless the search ran out of patience.
func Pick(scores [][]int, count int) (chosen []int, exact bool) {
	if count < 1 || count > len(scores) {
		return nil, true
	}
	s := newSearch(scores, count)
	levels := []int{0}
	everyone := make([]int, len(scores))
	for i, row := range scores {
		everyone[i], levels = i, append(levels, row[:i]...)
	}
	slices.Sort(levels)
	for _, floor := range slices.Backward(slices.Compact(levels)) {
		s.floor = floor
		s.seed(everyone)
		if s.extend(everyone, 0); s.best != nil {
			break
		}
	}
	return s.best, s.work < patience
}

// search is a branch and bound over sets in which no pair scores below floor.
type search struct {
	scores [][]int
	count  int
	floor  int
	// partners has each place's others, best first.
	partners [][]int
	// twin is the lowest place that scores the same as this one with everyone else.
	twin []int

	chosen []int
	// gain is each place's total with those chosen.
	gain []int
	// member marks the candidates of the latest bound with its number.
	member       []int
	bounds, work int
	promises     []int
	best         []int
	// needed is the total that a set must reach to replace best.
	needed int
}

func newSearch(scores [][]int, count int) *search {
	n := len(scores)
	s := &search{scores: scores, count: count, partners: make([][]int, n), twin: make([]int, n), gain: make([]int, n), member: make([]int, n)}
	for i, row := range scores {
		s.twin[i] = i
		for j := range n {
			if j != i {
				s.partners[i] = append(s.partners[i], j)
			}
			if j < i && s.twin[i] == i && s.twin[j] == j && s.alike(i, j) {
				s.twin[i] = j
			}
		}
		slices.SortStableFunc(s.partners[i], func(a, b int) int { return cmp.Compare(row[b], row[a]) })
	}
	return s
}

func (s *search) alike(a, b int) bool {
	for other, score := range s.scores[a] {
		if other != a && other != b && score != s.scores[b][other] {
			return false
		}
	}
	return true
}

// seed grows a set greedily from each place. A good one lets the search skip most others.
func (s *search) seed(everyone []int) {
	if s.bound(everyone, s.count) < 0 {
		return
	}
	gain := make([]int, len(everyone))
	for start := range everyone {
		clear(gain)
		set, total, open := []int{}, 0, slices.Clone(everyone)
		for next := start; ; next = slices.MaxFunc(open, func(a, b int) int { return cmp.Compare(gain[a], gain[b]) }) {
			set, total = append(set, next), total+gain[next]
			open = slices.DeleteFunc(open, func(v int) bool { return v == next || s.scores[next][v] < s.floor })
			for _, v := range open {
				gain[v] += s.scores[next][v]
			}
			if len(set) == s.count || len(open) == 0 {
				break
			}
		}
		// An equal total may still replace it, because the search finds the lowest places first.
		if len(set) == s.count && total >= s.needed {
			s.best, s.needed = slices.Sorted(slices.Values(set)), total
		}
	}
}

func (s *search) extend(candidates []int, total int) {
	left := s.count - len(s.chosen)
	if left == 0 {
		if total >= s.needed {
			s.best, s.needed = slices.Clone(s.chosen), total+1
		}
		return
	}
	for len(candidates) >= left && s.work < patience {
		if most := s.bound(candidates, left); most < 0 || total+most < s.needed {
			return
		}
		v := candidates[0]
		var with, without []int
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
		s.chosen, candidates = s.chosen[:len(s.chosen)-1], without
	}
}

func (s *search) credit(candidates []int, v, sign int) {
	for _, u := range candidates {
		s.gain[u] += sign * s.scores[v][u]
	}
}

// bound is the most that adding left of the candidates can bring, or -1 if no such set exists.
// Each brings its gain, and half of its best scores with the others.
func (s *search) bound(candidates []int, left int) int {
	s.bounds++
	for _, v := range candidates {
		s.member[v] = s.bounds
	}
	s.promises = s.promises[:0]
	for _, v := range candidates {
		promise, wanted, row := 2*s.gain[v], left-1, s.scores[v]
		for _, u := range s.partners[v] {
			if s.work++; wanted == 0 || row[u] < s.floor {
				break
			}
			if s.member[u] == s.bounds {
				promise, wanted = promise+row[u], wanted-1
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
