package host

import (
	"path"
	"slices"
	"strconv"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/internal/lists"
)

// NewDevice starts the description of a whole device, which is named by its index.
func NewDevice(index int) devices.Device {
	return devices.Device{Name: strconv.Itoa(index), Index: &index, Properties: map[string]string{}}
}

// Lost is the health of a device that cannot be reached.
func Lost(why string) *devices.Health {
	return &devices.Health{State: devices.Lost, Problems: []string{why}}
}

// Withheld is the health of a device that this host cannot reach and need not miss. A guest's sysfs, for one,
// shows the whole machine, and its /dev only the nodes that it was given.
func Withheld(why string) *devices.Health {
	return &devices.Health{State: devices.Lost, Problems: []string{why}, Withheld: true}
}

// Unhealthy is the health of a device with one problem.
func Unhealthy(why string, remedy devices.Remedy) *devices.Health {
	return &devices.Health{State: devices.Unhealthy, Problems: []string{why}, Remedy: remedy}
}

// Abilities returns the abilities that are true in has, in one fixed order for all vendors.
func Abilities(has map[devices.Ability]bool) []devices.Ability {
	all := []devices.Ability{
		devices.CanPartition, devices.CanLink, devices.CanMeasure, devices.CanLimit, devices.CanSnapshot,
	}
	return slices.DeleteFunc(all, func(ability devices.Ability) bool { return !has[ability] })
}

// NeedsFlags tells doctor which flags of the engine a kind's containers need. It returns nil for none.
func NeedsFlags(flags []string) []devices.Concern {
	if len(flags) == 0 {
		return nil
	}
	return []devices.Concern{{ID: "run-flags", Problem: "its workloads need more than CDI can give", RunFlags: flags}}
}

// LinkPairs asks between about each pair of devices, by their positions, and names the ends of the links it finds.
func LinkPairs(among []devices.Device, between func(from, to int) (devices.Link, bool)) []devices.Link {
	var links []devices.Link
	for from := range among {
		for to := from + 1; to < len(among); to++ {
			if link, ok := between(from, to); ok {
				link.From = among[from].Name
				link.To = among[to].Name
				links = append(links, link)
			}
		}
	}
	return links
}

// Require is the rule for a pattern of paths that has to match.
func Require(pattern string) rules.Search {
	return rules.Search{Dirs: []string{path.Dir(pattern)}, Names: []string{path.Base(pattern)}, Required: true}
}

// DRMLinks is the directory of links by which libraries find a card from its PCI address.
const DRMLinks = "/dev/dri/by-path"

// DRMNodes returns the card, render and accel nodes of the device with this sysfs directory.
func (h Host) DRMNodes(sysfsDir string) (nodes []string) {
	for _, entry := range h.drmEntries(sysfsDir) {
		if node := h.FindNode(drmName(entry), numbersIn(h.uevent(entry)), false); node != "" {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

// DRMNames returns the kernel's names for those nodes, also for the ones that are missing from /dev.
func (h Host) DRMNames(sysfsDir string) []string { return lists.Map(h.drmEntries(sysfsDir), drmName) }

func (h Host) drmEntries(sysfsDir string) []string {
	return h.System.Glob(sysfsDir+"/drm/card[0-9]*", sysfsDir+"/drm/renderD[0-9]*", sysfsDir+"/accel/accel[0-9]*")
}

func drmName(entry string) string {
	if path.Base(path.Dir(entry)) == "accel" {
		return "/dev/accel/" + path.Base(entry)
	}
	return "/dev/dri/" + path.Base(entry)
}

// AddNode adds a node of the host to what a container gets. It follows a symlink, because engines do not.
func (h Host) AddNode(access *devices.Access, onHost, inContainer string) {
	node := h.Dev.Resolve(onHost)
	if slices.Contains(access.Nodes, node) {
		return
	}
	access.Nodes = append(access.Nodes, node)
	if node != inContainer {
		if access.ContainerPaths == nil {
			access.ContainerPaths = map[string]string{}
		}
		access.ContainerPaths[node] = inContainer
	}
}
