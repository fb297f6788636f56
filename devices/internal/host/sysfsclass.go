package host

import (
	"path"
	"strings"

	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/text"
)

// NodeOf returns the kernel's name for the node of an entry of a sysfs class, and the node in /dev that leads to it.
// Either is "" if there is none. An entry without a uevent file goes by its class and itself, if /dev has that name.
func (h Host) NodeOf(class, dir string) (name, node string) {
	uevent := h.uevent(dir)
	devName, isNamed := uevent["DEVNAME"]
	if name = path.Join("/dev", path.Join("/", devName)); !isNamed {
		name = path.Join("/dev", class, path.Base(dir))
	}
	if node = h.FindNode(name, numbersIn(uevent), class == "block"); node == "" && !isNamed {
		return "", ""
	}
	return name, node
}

func (h Host) uevent(dir string) map[string]string {
	return text.Pairs(h.System.Text(dir+"/uevent"), "=")
}

// numbersIn spells a device's numbers as hostfs.Node does. It is "" where sysfs does not tell them.
func numbersIn(uevent map[string]string) string {
	return strings.TrimSuffix(uevent["MAJOR"]+":"+uevent["MINOR"], ":")
}

// FindNode returns the node with a name if it has these numbers, or else one beside it that has, or "".
// A container or an LXC guest may have been given a node under another's name. Without numbers, the name alone counts.
func (h Host) FindNode(name, numbers string, isBlock bool) string {
	isIt := func(candidate string) bool {
		node, exists := h.Dev.Node(candidate)
		return exists && (numbers == "" || node.Block == isBlock && node.Numbers() == numbers)
	}
	if isIt(name) {
		return name
	} else if numbers == "" {
		return ""
	}
	node, _ := lists.Find(text.JoinEach([]string{path.Dir(name)}, h.Dev.List(path.Dir(name))...), isIt)
	return node
}

// KernelName returns the name that the kernel gives the device behind a character node, or else the node's own.
func (h Host) KernelName(name string) string {
	if node, exists := h.Dev.Node(name); exists && !node.Block {
		if devName, isNamed := h.uevent("/sys/dev/char/" + node.Numbers())["DEVNAME"]; isNamed {
			return path.Join("/dev", devName)
		}
	}
	return h.Dev.Resolve(name)
}

// DriverOf returns the name of the driver that has the device with this sysfs directory, or "".
func (h Host) DriverOf(dir string) string {
	if dir == "" {
		return ""
	}
	_, name := path.Split(h.System.Readlink(dir, "driver"))
	return name
}

// Claimer is a back end that can tell from files alone which nodes are its own, by the kernel's names for them.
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
