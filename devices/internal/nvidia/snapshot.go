package nvidia

import (
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/sys/files"
	"github.com/davit-project/davit/internal/sys/procs"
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
	// Boot is the kernel's boot ID. The first release wrote none.
	Boot string `json:"boot,omitempty"`
}

func (b *backend) recordFile(gpu devices.Device) string {
	return filepath.Join(b.host.StateDir, "snapshots", devices.SafeName(gpu.UUID)+".json")
}

// recordedPIDs leaves out processes that have ended, and all of an earlier boot: their IDs are others' by now.
func (b *backend) recordedPIDs(gpu devices.Device) ([]int, error) {
	var record snapshotRecord
	err := snapshotFormat.Read(b.recordFile(gpu), &record)
	isOld := record.Boot != b.host.System.BootID()
	if record.Boot == "" {
		isOld = predatesBoot(b.recordFile(gpu))
	}
	observer := procs.Host.Observer()
	hasEnded := func(pid int) bool {
		_, err := observer.Identify(pid)
		return isOld || err != nil
	}
	return slices.DeleteFunc(record.PIDs, hasEnded), err
}

func predatesBoot(file string) bool {
	info, err := os.Stat(file)
	return err == nil && procs.Host.IsBeforeBoot(info.ModTime())
}

// usersOf returns the processes that compute on a GPU, with those of an earlier snapshot. CUDA's checkpoint
// calls take no process that only draws, such as an X server.
func (b *backend) usersOf(gpu devices.Device) (pids []int, err error) {
	err = b.withGPU(gpu, func(h handle) error {
		pids, err = b.recordedPIDs(gpu)
		for _, process := range processes(h, b.nvml.computing) {
			pids = append(pids, process.PID)
		}
		return err
	})
	return pids, err
}

// PrepareSnapshot records a GPU's processes, and returns those of a workload that are still to be parked.
func (b *backend) PrepareSnapshot(w devices.Workload) (devices.Workload, error) {
	if w.Device != nil {
		users, err := b.usersOf(*w.Device)
		if err != nil {
			return w, err
		}
		w.PIDs = slices.Compact(slices.Sorted(slices.Values(append(users, w.PIDs...))))
		if len(w.PIDs) == 0 {
			return w, errors.New("no process uses it for CUDA")
		}
		record := snapshotRecord{snapshotFormat.Newest, w.PIDs, b.host.System.BootID()}
		if err := snapshotFormat.Write(b.recordFile(*w.Device), record); err != nil {
			return w, err
		}
	}
	c, err := b.openCUDA(&w)
	if err != nil {
		return w, err
	}
	return devices.Workload{PIDs: slices.DeleteFunc(w.PIDs, c.isParked)}, nil
}

func (b *backend) Snapshot(w devices.Workload) error {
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
