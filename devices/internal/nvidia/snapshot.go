package nvidia

import (
	"errors"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/sys/files"
)

var snapshotFormat = files.Versioned[snapshotRecord]{
	Newest:    1,
	Mode:      0o644,
	IfDamaged: "name the processes with --pid, and delete it",
}

// snapshotRecord remembers which processes a snapshot of a whole GPU took, because the driver no longer lists them.
type snapshotRecord struct {
	Version int   `json:"version"`
	PIDs    []int `json:"pids"`
}

func (b *backend) recordFile(gpu devices.Device) string {
	return filepath.Join(b.host.StateDir, "snapshots", devices.SafeName(gpu.UUID)+".json")
}

// recordedPIDs leaves out processes that have ended.
func (b *backend) recordedPIDs(gpu devices.Device) ([]int, error) {
	var record snapshotRecord
	err := snapshotFormat.Read(b.recordFile(gpu), &record)
	hasEnded := func(pid int) bool { return pid <= 0 || errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) }
	return slices.DeleteFunc(record.PIDs, hasEnded), err
}

// recordUsers makes the workload of a GPU hold all of its processes, those of an earlier snapshot too.
func (b *backend) recordUsers(w *devices.Workload) error {
	return b.withGPU(*w.Device, func(h handle) error {
		pids, err := b.recordedPIDs(*w.Device)
		if err != nil {
			return err
		}
		for _, process := range b.nvml.processes(h) {
			pids = append(pids, process.PID)
		}
		pids = append(pids, w.PIDs...)
		if len(pids) == 0 {
			return errors.New("no process uses it")
		}
		slices.Sort(pids)
		w.PIDs = slices.Compact(pids)
		return snapshotFormat.Write(b.recordFile(*w.Device), snapshotRecord{snapshotFormat.Newest, w.PIDs})
	})
}

func (b *backend) Snapshot(w devices.Workload) error {
	if w.Device != nil {
		if err := b.recordUsers(&w); err != nil {
			return err
		}
	}
	c, err := b.openCUDA(&w)
	if err != nil {
		return err
	}
	return c.snapshot(w.PIDs)
}

func (b *backend) Resume(w devices.Workload) error {
	c, err := b.openCUDA(&w)
	if err != nil {
		return err
	}
	if w.Device == nil {
		return c.resume(w.PIDs)
	}
	pids, err := b.recordedPIDs(*w.Device)
	if err != nil {
		return err
	}
	if len(pids) == 0 {
		return errors.New("it has no snapshot; name the processes with --pid")
	}
	if err := c.resume(pids); err != nil {
		return err
	}
	return files.Remove(b.recordFile(*w.Device))
}
