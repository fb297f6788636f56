package allocation

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/lists"
)

// Table is the record at one moment.
type Table struct {
	// Entries count, oldest first.
	Entries []Entry
	// Leftovers are those of this boot whose container has ended, and whose partition is still to be deleted.
	Leftovers []Entry

	// byWhole finds the allocations of a device and its partitions, so that no question goes through all entries.
	byWhole map[Device][]Allocation
	damaged []Allocation
}

// Allocation is one device of an entry.
type Allocation struct {
	Device
	Entry *Entry
}

// NewTable indexes entries that count.
func NewTable(entries ...Entry) Table {
	t := Table{Entries: entries, byWhole: map[Device][]Allocation{}}
	for i, e := range entries {
		if e.isDamaged {
			t.damaged = append(t.damaged, Allocation{Device{Use: Exclusive}, &entries[i]})
		}
		for _, device := range e.Devices {
			if whole := device.WholeKey(); device.Use != Monitoring {
				t.byWhole[whole] = append(t.byWhole[whole], Allocation{device, &entries[i]})
			}
		}
	}
	return t
}

// On returns the allocations of a device, of its parent and of its partitions.
func (t Table) On(d Device) []Allocation {
	overlaps := func(a Allocation) bool { return a.Part == d.Part || a.Part == "" || d.Part == "" }
	return append(lists.Filter(t.byWhole[d.WholeKey()], overlaps), t.damaged...)
}

// Without returns the table without some of its entries.
func (t Table) Without(leaveOut func(Entry) bool) Table {
	rest := NewTable(slices.DeleteFunc(slices.Clone(t.Entries), leaveOut)...)
	rest.Leftovers = t.Leftovers
	return rest
}

// WithPartitions returns the entries that have one, be their containers running or not.
func (t Table) WithPartitions() []Entry {
	return append(lists.Filter(t.Entries, func(e Entry) bool { return e.Partition != nil }), t.Leftovers...)
}

// Reserves reports whether a partition was made for a single container.
func (t Table) Reserves(d devices.Device) bool {
	tag := partitionTag(d.Kind, d.Partition.Parent, d.Partition.ID) + suffix
	return slices.ContainsFunc(t.WithPartitions(), func(e Entry) bool { return e.Partition.Reserves(d) }) ||
		slices.ContainsFunc(t.damaged, func(a Allocation) bool { return strings.HasSuffix(a.Entry.files[0], tag) })
}

// Holder returns the container that keeps others from a device, or from one of its parts.
// A device that the config makes exclusive has every container on it for a holder, whenever that started.
func (t Table) Holder(d devices.Device) (*Entry, bool) {
	held, isHeld := lists.Find(t.On(DeviceOf(d)), func(a Allocation) bool {
		return a.Entry.Stage != Partitioning && (d.Exclusive || a.Use != Shared)
	})
	return held.Entry, isHeld
}

// refusal says why a container cannot have one of some devices for its use, or is nil.
func (t Table) refusal(wanted []Device) error { return cmp.Or(lists.Map(wanted, t.refusalOf)...) }

func (t Table) refusalOf(wanted Device) error {
	for _, other := range t.On(wanted) {
		switch {
		case wanted.Use == Monitoring:
		case other.Entry.Stage == Partitioning:
			return fmt.Errorf("%s is in use by %s; try again when that is done", wanted.QualifiedName(), other.Entry)
		case wanted.Use == Exclusive, wanted.Use == Shared && other.Use == Exclusive && !other.Entry.isDamaged:
			return fmt.Errorf("%s is exclusive, and %s has it; wait for that to end, "+
				"or ask for another device, such as with DAVIT_DEVICES=%s=free:1",
				wanted.QualifiedName(), other.Entry, wanted.Kind)
		case wanted.Use == Chosen && other.Use != Shared:
			return fmt.Errorf("%s was chosen for this container, but %s has it by now; start the container again",
				wanted.QualifiedName(), other.Entry)
		}
	}
	return nil
}
