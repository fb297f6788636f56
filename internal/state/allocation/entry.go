// Package allocation is the record of which container has which device.
//
// Each entry names a process, and counts only while that runs. So nothing has to give a device back, however the
// container or the host ends. Only an entry with a partition outlasts its process, until the partition is deleted.
package allocation

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/sys/procs"
)

// Stage says which process an entry names.
type Stage string

// The stages.
const (
	// Reserved names the engine, which has yet to create the container.
	Reserved Stage = "reserved"
	// Running names the container's first process.
	Running Stage = "running"
	// Partitioning names a davit that is splitting, deleting or resetting the devices.
	Partitioning Stage = "partitioning"
)

// UnknownID stands for the ID of a running container that nobody has told.
const UnknownID = "unknown"

// Entry is one container's devices.
type Entry struct {
	Version int           `json:"version"`
	Stage   Stage         `json:"stage"`
	Process procs.Process `json:"process"`
	// Container is its ID, which a reservation may not know.
	Container string   `json:"container,omitempty"`
	Names     Names    `json:"names,omitzero"`
	Devices   []Device `json:"devices"`
	// MemoryLimits has the most that it may use of each device that has a limit, by the device's qualified name.
	MemoryLimits map[string]uint64 `json:"memoryLimits,omitempty"`
	Since        time.Time         `json:"since,omitzero"`
	// Shares name the parts of devices' memory that it has. Each is for one container at a time.
	Shares []string `json:"shares,omitempty"`
	// Token joins a reservation to the container that it is for.
	Token string `json:"token,omitempty"`
	// Until ends a reservation whose engine lives on, but does not go on to create the container.
	Until time.Time `json:"until,omitzero"`
	// Partition was made for this container.
	Partition *Partition `json:"partition,omitempty"`

	// NeedsPartition asks Enter to refuse a container for whose Token the record has no partition.
	NeedsPartition bool `json:"-"`

	// files are those that the entry was read from. Each of a container's hooks may write one.
	files []string
	// isDamaged marks an entry that cannot be read. Its process may have any device.
	isDamaged bool
}

// Partition lasts as long as one container.
type Partition struct {
	Kind     string `json:"kind"`
	Parent   string `json:"parent"`
	ID       string `json:"id"`
	UUID     string `json:"uuid,omitempty"`
	Template string `json:"template"`
	// WasWhole says that the device was split for containers, so the last one to end makes it whole.
	WasWhole bool `json:"wasWhole,omitempty"`
	// Together says that the device's other partitions were made with this one, and wait for later containers.
	Together bool `json:"together,omitempty"`
	// Release is the command line that deletes it, for a hook that finds it left over.
	Release []string `json:"release,omitempty"`
}

// MarshalJSON keeps package json from preparing for this type at each start, most of which have no partition.
func (p Partition) MarshalJSON() ([]byte, error) {
	type fields Partition
	return json.Marshal(fields(p))
}

// ParentKey is the Key of the device that it is a partition of.
func (p Partition) ParentKey() Device { return Device{Kind: p.Kind, Whole: p.Parent} }

// Is reports whether d is the partition. A driver gives the ID of a deleted one out again, so all else must match too.
func (p Partition) Is(d devices.Device) bool {
	return p.isAlike(d) && p.ID == d.Partition.ID && (p.UUID == "" || p.UUID == d.UUID)
}

func (p Partition) isAlike(d devices.Device) bool {
	return d.Partition != nil && p.Kind == d.Kind && p.Parent == d.Partition.Parent && p.Template == d.Partition.Template
}

// Reserves reports whether d was made for a single container: this one, or one that may come later.
func (p Partition) Reserves(d devices.Device) bool { return p.Is(d) || p.Together && p.isAlike(d) }

// Holder returns the container as every command and refusal names it. That may read one of the engine's files.
func (e Entry) Holder() devices.Holder {
	names := e.Names.resolve(e.Container)
	holder := devices.Holder{PID: e.Process.PID, Name: names.Name, Pod: names.Pod, Namespace: names.Namespace}
	if e.Stage == Running {
		holder.Container = e.Container
	}
	return holder
}

// String completes the sentence "it is in use by".
func (e Entry) String() string {
	switch {
	case e.isDamaged:
		return fmt.Sprintf("process %d, whose entry %s cannot be read", e.Process.PID, e.files[0])
	case e.Stage == Partitioning:
		return fmt.Sprintf("a reset or a change of partitions that process %d is making", e.Process.PID)
	default:
		return e.Holder().String()
	}
}

// IsMonitor reports whether the container has a kind's devices only to watch them.
func (e Entry) IsMonitor(kind string) bool {
	return slices.ContainsFunc(e.Devices, func(d Device) bool { return d.Kind == kind && d.Use == Monitoring })
}

func (e Entry) isExclusive() bool {
	return len(e.Shares) > 0 || slices.ContainsFunc(e.Devices, func(d Device) bool { return d.Use == Exclusive })
}
