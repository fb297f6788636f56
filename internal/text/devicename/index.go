package devicename

import (
	"slices"
	"strings"
)

// Index narrows many names down to the few that a typed one can stand for, so that a long request takes linear time.
// It holds their places, by the whole name and by the first digits that a UUID would have.
type Index struct{ byName, byStart map[string][]int }

// NewIndex takes a kind's own names.
func NewIndex(names []string) Index {
	x := Index{make(map[string][]int, len(names)), map[string][]int{}}
	for place, name := range names {
		name = strings.ToLower(name)
		x.byName[name] = append(x.byName[name], place)
		if start := firstDigits(name); start != "" {
			x.byStart[start] = append(x.byStart[start], place)
		}
	}
	return x
}

func firstDigits(name string) string {
	if _, digits := cutPrefix(name); len(digits) >= leastDigitsWithPrefix {
		return digits[:leastDigitsWithPrefix]
	}
	return ""
}

// Candidates returns, in order, the places of the names that Name.Among has to see.
func (x Index) Candidates(n Name) (places []int) {
	for _, spelling := range n.spellings {
		places = append(places, x.byName[spelling]...)
	}
	if len(places) == 0 {
		return x.byStart[firstDigits(n.start)]
	}
	slices.Sort(places)
	return places
}
