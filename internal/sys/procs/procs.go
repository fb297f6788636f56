// Package procs says which processes run on the host, in which containers, and which devices they hold.
package procs

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Table is a /proc folder.
type Table string

// Below returns the /proc of a root, or this process's own if the root has no processes,
// as the root of a driver container has none.
func Below(root string) Table {
	if _, err := os.Stat(filepath.Join(root, "proc/1")); err == nil {
		return Table(filepath.Join(root, "proc"))
	}
	return "/proc"
}

func (t Table) path(pid int, name string) string {
	return string(t) + "/" + strconv.Itoa(pid) + "/" + name
}

func (t Table) read(pid int, name string) string {
	data, _ := os.ReadFile(t.path(pid, name))
	return string(data)
}

// PIDs lists the processes in order.
func (t Table) PIDs() []int {
	entries, _ := os.ReadDir(string(t))
	var pids []int
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			pids = append(pids, pid)
		}
	}
	slices.Sort(pids)
	return pids
}

// Name is what a process calls itself, which may be anything.
func (t Table) Name(pid int) string { return strings.TrimSuffix(t.read(pid, "comm"), "\n") }

// Started tells a process from a later one with the same ID. It is "" for one that has ended.
func (t Table) Started(pid int) string { return startTime(t.read(pid, "stat")) }

func startTime(stat string) string {
	const state, started = 0, 19 // counted after the name, which may hold brackets and spaces
	fields := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])
	if len(fields) <= started || fields[state] == "Z" {
		return ""
	}
	return fields[started]
}

// containerCgroup matches the names that podman, Docker, containerd and CRI-O give, with either cgroup manager.
var containerCgroup = regexp.MustCompile(`^(?:.*[-:])?([0-9a-f]{64})(?:\.scope)?$`)

// Container returns the ID of a process's container, or "".
func (t Table) Container(pid int) string { return containerOf(t.read(pid, "cgroup")) }

// containerOf takes the outermost one: a container can name the cgroups below its own.
func containerOf(cgroups string) string {
	for line := range strings.Lines(cgroups) {
		for element := range strings.SplitSeq(strings.TrimSpace(line), "/") {
			if match := containerCgroup.FindStringSubmatch(element); match != nil && !strings.Contains(element, "conmon") {
				return match[1]
			}
		}
	}
	return ""
}

// Describe names a process for a message.
func (t Table) Describe(pid int) string {
	description := "process " + strconv.Itoa(pid) + " (" + t.Name(pid) + ")"
	if id := t.Container(pid); id != "" {
		description += " of container " + ShortID(id)
	}
	return description
}

// ShortID is a container's ID as engines show it.
func ShortID(id string) string { return id[:min(len(id), 12)] }
