package host

import (
	"path"

	"github.com/davit-project/davit/internal/text"
)

// NodeOf returns the device node of an entry of a sysfs class, or "" if it has none.
// An entry without a uevent file has the node that is named for its class and itself, if that exists.
func (h Host) NodeOf(class, dir string) string {
	if name, ok := text.Pairs(h.System.Text(dir+"/uevent"), "=")["DEVNAME"]; ok {
		return path.Join("/dev", path.Join("/", name))
	}
	node := path.Join("/dev", class, path.Base(dir))
	if _, exists := h.Dev.Node(node); exists {
		return node
	}
	return ""
}

// DriverOf returns the name of the driver that has the device with this sysfs directory, or "".
func (h Host) DriverOf(dir string) string {
	if dir == "" {
		return ""
	}
	_, name := path.Split(h.System.Readlink(dir, "driver"))
	return name
}

// Claimer is a back end that can tell from files alone which nodes are its own.
// Claims runs in any process, also for a kind that is switched off.
type Claimer interface{ Claims() []string }

// Claimed returns the nodes of the kinds that come before this one.
func (h Host) Claimed() map[string]bool {
	claimed := map[string]bool{}
	for _, claimer := range h.Before {
		for _, node := range claimer.Claims() {
			claimed[node] = true
		}
	}
	return claimed
}

// NodesOfCards returns the DRM and accel nodes that sysfs has for some PCI functions, also those that /dev lacks.
func (h Host) NodesOfCards(cards []PCIFunction) (nodes []string) {
	for _, card := range cards {
		nodes = append(nodes, h.DRMNames(PCIDir(card.Address))...)
	}
	return nodes
}
