// Package procs says which processes run on the host, and in which containers.
// It reads /proc itself, because the hook links it, and a library for that would slow each start.
package procs

import (
	"fmt"
	"io"
	"io/fs"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/internal/sys/files"
)

// Table is a /proc directory.
type Table string

// Host is this process's own. A hook that runs in a container's namespaces still sees the runtime's.
const Host Table = "/proc"

// Below returns the /proc of a root, or this process's own if the root has no processes,
// as the root of a driver container has none.
func Below(root string) Table {
	if _, err := os.Stat(filepath.Join(root, "proc/1")); err == nil {
		return Table(filepath.Join(root, "proc"))
	}
	return Host
}

// Path returns a file of a process, such as root/dev.
func (t Table) Path(pid int, name string) string {
	return filepath.Join(string(t), strconv.Itoa(pid), name)
}

// read returns "" for a file that is gone, as those of a process are once it has ended.
func (t Table) read(name string) string {
	f, err := files.OpenUnpolled(string(t) + "/" + name)
	if err != nil {
		return ""
	}
	defer f.Close()
	content, _ := io.ReadAll(f)
	return string(content)
}

func (t Table) readOf(pid int, name string) string { return t.read(strconv.Itoa(pid) + "/" + name) }

// All returns the IDs of the processes, in order. It has none if the directory cannot be read.
func (t Table) All() (pids []int) {
	entries, _ := os.ReadDir(string(t))
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			pids = append(pids, pid)
		}
	}
	slices.Sort(pids)
	return pids
}

// Self returns the caller's ID in the table. Inside a container's PID namespace, getpid gives another.
func (t Table) Self() int {
	link, _ := os.Readlink(string(t) + "/self")
	pid, _ := strconv.Atoi(link)
	return pid
}

// Parent returns 0 for a process that has ended.
func (t Table) Parent(pid int) (parent int) {
	_, rest, _ := strings.Cut(t.readOf(pid, "status"), "\nPPid:")
	_, _ = fmt.Sscan(rest, &parent)
	return parent
}

// Name is what a process calls itself, which may be anything.
func (t Table) Name(pid int) string { return strings.TrimSpace(t.readOf(pid, "comm")) }

// Arguments returns a process's command line, its own name first.
func (t Table) Arguments(pid int) []string { return strings.Split(t.readOf(pid, "cmdline"), "\x00") }

// Environment returns the variables that a process was started with. Only its owner and root may read them.
func (t Table) Environment(pid int) []string { return strings.Split(t.readOf(pid, "environ"), "\x00") }

// OpenDevices returns the numbers of the character devices that a process has open, but for /dev/null.
func (t Table) OpenDevices(pid int) (numbers []uint64) {
	dir, err := unix.Open(t.Path(pid, "fd"), unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	f := os.NewFile(uintptr(dir), "fd")
	defer f.Close()
	names, _ := f.Readdirnames(0)
	for _, name := range names {
		// Without DONT_SYNC, a network file system that hangs would be asked about each of its open files.
		var stat unix.Statx_t
		if unix.Statx(dir, name, unix.AT_STATX_DONT_SYNC, unix.STATX_TYPE, &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFCHR {
			continue
		}
		if number := unix.Mkdev(stat.Rdev_major, stat.Rdev_minor); number != unix.Mkdev(1, 3) {
			numbers = append(numbers, number)
		}
	}
	return numbers
}

// MountTables yields the mountinfo of each mount namespace that a process is in.
func (t Table) MountTables() iter.Seq[string] {
	return func(yield func(string) bool) {
		seen := map[string]bool{}
		for _, pid := range t.All() {
			// Anyone may read a process's mounts, but not which namespace they are.
			namespace, err := os.Readlink(t.Path(pid, "ns/mnt"))
			if err == nil && seen[namespace] {
				continue
			}
			table := t.readOf(pid, "mountinfo")
			seen[namespace] = table != ""
			if !yield(table) {
				return
			}
		}
	}
}

// Unified is the key of Cgroups for version 2's hierarchy.
const Unified = ""

// Cgroups returns a process's cgroup for each controller, as the caller's cgroup namespace names it.
func (t Table) Cgroups(pid int) map[string]string {
	cgroups := map[string]string{}
	for line := range strings.Lines(t.readOf(pid, "cgroup")) {
		if fields := strings.SplitN(strings.TrimSuffix(line, "\n"), ":", 3); len(fields) == 3 {
			for controller := range strings.SplitSeq(fields[1], ",") {
				cgroups[controller] = fields[2]
			}
		}
	}
	return cgroups
}

// Container returns the ID of a process's container, or "".
// It takes the outermost one: a container can name the cgroups below its own.
func (t Table) Container(pid int) string {
	cgroups := t.Cgroups(pid)
	for _, controller := range slices.Sorted(maps.Keys(cgroups)) {
		if id := ContainerIn(cgroups[controller]); id != "" {
			return id
		}
	}
	return ""
}

// ContainerIn returns the first container ID in a path, or "". It knows the names that podman, Docker, containerd
// and CRI-O give a container's cgroup, with either cgroup manager: ID, PREFIX-ID.scope and PREFIX:ID.
func ContainerIn(path string) string {
	const idLength = 64
	for name := range strings.SplitSeq(path, "/") {
		id := strings.TrimSuffix(name[strings.LastIndexAny(name, "-:")+1:], ".scope")
		if len(id) == idLength && strings.Trim(id, "0123456789abcdef") == "" && !strings.Contains(name, "conmon") {
			return id
		}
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
		if id := ContainerIn(entry.Name()); id != "" {
			ids["/"+path] = id
			return fs.SkipDir
		}
		return nil
	})
	return ids
}

// InContainer returns, in order, the processes of the one container whose ID starts with prefix.
func (t Table) InContainer(prefix string) ([]int, error) {
	var pids []int
	var found string
	for _, pid := range t.All() {
		id := t.Container(pid)
		if !strings.HasPrefix(id, prefix) {
			continue
		}
		if found != "" && found != id {
			return nil, fmt.Errorf("several containers' IDs start with %s; give more of it", prefix)
		}
		found = id
		pids = append(pids, pid)
	}
	if len(pids) == 0 {
		return nil, fmt.Errorf("no running container's ID starts with %s; "+
			"give the ID that `podman ps` or `davit top` shows, not the name", prefix)
	}
	return pids, nil
}

// ShortID is a container's ID as engines show it.
func ShortID(id string) string { return id[:min(len(id), 12)] }
