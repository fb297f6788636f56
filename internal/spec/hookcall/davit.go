package hookcall

import (
	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/rules"
)

// LimitCommand is davit's hidden command. It reads a Call as JSON on its standard input.
const LimitCommand = "limit"

// LimitCall is the limits of one container on one kind's devices.
type LimitCall struct {
	// Rules say where the driver is. They may come from a program with another config than the host's.
	Rules rules.Rules `json:"rules"`
	// Cgroup holds the container and nothing else. It is empty on a host with cgroup v1.
	Cgroup string  `json:"cgroup"`
	Limits []Limit `json:"limits"`
}

// Limit holds for each device that has one of Nodes, which are paths in the container.
type Limit struct {
	devices.MemoryLimit
	Nodes []string `json:"nodes"`
}
