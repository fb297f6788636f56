package topology

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/lists"
)

func TestCandidates(t *testing.T) {
	node := devices.Access{Nodes: []string{"/dev/card"}}
	partOf := func(parent string) *devices.Partition { return &devices.Partition{Parent: parent} }
	all := []devices.Device{
		{Name: "0", Access: node, MemoryBytes: 80},
		{Name: "0:0", Access: node, Partition: partOf("0")},
		{Name: "1", Access: node, Split: true},
		{Name: "1:0", Access: node, Partition: partOf("1")},
		{Name: "2", Access: node, Split: true, Health: devices.HealthOf([]string{"hot"})},
		{Name: "2:0", Access: node, Partition: partOf("2")},
		{Name: "3"},
	}
	adaHas0 := func(parent, _ devices.Device) string { return map[string]string{"0": "ada"}[parent.Name] }
	for want, request := range map[string]Request{
		"[0]":     {Count: 1},
		"[0 1:0]": {Count: 2},
		"[1:0]":   {Count: 1, UserOf: adaHas0},

		"2 qualify (1 not healthy, 1 without a node)": {Count: 3},
		"1 in use by ada":                     {Count: 2, UserOf: adaHas0},
		"2 with too little or unknown memory": {Count: 1, LeastMemory: 81},
	} {
		candidates, err := request.Candidates(all)
		var names []string
		for _, candidate := range candidates {
			names = append(names, candidate.Name)
		}
		if got := fmt.Sprint(names, err); !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

// Leaving out spare devices must not change the choice.
func TestBestEqualsASearchOfAllCandidates(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		var whole, candidates []devices.Device
		var links []devices.Link
		for i := range 2 + random.IntN(8) {
			d := devices.Device{Kind: "a/b", Name: fmt.Sprint(i), NUMANode: new(random.IntN(2))}
			d.PCI = &devices.PCI{Root: fmt.Sprint(*d.NUMANode), Bridges: []string{"a", "b"}[:random.IntN(3)]}
			if i > 0 && random.IntN(4) == 0 {
				links = append(links, devices.Link{From: d.Name, To: "0", Fabric: "x"})
			}
			whole = append(whole, d)
			parts := random.IntN(2) * random.IntN(5)
			for part := range parts {
				candidates = append(candidates, devices.Device{Kind: d.Kind, Name: fmt.Sprint(i, ":", part), Partition: &devices.Partition{Parent: d.Name}})
			}
			if parts == 0 {
				candidates = append(candidates, d)
			}
		}
		g, count := New(whole, map[string][]devices.Link{"a/b": links}), 1+random.IntN(len(candidates))
		want, _ := Pick(g.Scores(candidates), count)
		got, exact := g.Best(candidates, Request{Count: count})
		if !exact || !slices.EqualFunc(got, want, func(d devices.Device, at int) bool { return d.Name == candidates[at].Name }) {
			t.Fatalf("got %v, want the places %v", lists.Map(got, devices.Device.QualifiedName), want)
		}
	}
}

func TestBestSaysWhenItHasNotSearchedEveryDevice(t *testing.T) {
	var all []devices.Device
	for i := range 2 * mostSearched {
		all = append(all, devices.Device{Kind: "a/b", Name: fmt.Sprint(i), NUMANode: new(i)})
	}
	for count, wantExact := range map[int]bool{2: false, mostSearched + 1: false, len(all): true} {
		if got, exact := New(all, nil).Best(all, Request{Count: count}); len(got) != count || exact != wantExact {
			t.Errorf("%d: got %d devices, exact: %t", count, len(got), exact)
		}
	}
}
