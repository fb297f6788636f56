// Package procs says which processes run on the host, and in which containers.
package procs

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/prometheus/procfs"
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

// Path returns a file of a process, such as root/dev.
func (t Table) Path(pid int, name string) string {
	return filepath.Join(string(t), strconv.Itoa(pid), name)
}

// All returns the processes. It has none if the directory cannot be read.
func (t Table) All() procfs.Procs {
	proc, err := procfs.NewFS(string(t))
	if err != nil {
		return nil
	}
	all, _ := proc.AllProcs()
	return all
}

// read gives the zero value for a process that has ended.
func read[T any](t Table, pid int, get func(procfs.Proc) (T, error)) (value T) {
	if proc, err := procfs.NewFS(string(t)); err == nil {
		if process, err := proc.Proc(pid); err == nil {
			value, _ = get(process)
		}
	}
	return value
}

// Name is what a process calls itself, which may be anything.
func (t Table) Name(pid int) string { return read(t, pid, procfs.Proc.Comm) }

// Started tells a process from a later one with the same ID. It is "" for one that has ended.
func (t Table) Started(pid int) string {
	stat := read(t, pid, procfs.Proc.Stat)
	if stat.State == "" || stat.State == "Z" {
		return ""
	}
	return strconv.FormatUint(stat.Starttime, 10)
}

// containerCgroup matches the names that podman, Docker, containerd and CRI-O give, with either cgroup manager.
// It is compiled at its first use, because every run of davit and of a back end starts with this package.
var containerCgroup = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:.*[-:])?([0-9a-f]{64})(?:\.scope)?$`)
})

// Container returns the ID of a process's container, or "".
// It takes the outermost one: a container can name the cgroups below its own.
func (t Table) Container(pid int) string {
	for _, cgroup := range read(t, pid, procfs.Proc.Cgroups) {
		for element := range strings.SplitSeq(cgroup.Path, "/") {
			if id := containerNamed(element); id != "" {
				return id
			}
		}
	}
	return ""
}

// containerNamed returns the ID in a cgroup's name, or "" if the cgroup is not a container's.
func containerNamed(name string) string {
	if match := containerCgroup().FindStringSubmatch(name); match != nil && !strings.Contains(name, "conmon") {
		return match[1]
	}
	return ""
}

// ContainerCgroups returns the ID of each container below mountPoint, by the path of its outermost cgroup.
func ContainerCgroups(mountPoint string) map[string]string {
	ids := map[string]string{}
	// A cgroup may go during the walk, which is no reason to end it.
	_ = fs.WalkDir(os.DirFS(mountPoint), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return nil
		}
		if id := containerNamed(entry.Name()); id != "" {
			ids["/"+path] = id
			return fs.SkipDir
		}
		return nil
	})
	return ids
}

// Environment returns the variables that a process was started with. Only its owner and root may read them.
func (t Table) Environment(pid int) []string { return read(t, pid, procfs.Proc.Environ) }

// InContainer returns, in order, the processes of the one container whose ID starts with prefix.
func (t Table) InContainer(prefix string) ([]int, error) {
	var pids []int
	var found string
	for _, process := range t.All() {
		id := t.Container(process.PID)
		if !strings.HasPrefix(id, prefix) {
			continue
		}
		if found != "" && found != id {
			return nil, fmt.Errorf("several containers' IDs start with %s; give more of it", prefix)
		}
		found = id
		pids = append(pids, process.PID)
	}
	if len(pids) == 0 {
		return nil, fmt.Errorf("no running container's ID starts with %s; "+
			"give the ID that `podman ps` or `davit top` shows, not the name", prefix)
	}
	slices.Sort(pids)
	return pids, nil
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
