package devices

import (
	"errors"

	"github.com/davit-project/davit/devices/rules"
)

type Ability string

const (
	CanPartition Ability = "partition"
	CanLink      Ability = "links"
	CanMeasure   Ability = "metrics"
	CanLimit     Ability = "limits"
	CanSnapshot  Ability = "snapshot"
)

func (d Device) Can(ability Ability) bool { panic(0) }

type Partitioner interface {
	Templates(parent Device) ([]Template, error)
	CreatePartitions(parent Device, template string, count int) error
}

type PartitionDeleter interface {
	DeletePartition(parent, partition Device) error
}

type Rejoiner interface {
	Rejoin(parent Device) error
}

type Mender interface {
	Mend(parent Device) error
}

type Template struct {
	Name         string `json:"name"`
	MemoryBytes  uint64 `json:"memoryBytes,omitempty"`
	ComputeUnits int    `json:"computeUnits,omitempty"`
	Fits         *int   `json:"fits,omitempty"`
	Most         int    `json:"most,omitempty"`
	Together     bool   `json:"together,omitempty"`
	Yields       int    `json:"yields,omitempty"`
}

type Linker interface {
	Links(among []Device) ([]Link, error)
}

type Measurer interface {
	Measure(of []Device) ([]Reading, error)
}

type Snapshotter interface {
	Snapshot(Workload) error
	Resume(Workload) error
}

type Workload struct {
	Device *Device `json:"device,omitempty"`
	PIDs   []int   `json:"pids,omitempty"`
	Some   bool    `json:"some,omitempty"`
}

type Backend interface {
	Discover() (Found, error)
}

type Found struct {
	Kind    Kind     `json:"kind"`
	Devices []Device `json:"devices"`
}

type Examiner interface {
	Examine() []Concern
}

type Concern struct {
	ID      string
	Problem string
	Fixes   [][]string
}

type Device struct {
	Kind            string   `json:"kind"`
	Name            string   `json:"name"`
	Index           *int     `json:"index,omitempty"`
	UUID            string   `json:"uuid,omitempty"`
	Aliases         []string `json:"aliases,omitempty"`
	Model           string   `json:"model,omitempty"`
	DriverVersion   string   `json:"driverVersion,omitempty"`
	FirmwareVersion string   `json:"firmwareVersion,omitempty"`
	PCI             *PCI     `json:"pci,omitempty"`
	NUMANode        *int     `json:"numaNode,omitempty"`
	MemoryBytes     uint64   `json:"memoryBytes,omitempty"`
	ComputeUnits    int      `json:"computeUnits,omitempty"`
	Access
	ListItems  []ListItem        `json:"listItems,omitempty"`
	Partition  *Partition        `json:"partition,omitempty"`
	Split      bool              `json:"split,omitempty"`
	Properties map[string]string `json:"properties,omitempty"`
	Abilities  []Ability         `json:"abilities,omitempty"`
	Health     *Health           `json:"health,omitempty"`
}

type Access struct {
	Nodes          []string          `json:"nodes"`
	ContainerPaths map[string]string `json:"containerPaths,omitempty"`
	Env            map[string]string `json:"env,omitempty"`
}

func (a Access) ContainerPath(node string) string { panic(0) }

type PCI struct {
	Address    string   `json:"address"`
	Generation int      `json:"generation,omitempty"`
	Width      int      `json:"width,omitempty"`
	Root       string   `json:"root,omitempty"`
	Bridges    []string `json:"bridges,omitempty"`
	CPUs       string   `json:"cpus,omitempty"`
}

type Partition struct {
	Parent   string `json:"parent"`
	Type     string `json:"type"`
	Template string `json:"template,omitempty"`
	ID       string `json:"id,omitempty"`
	Busy     bool   `json:"busy,omitempty"`
}

type ListItem struct {
	Variable string `json:"variable"`
	Value    string `json:"value,omitempty"`
	Ranked   bool   `json:"ranked,omitempty"`
	Order    int    `json:"order,omitempty"`
	Part     *int   `json:"part,omitempty"`
}

func (d Device) QualifiedName() string { panic(0) }

func (d Device) Lost() bool { panic(0) }

func (d Device) Names() []string { panic(0) }

func (d Device) AnswersTo(name string) bool { panic(0) }

func SafeName(text string) string { panic(0) }

var ErrNoSuchDevice = errors.New("no such device")

func Find(all []Device, kind, name string) (Device, error) { panic(0) }

func (d Device) Needs(ability Ability) error { panic(0) }

type HealthState string

const (
	Healthy   HealthState = "healthy"
	Unhealthy HealthState = "unhealthy"
	Lost      HealthState = "lost"
)

type Health struct {
	State    HealthState `json:"state"`
	Problems []string    `json:"problems,omitempty"`
}

func HealthOf(problems []string) *Health { panic(0) }

const InventoryVersion = 1

type Inventory struct {
	Version  int       `json:"version"`
	Devices  []Device  `json:"devices"`
	Kinds    []Kind    `json:"kinds,omitempty"`
	Failures []Failure `json:"failures,omitempty"`
}

type Kind struct {
	Name     string      `json:"kind"`
	Shared   Access      `json:"shared"`
	Optional []Optional  `json:"optional,omitempty"`
	Rules    rules.Rules `json:"rules"`
	Roots    Roots       `json:"roots"`
}

func (k Kind) LocalRules() rules.Rules { panic(0) }

type Optional struct {
	Name string `json:"name"`
	Access
}

type Roots struct {
	System string `json:"system"`
	Driver string `json:"driver"`
	Dev    string `json:"dev"`
}

type Failure struct {
	Kind    string `json:"kind"`
	Message string `json:"message"`
}

func (f Failure) Error() string { panic(0) }

func (inv Inventory) OfKind(kind string) []Device { panic(0) }

type Link struct {
	From           string       `json:"from"`
	To             string       `json:"to"`
	Fabric         string       `json:"fabric,omitempty"`
	Version        string       `json:"version,omitempty"`
	Count          int          `json:"count,omitempty"`
	Switched       bool         `json:"switched,omitempty"`
	BytesPerSecond uint64       `json:"bytesPerSecond,omitempty"`
	Capabilities   []Capability `json:"capabilities,omitempty"`
	Path           Path         `json:"path,omitempty"`
}

type Capability string

const (
	PeerAccess    Capability = "p2p"
	PeerAtomics   Capability = "p2p-atomics"
	SystemAccess  Capability = "system-memory"
	SystemAtomics Capability = "system-atomics"
)

type Path string

const (
	SameBoard    Path = "board"
	OneSwitch    Path = "switch"
	ManySwitches Path = "switches"
	HostBridge   Path = "host-bridge"
	SameNUMA     Path = "numa-node"
	AcrossNUMA   Path = "system"
	UnknownPath  Path = ""
)

type Reading struct {
	Device             string             `json:"device"`
	Utilization        *float64           `json:"utilization,omitempty"`
	MemoryUsedBytes    *uint64            `json:"memoryUsedBytes,omitempty"`
	PowerWatts         *float64           `json:"powerWatts,omitempty"`
	TemperatureCelsius *float64           `json:"temperatureCelsius,omitempty"`
	PCIeBytes          *Traffic           `json:"pcieBytes,omitempty"`
	PCIeRate           *Traffic           `json:"pcieRate,omitempty"`
	Ports              []PortReading      `json:"ports,omitempty"`
	Processes          []Process          `json:"processes,omitempty"`
	Extra              map[string]float64 `json:"extra,omitempty"`
}

type Traffic struct {
	Received    uint64 `json:"received"`
	Transmitted uint64 `json:"transmitted"`
}

type PortReading struct {
	Port   int               `json:"port"`
	Up     bool              `json:"up"`
	Bytes  *Traffic          `json:"bytes,omitempty"`
	Errors map[string]uint64 `json:"errors,omitempty"`
}

type Process struct {
	PID         int     `json:"pid"`
	MemoryBytes *uint64 `json:"memoryBytes,omitempty"`
}
