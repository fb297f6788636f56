package topology

import (
	"fmt"
	"strings"
	"testing"

	"github.com/davit-project/davit/devices"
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
