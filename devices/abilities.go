package devices

import (
	"math"
	"slices"
)

// Ability is something beyond discovery that a back end can do with a device. The back end lists
// it in Device.Abilities, and is asked only about such devices, as Discover returned them.
type Ability string

// The abilities, with the interface behind each.
const (
	CanPartition Ability = "partition" // Partitioner
	CanLink      Ability = "links"     // Linker
	CanMeasure   Ability = "metrics"   // Measurer
	CanLimit     Ability = "limits"    // MemoryLimiter, or the kind's rules have a Limiter
	CanSnapshot  Ability = "snapshot"  // Snapshotter
)

// Can reports whether the device has an ability.
func (d Device) Can(ability Ability) bool { return slices.Contains(d.Abilities, ability) }

// Partitioner splits devices. It is also a PartitionDeleter, a Rejoiner, or both.
type Partitioner interface {
	// Templates returns none if the driver cannot list them, and any name is then tried.
	Templates(parent Device) ([]Template, error)
	// CreatePartitions leaves nothing behind when it fails.
	// The count is 1 unless the template's partitions come Together.
	CreatePartitions(parent Device, template string, count int) error
}

// PartitionDeleter deletes partitions one by one.
type PartitionDeleter interface {
	DeletePartition(parent, partition Device) error
}

// Rejoiner makes a device whole again. That ends its partitions, if they came Together.
type Rejoiner interface {
	Rejoin(parent Device) error
}

// Mender clears away what a killed Partitioner left half made, and Discover does not show.
type Mender interface {
	Mend(parent Device) error
}

// Resetter resets whole devices. No Ability stands for it, because it is asked about lost devices too,
// of which little more than the PCI address or the UUID may be known.
type Resetter interface {
	// PlanReset changes nothing. It fails for a card that it cannot reset, and says what to do instead.
	// all has the kind's whole devices.
	PlanReset(card Device, all []Device) (ResetPlan, error)
	// Reset runs in a process of its own, which has not called Discover.
	Reset(ResetPlan) error
}

// ResetPlan is what a reset of one card takes.
type ResetPlan struct {
	// Cards are the one that was asked for, and then the others that its reset touches.
	Cards []Device `json:"cards"`
	// Method names the vendor's call or tool.
	Method string `json:"method"`
	// Reason says why the other cards are touched.
	Reason string `json:"reason,omitempty"`
	// Daemons name the driver's own processes, as /proc/PID/comm does, which may have the cards open.
	Daemons []string `json:"daemons,omitempty"`
}

// Template is a shape of partition.
type Template struct {
	Name         string `json:"name"`
	MemoryBytes  uint64 `json:"memoryBytes,omitempty"`
	ComputeUnits int    `json:"computeUnits,omitempty"`
	// Fits is how many more there is room for.
	Fits *int `json:"fits,omitempty"`
	// Most is how many a device without other partitions has room for.
	Most int `json:"most,omitempty"`
	// Together means that all of a device's partitions are made in one step, and deleted in one.
	Together bool `json:"together,omitempty"`
	// Yields is how many that step makes, where there is no choice.
	Yields int `json:"yields,omitempty"`
	// Takes is the least that one partition takes of the device.
	Takes Shares `json:"takes,omitzero"`
}

// Shares are parts of what a device has, each from 0 to 1. One that is not known is 0.
type Shares struct {
	Compute float64 `json:"compute,omitempty"`
	Memory  float64 `json:"memory,omitempty"`
	// CPUs are those on the device itself.
	CPUs float64 `json:"cpus,omitempty"`
}

// Linker knows how its devices are joined, beyond what the PCI tree shows.
type Linker interface {
	Links(among []Device) ([]Link, error)
}

// Measurer reads sensors and counters. It leaves out a device that does not answer.
type Measurer interface {
	Measure(of []Device) ([]Reading, error)
}

// MemoryLimiter has a driver that holds the processes in and below a cgroup to an amount of a device's memory.
// A cgroup is named by its path in version 2's hierarchy, as in /proc/PID/cgroup.
type MemoryLimiter interface {
	// LimitMemory never raises a limit that the cgroup has. It is also asked about a device
	// that lacks CanLimit, and then says why.
	LimitMemory(d Device, cgroup string, limit MemoryLimit) error
	// MemoryLimits leaves out the cgroups that have none.
	MemoryLimits(d Device, cgroups []string) ([]LimitedCgroup, error)
}

// MemoryLimit is for one device.
type MemoryLimit struct {
	// Bytes is NoLimit where there is only a guarantee.
	Bytes uint64 `json:"bytes"`
	// GuaranteedBytes is set only where a vendor's own variable asks for it.
	GuaranteedBytes *uint64 `json:"guaranteedBytes,omitempty"`
}

// NoLimit is above every limit. Zero is a limit too.
const NoLimit uint64 = math.MaxUint64

// LimitedCgroup is what a cgroup may have of one device's memory, and what it has.
type LimitedCgroup struct {
	Cgroup     string `json:"cgroup"`
	LimitBytes uint64 `json:"limitBytes"`
	UsedBytes  uint64 `json:"usedBytes"`
}

// Snapshotter parks the state that processes have on a device, and brings it back.
type Snapshotter interface {
	Snapshot(Workload) error
	Resume(Workload) error
}

// Workload is everything on one device or, without one, some processes on any.
type Workload struct {
	Device *Device `json:"device,omitempty"`
	PIDs   []int   `json:"pids,omitempty"`
	// Some says that only some of the processes may use a device, as in a container.
	Some bool `json:"some,omitempty"`
}
