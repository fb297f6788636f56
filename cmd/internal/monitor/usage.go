package monitor

import (
	"context"
	"fmt"
	"iter"
	"path/filepath"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/config"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/state/allocation"
	"github.com/davit-project/davit/internal/sys/hostfs"
	"github.com/davit-project/davit/internal/sys/procs"
	"github.com/davit-project/davit/internal/sys/programs"
)

// Usage says who uses a device. It sees other users' processes only when run as root.
type Usage struct {
	processes procs.Table
	// devOf returns the tree that has a kind's nodes.
	devOf func(kind string) hostfs.FS
	// readings are by qualified name.
	readings map[string]devices.Reading
	// openers reads every process's descriptors, so it is called only for a device that no driver answers for.
	openers func() map[uint64][]int
}

// NewUsage looks at the host below root. It knows no readings yet.
func NewUsage(root string, c *config.Config) *Usage {
	u := &Usage{processes: procs.Below(root), readings: map[string]devices.Reading{}}
	u.devOf = func(kind string) hostfs.FS { return hostfs.FS(filepath.Join(root, c.Kind(kind).DevRoot)) }
	u.openers = sync.OnceValue(u.findOpeners)
	return u
}

// Measurer is the part of a probe.Prober that names a device's processes.
type Measurer interface {
	Measure(ctx context.Context, of []devices.Device) ([]devices.Reading, error)
}

// Ask has the driver name the processes on some devices of one kind.
func (u *Usage) Ask(ctx context.Context, driver Measurer, of []devices.Device) error {
	readings, err := driver.Measure(ctx, of)
	if err != nil {
		return fmt.Errorf("cannot tell which devices are in use: %w", err)
	}
	for _, reading := range readings {
		u.readings[of[0].Kind+"="+reading.Device] = reading
	}
	return nil
}

// UserOf is the one answer to who uses a device: a container that the record gives it to, a process that the driver
// names, or one that has it open. It returns "" if nobody does. A whole device is its own parent.
func (u *Usage) UserOf(record allocation.Table, parent, device devices.Device) string {
	for user := range u.claimants(record, parent, device, false) {
		if !user.IsProbe && !user.isMonitor {
			return user.Name
		}
	}
	return ""
}

// Claimant is somebody who has a device.
type Claimant struct {
	// Name completes the sentence "it is in use by".
	Name string
	// IsProbe marks a back end of another Davit, which opens whatever it looks at.
	IsProbe bool

	pid       int
	isMonitor bool
}

// BlockersOf is UserOf for a reset. It names everybody, also those who only watch the device or keep it open,
// except for some daemons.
func (u *Usage) BlockersOf(record allocation.Table, parent, device devices.Device, daemons []string) []Claimant {
	return lists.Filter(slices.Collect(u.claimants(record, parent, device, true)), func(c Claimant) bool {
		return c.pid == 0 || !slices.Contains(daemons, u.processes.Name(c.pid))
	})
}

// claimants starts with those that are cheapest to find.
func (u *Usage) claimants(record allocation.Table, parent, device devices.Device, withIdle bool) iter.Seq[Claimant] {
	return func(yield func(Claimant) bool) {
		nodes := device.Nodes
		if device.Partition != nil {
			// A node that it shares with its parent proves nothing.
			nodes = lists.Without(nodes, parent.Nodes)
		}
		isOutOfParentsReach := device.Partition != nil && parent.Split && len(nodes) > 0
		for _, given := range record.On(allocation.DeviceOf(device)) {
			reaches := given.Part != "" || given.Use != allocation.Shared || !isOutOfParentsReach
			if reaches && !yield(Claimant{Name: given.Entry.String()}) {
				return
			}
		}
		reading, isMeasured := u.readings[device.QualifiedName()]
		pids := lists.Map(reading.Processes, func(p devices.Process) int { return p.PID })
		// Daemons keep idle devices open, so a whole one's open node counts only where the driver says nothing.
		if device.Partition == nil && isMeasured && !withIdle {
			nodes = nil
		}
		for _, name := range nodes {
			pids = append(pids, u.openers()[charDevice(u.devOf(device.Kind).Path(name))]...)
		}
		for _, pid := range pids {
			if !yield(u.describe(pid, record, device.Kind)) {
				return
			}
		}
		isNamed := withIdle && len(pids) > 0
		if device.Partition != nil && device.Partition.Busy && !isNamed {
			yield(Claimant{Name: "a process or a virtual machine that the driver knows of"})
		}
	}
}

// Occupant is UserOf for whoever wants an idle device. That also rules out load of which no process is known.
func (u *Usage) Occupant(record allocation.Table, parent, device devices.Device) string {
	const noise = 0.05 // the utilization that an idle device may show
	user := u.UserOf(record, parent, device)
	if load := u.readings[device.QualifiedName()].Utilization; user == "" && load != nil && *load > noise {
		return "work that the driver measures"
	}
	return user
}

func (u *Usage) describe(pid int, record allocation.Table, kind string) Claimant {
	c := Claimant{pid: pid, IsProbe: slices.Contains(u.processes.Arguments(pid), programs.BackendFlag)}
	if c.IsProbe {
		pid = u.processes.Parent(pid) // that is the one to stop
	}
	c.Name = fmt.Sprint("process ", pid)
	if name := u.processes.Name(pid); name != "" {
		c.Name += " (" + name + ")"
	}
	if owner, isInRecord := OwnerOf(pid, record, u.processes); isInRecord {
		c.Name += " of " + owner.String()
		c.isMonitor = owner.IsMonitor(kind)
	} else if id := u.processes.Container(pid); id != "" {
		c.Name += " of container " + procs.ShortID(id)
	}
	return c
}

// OwnerOf returns the container of the record in which a process runs. It goes by the cgroup, and where that names
// no container, by the process's ancestors. A container can change neither so as to pass for another.
func OwnerOf(pid int, record allocation.Table, processes procs.Table) (allocation.Entry, bool) {
	running := lists.Filter(record.Entries, func(e allocation.Entry) bool { return e.Stage == allocation.Running })
	if len(running) == 0 {
		return allocation.Entry{}, false
	}
	if id := processes.Container(pid); id != "" {
		if owner, found := lists.Find(running, func(e allocation.Entry) bool { return e.Container == id }); found {
			return owner, true
		}
	}
	for ; pid > 0; pid = processes.Parent(pid) {
		if owner, found := lists.Find(running, func(e allocation.Entry) bool { return e.Process.PID == pid }); found {
			return owner, true
		}
	}
	return allocation.Entry{}, false
}

// findOpeners returns the processes that have each character device open, by its number.
func (u *Usage) findOpeners() map[uint64][]int {
	openers := map[uint64][]int{}
	var mutex sync.Mutex
	var group sync.WaitGroup
	all := u.processes.All()
	for share := range slices.Chunk(all, len(all)/runtime.GOMAXPROCS(0)+1) {
		group.Go(func() {
			for _, pid := range share {
				numbers := u.processes.OpenDevices(pid)
				mutex.Lock()
				for _, number := range numbers {
					openers[number] = append(openers[number], pid)
				}
				mutex.Unlock()
			}
		})
	}
	group.Wait()
	return openers
}

// charDevice returns 0, which no device has, unless path leads to a character device.
func charDevice(path string) uint64 {
	var stat unix.Stat_t
	if unix.Stat(path, &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFCHR {
		return 0
	}
	return stat.Rdev
}
