package partition

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/spec/envlist"
	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/state/partitionstate"
	"github.com/davit-project/davit/internal/sys/hostfs"
	"github.com/davit-project/davit/internal/sys/programs"
)

// usage is one look at who uses which device. It sees other users' processes only when run as root.
type usage struct {
	manager *Manager
	// exceptMonitors passes over the processes of containers that only watch the devices.
	exceptMonitors bool
	// containers has a process for each /dev other than the host's.
	containers []int
	// opened has a process that has it open for each such character device, by number. It is nil before the scan.
	opened map[uint64]int
}

// usage puts off reading /proc until the first question.
func (m *Manager) usage() *usage { return &usage{manager: m} }

// userOf says who uses a device, or returns "" if nobody does. A whole device is its own parent.
func (u *usage) userOf(parent, device devices.Device) string {
	pid := u.containerWith(parent, device)
	if pid == 0 && device.Partition != nil {
		// A node that it shares with its parent proves nothing.
		device.Nodes = lists.Filter(device.Nodes, func(n string) bool { return !slices.Contains(parent.Nodes, n) })
		pid = u.opener(device)
	}
	isLiveLease := func(l partitionstate.Lease) bool { return l.Covers(device) && !u.manager.expired(l) }
	switch {
	case pid != 0:
		return u.manager.processes.Describe(pid)
	case device.Partition != nil && device.Partition.Busy:
		return "a process or a virtual machine that the driver knows of"
	case slices.ContainsFunc(u.manager.record.Leases, isLiveLease):
		return "the container that it was made for"
	}
	return ""
}

// Users returns a function that says who uses a device of one kind, or has the driver work on it.
// That returns "" for an idle device. A monitoring container does not count.
func (m *Manager) Users(ctx context.Context, all []devices.Device) (func(parent, device devices.Device) string, error) {
	const noise = 0.05 // the utilization that an idle device may show
	readings, err := m.prober.Measure(ctx, all)
	if err != nil {
		return nil, fmt.Errorf("cannot tell which devices are idle: %w", err)
	}
	usage := &usage{manager: m, exceptMonitors: true}
	usage.scan()
	return func(parent, d devices.Device) string {
		r, measured := lists.Find(readings, func(r devices.Reading) bool { return r.Device == d.Name })
		switch {
		case len(r.Processes) > 0:
			return m.processes.Describe(r.Processes[0].PID)
		case r.Utilization != nil && *r.Utilization > noise:
			return "work that the driver measures"
		// Daemons keep idle devices open, so an open node counts only where the driver says nothing.
		case !measured && d.Partition == nil && usage.opener(d) != 0:
			return m.processes.Describe(usage.opener(d))
		default:
			return usage.userOf(parent, d)
		}
	}, nil
}

// opener returns a process that has one of the device's nodes open, or 0.
func (u *usage) opener(device devices.Device) int {
	u.scan()
	for _, node := range device.Nodes {
		if pid := u.opened[u.numberOnHost(device, node)]; pid != 0 {
			return pid
		}
	}
	return 0
}

// containerWith returns a process of a running container that was given the device, or 0.
func (u *usage) containerWith(parent, device devices.Device) int {
	u.scan()
	nodes := device.Nodes
	if device.Partition == nil {
		nodes = nodes[:min(len(nodes), 1)] // a request may leave out the others
	}
	// Only its variables tell a device that has no node of its own.
	var variables []string
	if len(nodes) == 0 || device.Partition != nil && slices.Equal(nodes, parent.Nodes) {
		variables = variablesOf(device)
	}
	for _, process := range u.containers {
		lacksNode := func(node string) bool {
			inside := numberOf(u.manager.processes.Path(process, "root"+device.ContainerPath(node)))
			return inside == 0 || inside != u.numberOnHost(device, node)
		}
		lacksVariable := func(variable string) bool {
			environment := u.manager.processes.Environment(process)
			return !slices.Contains(environment, variable)
		}
		lacksAny := slices.ContainsFunc(nodes, lacksNode) || slices.ContainsFunc(variables, lacksVariable)
		if !lacksAny && len(nodes)+len(variables) > 0 {
			return process
		}
	}
	return 0
}

// variablesOf prefers markers, which another device's variables cannot replace.
func variablesOf(device devices.Device) []string {
	if len(device.ListItems) > 0 {
		return envlist.Markers(device)[:1]
	}
	return envlist.Pairs(device.Env)
}

func (u *usage) scan() {
	if u.opened != nil {
		return
	}
	u.opened = map[uint64]int{}
	table := u.manager.processes
	hostDev, _ := os.Stat("/dev")
	seen := []fs.FileInfo{hostDev}
	for _, process := range table.All() {
		// Davit's own back ends open whatever they look at.
		if slices.Contains(table.Arguments(process), programs.BackendFlag) {
			continue
		}
		if u.exceptMonitors && slices.Contains(table.Environment(process), hookcall.MonitorMark) {
			continue
		}
		dev, err := os.Stat(table.Path(process, "root/dev"))
		if err == nil && !slices.ContainsFunc(seen, func(other fs.FileInfo) bool { return os.SameFile(dev, other) }) {
			seen = append(seen, dev)
			// A privileged container has every node, which says nothing of what it uses.
			if numberOf(table.Path(process, "root/dev/mem")) == 0 {
				u.containers = append(u.containers, process)
			}
		}
		descriptors, _ := os.ReadDir(table.Path(process, "fd"))
		for _, fd := range descriptors {
			// Reading the link first keeps a file system that hangs from being asked.
			link := table.Path(process, "fd/"+fd.Name())
			if target, _ := os.Readlink(link); strings.Contains(target, "/dev/") {
				u.opened[numberOf(link)] = process
			}
		}
	}
	delete(u.opened, 0)
}

func (u *usage) numberOnHost(device devices.Device, node string) uint64 {
	m := u.manager
	return numberOf(hostfs.FS(filepath.Join(m.Root, m.config.Kind(device.Kind).DevRoot)).Path(node))
}

// numberOf returns 0, which no device has, unless path leads to a character device.
func numberOf(path string) uint64 {
	var stat syscall.Stat_t
	if syscall.Stat(path, &stat) != nil || stat.Mode&syscall.S_IFMT != syscall.S_IFCHR {
		return 0
	}
	return stat.Rdev
}
