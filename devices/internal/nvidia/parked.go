package nvidia

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/sys/files"
)

const parkedVersion = 1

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
	data, err := os.ReadFile(b.parkedFile(gpu))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var p parked
	if json.Unmarshal(data, &p) != nil || p.Version != parkedVersion {
		return nil, fmt.Errorf("%s is damaged or from a newer Davit; name the processes with --pid, and delete it", b.parkedFile(gpu))
	}
	return slices.DeleteFunc(p.PIDs, func(pid int) bool { return pid <= 0 || errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) }), nil
}

func (b *backend) writeParked(gpu devices.Device, pids []int) error {
	file := b.parkedFile(gpu)
	if len(pids) == 0 {
		return files.Remove(file)
	}
	data, err := json.Marshal(parked{parkedVersion, pids})
	if err = errors.Join(err, files.MkdirAll(filepath.Dir(file))); err != nil {
		return err
	}
	return files.Write(file, data, 0o644)
}
