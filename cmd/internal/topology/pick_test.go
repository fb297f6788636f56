package topology

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/davit-project/davit/devices"
)

func bruteForce(scores [][]Score, count int) []int { return bruteForceWithFirst(scores, 0, count) }

func bruteForceWithFirst(scores [][]Score, first, count int) []int {
	var best []int
	bestWeakest, bestTotal := -1, -1
	var try func(set []int, from int)
	try = func(set []int, from int) {
		if len(set) < count {
			for v := from; v < len(scores); v++ {
				try(append(set, v), v+1)
			}
			return
		}
		weakest, total := math.MaxInt, 0
		for i, a := range set[first:] {
			for _, b := range set[:first+i] {
				weakest, total = min(weakest, int(scores[a][b])), total+int(scores[a][b])
			}
		}
		if weakest > bestWeakest || weakest == bestWeakest && total > bestTotal {
			best, bestWeakest, bestTotal = slices.Clone(set), weakest, total
		}
	}
	var required []int
	for v := range first {
		required = append(required, v)
	}
	try(required, first)
	return best
}

func matrix(n int, score func(i, j int) int) [][]Score {
	scores := make([][]Score, n)
	for i := range scores {
		scores[i] = make([]Score, n)
		for j := range i {
			scores[i][j] = Score(score(i, j))
			scores[j][i] = scores[i][j]
		}
	}
	return scores
}

// machine puts devices at random on a PCI tree, and joins islands of them with a fabric that has lost some links.
func machine(r *rand.Rand, n, island int, faults float64) [][]Score {
	all := make([]devices.Device, n)
	var links []devices.Link
	for i := range all {
		numa, root, port := r.IntN(4), r.IntN(2), r.IntN(2)
		bridges := []string{fmt.Sprint("port", port), "switch", fmt.Sprint("slot", i)}
		all[i] = devices.Device{Kind: "a/b", Name: fmt.Sprint(i), NUMANode: &numa,
			PCI: &devices.PCI{Root: fmt.Sprint(numa, root), Bridges: bridges}}
		for j := i / island * island; j < i; j++ {
			link := devices.Link{From: fmt.Sprint(i), To: fmt.Sprint(j), Fabric: "F", Count: 18}
			if r.Float64() < faults {
				link.Count -= 1 + r.IntN(3)
			}
			links = append(links, link)
		}
	}
	return New(all, map[string][]devices.Link{"a/b": links}).Scores(all)
}

var shapes = []struct {
	name string
	make func(r *rand.Rand, n int) [][]Score
}{
	{"uniform", func(_ *rand.Rand, n int) [][]Score { return matrix(n, func(int, int) int { return 7 }) }},
	{"bus", func(r *rand.Rand, n int) [][]Score { return machine(r, n, 1, 0) }},
	{"pairs", func(r *rand.Rand, n int) [][]Score { return machine(r, n, 2, 0) }},
	{"islands-of-6", func(r *rand.Rand, n int) [][]Score { return machine(r, n, 6, 0) }},
	{"islands-of-8", func(r *rand.Rand, n int) [][]Score { return machine(r, n, 8, 0.1) }},
	{"switched", func(r *rand.Rand, n int) [][]Score { return machine(r, n, n, 0.05) }},
	{"random-6-levels", func(r *rand.Rand, n int) [][]Score {
		return matrix(n, func(int, int) int { return r.IntN(6) })
	}},
	{"random-100-levels", func(r *rand.Rand, n int) [][]Score {
		return matrix(n, func(int, int) int { return r.IntN(100) })
	}},
}

func TestPickEqualsBruteForce(t *testing.T) {
	for _, shape := range shapes {
		for seed := range uint64(300) {
			r := rand.New(rand.NewPCG(seed, 0))
			n := 1 + r.IntN(14)
			scores, count := shape.make(r, n), 1+r.IntN(n)
			got, exact := Pick(scores, count)
			if want := bruteForce(scores, count); !exact || !slices.Equal(got, want) {
				t.Fatalf("%s, seed %d, %d of %d: got %v, want %v", shape.name, seed, count, n, got, want)
			}
		}
	}
}

func TestBusPath(t *testing.T) {
	at := func(numa int, root string, bridges ...string) devices.Device {
		return devices.Device{NUMANode: &numa, PCI: &devices.PCI{Root: root, Bridges: bridges}}
	}
	from := at(0, "r0", "port", "up", "down0")
	for want, to := range map[devices.Path]devices.Device{
		devices.OneSwitch:    at(0, "r0", "port", "up", "down1"),
		devices.ManySwitches: at(0, "r0", "port", "up", "down1", "up2", "down0"),
		devices.HostBridge:   at(0, "r0", "port2"),
		devices.SameNUMA:     at(0, "r1", "port"),
		devices.AcrossNUMA:   at(1, "r2"),
		devices.UnknownPath:  {},
	} {
		if got, back := busPath(&from, &to), busPath(&to, &from); got != want || back != want {
			t.Errorf("got %q and back %q, want %q", got, back, want)
		}
	}
}

func BenchmarkPick8Of64(b *testing.B) {
	for _, shape := range shapes {
		var hosts [][][]Score
		for seed := range uint64(10) {
			hosts = append(hosts, shape.make(rand.New(rand.NewPCG(seed, 0)), 64))
		}
		b.Run(shape.name, func(b *testing.B) {
			for i := 0; b.Loop(); i++ {
				if _, exact := Pick(hosts[i%len(hosts)], 8); !exact {
					b.Fatal("the search gave up")
				}
			}
		})
	}
}

func TestPickWithFirstIsTheBestSetThatHasThem(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for _, shape := range shapes {
		for range 40 {
			scores := shape.make(r, 9)
			first := 1 + r.IntN(3)
			count := first + r.IntN(5)
			got, exact := PickWithFirst(scores, first, count)
			if want := bruteForceWithFirst(scores, first, count); !exact || !slices.Equal(got, want) {
				t.Fatalf("%s, %d of %d: got %v, want %v in %v", shape.name, first, count, got, want, scores)
			}
		}
	}
}

// Two squares have more links than a chain, but no traffic passes from one to the other.
func TestPickPrefersASetThatItsFabricConnects(t *testing.T) {
	const linked = fabricScore + scorePerLink
	scores := make([][]Score, 16)
	for i := range scores {
		scores[i] = make([]Score, len(scores))
	}
	join := func(a, b int) { scores[a][b], scores[b][a] = linked, linked }
	for i := range 8 {
		join(i, i/4*4+(i+1)%4)
		join(8+i, 8+min(i+1, 7))
	}
	scores[15][15] = 0
	for _, c := range []struct {
		first, count int
		want         []int
	}{
		{0, 4, []int{0, 1, 2, 3}},
		{0, 8, []int{8, 9, 10, 11, 12, 13, 14, 15}},
		{1, 8, []int{0, 1, 2, 3, 4, 5, 6, 7}},
		{0, 9, []int{0, 1, 2, 3, 4, 5, 6, 7, 8}},
	} {
		if got, exact := PickWithFirst(scores, c.first, c.count); !slices.Equal(got, c.want) || !exact {
			t.Errorf("%d with the first %d: got %v, want %v", c.count, c.first, got, c.want)
		}
	}
}
