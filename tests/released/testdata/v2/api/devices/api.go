package devices

import (
	"github.com/davit-project/davit/devices/rules"
)

type Ability string

type AbsenceChecker interface {
	Absent() bool
}

const AccelKind = "davit.dev/accel"

type Access struct {
	Nodes          []string
	ContainerPaths map[string]string
	Env            map[string]string
}

func (a Access) ContainerPath(node string) string { panic(0) }

const AcrossNUMA Path = "system"

const AnyGPUKind = "davit.dev/gpu"

type Backend interface {
	Discover() (Found, error)
}

const CanLimit Ability = "limits"

const CanLink Ability = "links"

const CanMeasure Ability = "metrics"

const CanPartition Ability = "partition"

const CanSnapshot Ability = "snapshot"

type Capability string

type Cause string

func (c Cause) Error() string { panic(0) }

type Concern struct {
	ID       string
	Problem  string
	Minor    bool
	Fixes    [][]string
	RunFlags []string
}

type Device struct {
	Kind            string
	Name            string
	Index           *int
	UUID            string
	Aliases         []string
	Model           string
	DriverVersion   string
	FirmwareVersion string
	PCI             *PCI
	NUMANode        *int
	MemoryBytes     uint64
	ComputeUnits    int
	Access
	ListItems  []ListItem
	Partition  *Partition
	Split      bool
	Exclusive  bool
	Holder     *Holder
	Properties map[string]string
	Abilities  []Ability
	Health     *Health
}

func (d Device) Can(ability Ability) bool { panic(0) }

func (d Device) QualifiedName() string { panic(0) }

func (d Device) Lost() bool { panic(0) }

func (d Device) Usable() bool { panic(0) }

func (d Device) Reserved() bool { panic(0) }

func (d Device) Healthy() bool { panic(0) }

func (d Device) Names() []string { panic(0) }

func (d Device) AnswersTo(name string) bool { panic(0) }

func (d Device) Needs(ability Ability) error { panic(0) }

const DriverNotLoaded Cause = "driver-not-loaded"

var ErrNoSuchDevice error

type Examiner interface {
	Examine() []Concern
}

type Failure struct {
	Kind    string
	Message string
	Cause   Cause
}

func (f Failure) Error() string { panic(0) }

func FailureOf(kind string, err error) Failure { panic(0) }

func Find(all []Device, kind string, name string) (Device, error) { panic(0) }

type Found struct {
	Kind    Kind
	Devices []Device
}

type Health struct {
	State    HealthState
	Problems []string
}

func HealthOf(problems []string) *Health { panic(0) }

type HealthState string

const Healthy HealthState = "healthy"

type Holder struct {
	Container string
	PID       int
}

func (h Holder) String() string { panic(0) }

const HostBridge Path = "host-bridge"

const Integrated = "integrated"

type Inventory struct {
	Version  int
	Devices  []Device
	Kinds    []Kind
	Failures []Failure
	Warnings []Warning
}

func (inv Inventory) OfKind(kind string) []Device { panic(0) }

const InventoryVersion = 1

type Kind struct {
	Name     string
	Shared   Access
	Optional []Optional
	Rules    rules.Rules
	Roots    Roots
}

func (k Kind) LocalRules() rules.Rules { panic(0) }

func (k Kind) IsVendors() bool { panic(0) }

type LimitedCgroup struct {
	Cgroup     string
	LimitBytes uint64
	UsedBytes  uint64
}

type Link struct {
	From               string
	To                 string
	Fabric             string
	Version            string
	Count              int
	Switched           bool
	BytesPerSecond     uint64
	LatencyNanoseconds uint64
	Hops               int
	Capabilities       []Capability
	Path               Path
}

type Linker interface {
	Links(among []Device) ([]Link, error)
}

type ListItem struct {
	Variable string
	Value    string
	Ranked   bool
	Order    int
	Part     *int
}

const Lost HealthState = "lost"

const ManySwitches Path = "switches"

type Measurer interface {
	Measure(of []Device) ([]Reading, error)
}

type MemoryLimit struct {
	Bytes           uint64
	GuaranteedBytes *uint64
}

type MemoryLimiter interface {
	LimitMemory(d Device, cgroup string, limit MemoryLimit) error
	MemoryLimits(d Device, cgroups []string) ([]LimitedCgroup, error)
}

type Mender interface {
	Mend(parent Device) error
}

const NoLimit uint64 = 18446744073709551615

const NoUsableDevice Cause = "no-usable-device"

const OneSwitch Path = "switch"

type Optional struct {
	Name string
	Access
}

type PCI struct {
	Address    string
	Generation int
	Width      int
	Root       string
	Bridges    []string
	CPUs       string
}

type Partition struct {
	Parent   string
	Type     string
	Template string
	ID       string
	Busy     bool
	Reserved bool
}

type PartitionDeleter interface {
	DeletePartition(parent Device, partition Device) error
}

type Partitioner interface {
	CreatePartitions(parent Device, template string, count int) error
	Templates(parent Device) ([]Template, error)
}

type Path string

const PeerAccess Capability = "p2p"

const PeerAtomics Capability = "p2p-atomics"

const PortRate = "rate"

type PortReading struct {
	Port   int
	Up     bool
	Bytes  *Traffic
	Errors map[string]uint64
}

const PortState = "state"

type Process struct {
	PID                 int
	MemoryBytes         *uint64
	MemoryReservedBytes *uint64
	Utilization         *float64
	ActiveComputeUnits  *uint64
}

const RDMAKind = "davit.dev/rdma"

type Reading struct {
	Device             string
	Utilization        *float64
	MemoryUsedBytes    *uint64
	PowerWatts         *float64
	TemperatureCelsius *float64
	PCIeBytes          *Traffic
	PCIeRate           *Traffic
	Ports              []PortReading
	Processes          []Process
	Extra              map[string]float64
}

type Rejoiner interface {
	Rejoin(parent Device) error
}

const RenderKind = "davit.dev/render"

type Roots struct {
	System string
	Driver string
	Dev    string
}

const SLIBridge Capability = "sli"

func SafeName(text string) string { panic(0) }

const SameBoard Path = "board"

const SameNUMA Path = "numa-node"

type Shares struct {
	Compute float64
	Memory  float64
	CPUs    float64
}

type Snapshotter interface {
	Resume(Workload) error
	Snapshot(Workload) error
}

const SystemAccess Capability = "system-memory"

const SystemAtomics Capability = "system-atomics"

type Template struct {
	Name         string
	MemoryBytes  uint64
	ComputeUnits int
	Fits         *int
	Most         int
	Together     bool
	Yields       int
	Takes        Shares
}

type Traffic struct {
	Received    uint64
	Transmitted uint64
}

const Unhealthy HealthState = "unhealthy"

const UnknownPath Path = ""

const UpgradePending Cause = "upgrade-pending"

type Warning struct {
	File    string
	Line    int
	Message string
}

func (w Warning) String() string { panic(0) }

type Workload struct {
	Device *Device
	PIDs   []int
	Some   bool
}
