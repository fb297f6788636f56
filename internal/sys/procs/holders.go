package procs

import (
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/spec/envlist"
	"github.com/davit-project/davit/internal/sys/hostfs"
)

// Holders is one look at who has which device.
type Holders struct {
	table Table
	// containers has a process for each /dev other than the host's.
	containers []int
	// opened has a process for each node that one has open.
	opened map[uint64]int
}

func statOf(name string) (syscall.Stat_t, bool) {
	var stat syscall.Stat_t
	err := syscall.Stat(name, &stat)
	return stat, err == nil
}

func numberOf(name string) (uint64, bool) {
	stat, ok := statOf(name)
	return stat.Rdev, ok && stat.Mode&syscall.S_IFMT == syscall.S_IFCHR
}

// Holders sees other users' processes only when run as root.
func (t Table) Holders() *Holders {
	h := &Holders{table: t, opened: map[uint64]int{}}
	own, _ := statOf("/dev")
	seen := map[[2]uint64]bool{{own.Dev, own.Ino}: true}
	for _, pid := range t.PIDs() {
		// Davit's own back ends open whatever they look at.
		if strings.Contains(t.read(pid, "cmdline"), "\x00--davit-backend\x00") {
			continue
		}
		if dev, ok := statOf(t.path(pid, "root/dev")); ok && !seen[[2]uint64{dev.Dev, dev.Ino}] {
			seen[[2]uint64{dev.Dev, dev.Ino}] = true
			// A privileged container has every node, which says nothing of what it uses.
			if _, privileged := numberOf(t.path(pid, "root/dev/mem")); !privileged {
				h.containers = append(h.containers, pid)
			}
		}
		entries, _ := os.ReadDir(t.path(pid, "fd"))
		for _, entry := range entries {
			// Reading the link first keeps a file system that hangs from being asked.
			fd := t.path(pid, "fd/"+entry.Name())
			if target, _ := os.Readlink(fd); strings.Contains(target, "/dev/") {
				if number, ok := numberOf(fd); ok {
					h.opened[number] = pid
				}
			}
		}
	}
	return h
}

// Container returns a process of a running container that was given the device.
// A whole device is its own parent.
func (h *Holders) Container(parent, device devices.Device, dev hostfs.FS) (int, bool) {
	nodes := device.Nodes
	if device.Partition == nil {
		nodes = nodes[:min(len(nodes), 1)] // a request may leave out the others
	}
	// Only its variables tell a device that has no node of its own.
	var variables []string
	if len(nodes) == 0 || device.Partition != nil && slices.Equal(nodes, parent.Nodes) {
		if variables = variablesOf(device); len(nodes)+len(variables) == 0 {
			return 0, false
		}
	}
	for _, pid := range h.containers {
		lacksNode := func(node string) bool {
			inside, ok := numberOf(h.table.path(pid, "root"+device.ContainerPath(node)))
			outside, _ := numberOf(dev.Path(node))
			return !ok || inside != outside
		}
		lacksVariable := func(variable string) bool {
			return !strings.Contains("\x00"+h.table.read(pid, "environ"), "\x00"+variable+"\x00")
		}
		if !slices.ContainsFunc(nodes, lacksNode) && !slices.ContainsFunc(variables, lacksVariable) {
			return pid, true
		}
	}
	return 0, false
}

// variablesOf prefers markers, which another device's variables cannot replace.
func variablesOf(device devices.Device) []string {
	if len(device.ListItems) > 0 {
		return []string{envlist.Marker(device.QualifiedName(), device.ListItems[0])}
	}
	var variables []string
	for name, value := range device.Env {
		variables = append(variables, name+"="+value)
	}
	return variables
}

// Opener returns a process that has one of the nodes open.
func (h *Holders) Opener(nodes []string, dev hostfs.FS) (int, bool) {
	for _, node := range nodes {
		if number, ok := numberOf(dev.Path(node)); ok && h.opened[number] != 0 {
			return h.opened[number], true
		}
	}
	return 0, false
}
