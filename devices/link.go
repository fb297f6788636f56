package devices

// Link joins two devices of one kind, by their Names, in both directions.
type Link struct {
	From string `json:"from"`
	To   string `json:"to"`
	// Fabric is the vendor's name for its own interconnect. Empty means that there is only the bus.
	Fabric  string `json:"fabric,omitempty"`
	Version string `json:"version,omitempty"`
	// Count is how many of the fabric's links can carry traffic between the two.
	Count    int  `json:"count,omitempty"`
	Switched bool `json:"switched,omitempty"`
	// BytesPerSecond is for all links together.
	BytesPerSecond uint64 `json:"bytesPerSecond,omitempty"`
	// A driver gives the latency as a time, or as the number of links on the way.
	LatencyNanoseconds uint64       `json:"latencyNanoseconds,omitempty"`
	Hops               int          `json:"hops,omitempty"`
	Capabilities       []Capability `json:"capabilities,omitempty"`
	Path               Path         `json:"path,omitempty"`
}

// Capability is something that a link can carry.
type Capability string

// The capabilities.
const (
	PeerAccess    Capability = "p2p"
	PeerAtomics   Capability = "p2p-atomics"
	SystemAccess  Capability = "system-memory"
	SystemAtomics Capability = "system-atomics"
	SLIBridge     Capability = "sli"
)

// Path is the farthest that traffic between two devices goes on the bus.
type Path string

// The paths, from nearest to farthest.
const (
	SameBoard    Path = "board"
	OneSwitch    Path = "switch"
	ManySwitches Path = "switches"
	HostBridge   Path = "host-bridge"
	SameNUMA     Path = "numa-node"
	AcrossNUMA   Path = "system"
	UnknownPath  Path = ""
)
