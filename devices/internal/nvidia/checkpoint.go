package nvidia

import (
	"errors"
	"fmt"
	"slices"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/internal/dl"
	"github.com/davit-project/davit/internal/text"
)

// CUDA's checkpoint calls move a process's GPU state into its host memory, and back.

// checkpoints goes by the version, because loading CUDA just to list devices is slow.
func checkpoints(driverVersion string) bool { return text.CompareNatural(driverVersion, "570") >= 0 }

// CUprocessState.
const processRunning, processLocked, processCheckpointed = 0, 1, 2

// checkpointArgs has the size of each call's argument. Only the lock's has a field that Davit sets.
type checkpointArgs struct {
	TimeoutMilliseconds uint32 `c:"timeoutMs"`
	_                   [7]uint64
}

type checkpointCall func(pid int32, _ *checkpointArgs) int32

type cuda struct {
	start      func(flags uint32) int32            `required:"cuInit"`
	state      func(pid int32, state *int32) int32 `required:"cuCheckpointProcessGetState"`
	lock       checkpointCall                      `required:"cuCheckpointProcessLock"`
	checkpoint checkpointCall                      `required:"cuCheckpointProcessCheckpoint"`
	restore    checkpointCall                      `required:"cuCheckpointProcessRestore"`
	unlock     checkpointCall                      `required:"cuCheckpointProcessUnlock"`
}

func (b *backend) openCUDA() (*cuda, error) {
	library, err := dl.Open(b.host.Driver, "libcuda.so.1", libraryDirs()...)
	if err != nil {
		return nil, err
	}
	c := &cuda{}
	if err := dl.Bind(library, c); err != nil {
		return nil, err
	}
	if code := c.start(0); code != 0 {
		return nil, fmt.Errorf("%s does not start: CUDA error %d; see dmesg", library.Path, code)
	}
	return c, nil
}

// advance makes a call for each process that is in the given state, so a run that was cut short can be repeated.
func (c *cuda) advance(pids []int, from int32, verb string, call checkpointCall, args checkpointArgs) (err error) {
	for _, pid := range pids {
		var state int32
		code := c.state(int32(pid), &state)
		if code == 0 && state == from {
			code = call(int32(pid), &args)
		} else if code == 0 && state > processCheckpointed {
			err = errors.Join(err, fmt.Errorf("process %d has failed an earlier snapshot; restart it", pid))
		}
		if code != 0 {
			err = errors.Join(err, fmt.Errorf("cannot %s process %d: CUDA error %d; it must be a CUDA process, and this must run as root", verb, pid, code))
		}
	}
	return err
}

// narrow drops the processes that do not use CUDA, if the workload may have such.
func (c *cuda) narrow(w *devices.Workload) error {
	if w.Some {
		if w.PIDs = slices.DeleteFunc(w.PIDs, func(pid int) bool { return c.state(int32(pid), new(int32)) != 0 }); len(w.PIDs) == 0 {
			return errors.New("none of them uses CUDA")
		}
	}
	return nil
}

func (c *cuda) resume(pids []int) error {
	return errors.Join(c.advance(pids, processCheckpointed, "restore", c.restore, checkpointArgs{}), c.advance(pids, processLocked, "unlock", c.unlock, checkpointArgs{}))
}

func (b *backend) Snapshot(w devices.Workload) error {
	if w.Device != nil {
		err := b.withGPU(*w.Device, func(h handle) error {
			for _, process := range b.nvml.processes(h) {
				w.PIDs = append(w.PIDs, process.PID)
			}
			return nil
		})
		if err != nil {
			return err
		}
		// The driver no longer lists a process once it is parked.
		parked, err := b.readParked(*w.Device)
		if err != nil {
			return err
		}
		if w.PIDs = slices.Compact(slices.Sorted(slices.Values(append(w.PIDs, parked...)))); len(w.PIDs) == 0 {
			return errors.New("no process uses it")
		}
		if err := b.writeParked(*w.Device, w.PIDs); err != nil {
			return err
		}
	}
	c, err := b.openCUDA()
	if err == nil {
		err = c.narrow(&w)
	}
	if err != nil {
		return err
	}
	// All are locked first, because they may be waiting for each other.
	if err = c.advance(w.PIDs, processRunning, "lock", c.lock, checkpointArgs{TimeoutMilliseconds: 10_000}); err == nil {
		err = c.advance(w.PIDs, processLocked, "snapshot", c.checkpoint, checkpointArgs{})
	}
	if err != nil {
		_ = c.resume(w.PIDs) // the first error names the cause
	}
	return err
}

func (b *backend) Resume(w devices.Workload) error {
	c, err := b.openCUDA()
	if err == nil {
		err = c.narrow(&w)
	}
	if err != nil {
		return err
	}
	if w.Device == nil {
		return c.resume(w.PIDs)
	}
	pids, err := b.readParked(*w.Device)
	if err == nil && len(pids) == 0 {
		err = errors.New("it has no snapshot; name the processes with --pid")
	}
	if err == nil {
		err = c.resume(pids)
	}
	if err != nil {
		return err
	}
	return b.writeParked(*w.Device, nil)
}
