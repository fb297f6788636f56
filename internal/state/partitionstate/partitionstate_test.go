package partitionstate

import (
	"slices"
	"testing"

	"github.com/davit-project/davit/devices"
)

func TestWhichPartitionsAreReserved(t *testing.T) {
	parent := ParentRef{"vendor.com/gpu", "0"}
	lease := Lease{ParentRef: parent, ID: "1", Template: "half"}
	together := lease
	together.Together = true
	creation := Pending{ParentRef: parent, RollBack: true, Template: "half", Before: []string{"1"}}
	for title, c := range map[string]struct {
		record Record
		want   []string
	}{
		"no lease":                   {Record{}, nil},
		"a lease":                    {Record{Leases: []Lease{lease}}, []string{"1"}},
		"the spares of a lease":      {Record{Leases: []Lease{together}}, []string{"1", "2"}},
		"a lease that is being made": {Record{Pending: []Pending{creation}}, []string{"2"}},
		"a partition made by a user": {Record{Pending: []Pending{{ParentRef: parent}}}, nil},
	} {
		var got []string
		for _, p := range []devices.Partition{
			{Parent: "0", ID: "1", Template: "half"}, {Parent: "0", ID: "2", Template: "half"},
			{Parent: "0", ID: "1", Template: "quarter"}, {Parent: "1", ID: "1", Template: "half"},
		} {
			if c.record.Reserves(devices.Device{Kind: parent.Kind, Partition: &p}) {
				got = append(got, p.ID)
			}
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s reserves %v, want %v", title, got, c.want)
		}
	}
}
