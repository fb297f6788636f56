package monitor

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/state/allocation"
)

// Containers is what `davit ps --json` prints.
type Containers struct {
	Version    int         `json:"version"`
	Containers []Container `json:"containers"`
	// Failures are the kinds whose memory use is not known.
	Failures []devices.Failure `json:"failures,omitempty"`
}

// Container is one that has devices. Its PID is the engine's as long as it is Starting.
type Container struct {
	ID        string       `json:"id,omitempty"`
	Name      string       `json:"name,omitempty"`
	Pod       string       `json:"pod,omitempty"`
	Namespace string       `json:"namespace,omitempty"`
	PID       int          `json:"pid"`
	Starting  bool         `json:"starting,omitempty"`
	Since     time.Time    `json:"since,omitzero"`
	Devices   []Allocation `json:"devices"`
}

// Allocation is one device of a container.
type Allocation struct {
	Kind string         `json:"kind"`
	Name string         `json:"name"`
	Use  allocation.Use `json:"use"`
	// Alone says that no other container has the device, its parent or a part of it.
	Alone            bool    `json:"alone"`
	MemoryUsedBytes  *uint64 `json:"memoryUsedBytes,omitempty"`
	MemoryLimitBytes *uint64 `json:"memoryLimitBytes,omitempty"`
}

// KindsIn returns the kinds of which a container has devices.
func KindsIn(record allocation.Table) (kinds []string) {
	for _, e := range record.Entries {
		kinds = lists.Union(kinds, lists.Map(e.Devices, func(d allocation.Device) string { return d.Kind }))
	}
	return kinds
}

// ContainersOf lists the record, with whatever the sample knows of each container's memory.
func ContainersOf(record allocation.Table, sample Sample) Containers {
	measured := map[allocation.Device]Measured{}
	for _, d := range sample.Devices {
		measured[allocation.DeviceOf(d.Device).Key()] = d
	}
	list := Containers{Version: 1, Containers: []Container{}, Failures: sample.Failures}
	for i, e := range record.Entries {
		if e.Stage == allocation.Partitioning || len(e.Devices) == 0 {
			continue
		}
		holder := e.Holder()
		c := Container{
			ID: e.Container, Name: holder.Name, Pod: holder.Pod, Namespace: holder.Namespace, PID: holder.PID,
			Starting: e.Stage == allocation.Reserved, Since: e.Since,
		}
		for _, d := range e.Devices {
			now := measured[d.Key()]
			// Deleting a partition can change the names of the others.
			a := Allocation{Kind: d.Kind, Name: cmp.Or(now.Name, d.Name), Use: d.Use, MemoryUsedBytes: now.memoryOf(e.Container)}
			a.Alone = d.Use != allocation.Monitoring &&
				!slices.ContainsFunc(record.On(d), func(other allocation.Allocation) bool { return other.Entry != &record.Entries[i] })
			if limit, isLimited := e.MemoryLimits[d.QualifiedName()]; isLimited {
				a.MemoryLimitBytes = &limit
			}
			c.Devices = append(c.Devices, a)
		}
		list.Containers = append(list.Containers, c)
	}
	return list
}

// memoryOf returns what a container uses of the device, or nil if the driver does not tell.
func (d Measured) memoryOf(container string) *uint64 {
	if limit, found := lists.Find(d.Limits, func(l Limit) bool { return l.Container == container }); found {
		return limit.MemoryUsedBytes
	}
	if d.Reading.Device != "" && !slices.ContainsFunc(d.Users, func(u User) bool { return u.Container == container }) {
		// A driver that names no process although memory is in use may be one that never does.
		if used := d.Reading.MemoryUsedBytes; len(d.Users) > 0 || used != nil && *used == 0 {
			return new(uint64)
		}
	}
	return memoryOf(container, d.Users)
}

// ContainersOn names the containers that have a card or one of its partitions. It returns "" for none.
func ContainersOn(root string, card devices.Device) string {
	record, _ := allocation.Below(root).Read() // an inventory warns of one that cannot be read
	users := lists.Map(record.On(allocation.DeviceOf(card)), func(a allocation.Allocation) string { return a.Entry.String() })
	return strings.Join(lists.Union(users), ", ")
}
