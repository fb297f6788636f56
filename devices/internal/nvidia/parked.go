package nvidia

import (
	"errors"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/sys/files"
)

var parkedFormat = files.Versioned[parked]{
	Newest:    1,
	Mode:      0o644,
	IfDamaged: "name the processes with --pid, and delete it",
}

// parked remembers which processes a snapshot of a whole GPU took.
type parked struct {
	Version int   `json:"version"`
	PIDs    []int `json:"pids"`
}

func (b *backend) parkedFile(gpu devices.Device) string {
	return filepath.Join(b.host.StateDir, "snapshots", devices.SafeName(gpu.UUID)+".json")
}

// readParked leaves out processes that have ended.
func (b *backend) readParked(gpu devices.Device) ([]int, error) {
	var p parked
	if err := parkedFormat.Read(b.parkedFile(gpu), &p); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(p.PIDs, func(pid int) bool { return pid <= 0 || errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) }), nil
}

func (b *backend) writeParked(gpu devices.Device, pids []int) error {
	file := b.parkedFile(gpu)
	if len(pids) == 0 {
		return files.Remove(file)
	}
	return parkedFormat.Write(file, parked{parkedFormat.Newest, pids})
}
