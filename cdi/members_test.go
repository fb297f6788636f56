package cdi

import (
	"slices"
	"testing"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/lists"
)

func TestWhatAllHolds(t *testing.T) {
	node := devices.Access{Nodes: []string{"/dev/x"}}
	ofKind := []devices.Device{
		{Name: "whole", Access: node},
		{Name: "tile", Access: node, Partition: &devices.Partition{Parent: "whole"}},
		{Name: "split", Access: node, Split: true},
		{Name: "slice", Access: node, Partition: &devices.Partition{Parent: "split"}},
		{Name: "leased", Access: node, Partition: &devices.Partition{Parent: "split", Reserved: true}},
		{Name: "unhealthy", Access: node, Health: devices.HealthOf([]string{"hot"})},
		{Name: "lost", Health: &devices.Health{State: devices.Lost}},
		{Name: "without a node"},
	}
	name := func(d devices.Device) string { return d.Name }
	if got := lists.Map(MembersOfAll(ofKind), name); !slices.Equal(got, []string{"whole", "slice", "unhealthy"}) {
		t.Errorf("all holds %q", got)
	}
	if got := lists.Map(membersWithLost(ofKind), name); !slices.Equal(got, []string{"whole", "slice", "unhealthy", "lost"}) {
		t.Errorf("with the lost ones, it holds %q", got)
	}
}
