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

// hasCheckpoints decides by the driver's version, because loading CUDA just to list devices is slow.
func hasCheckpoints(version string) bool { return text.CompareNatural(version, "570") >= 0 }

// CUprocessState.
const processRunning, processLocked, processCheckpointed = 0, 1, 2

// checkpointArgs has the size of each call's argument. Only the lock's has a field that Davit sets.
type checkpointArgs struct {
	TimeoutMilliseconds uint32 `c:"timeoutMs"`
	_                   [7]uint64
}

type checkpointCall func(pid int32, _ *checkpointArgs) int32

type cuda struct {
	init       func(flags uint32) int32            `required:"cuInit"`
	state      func(pid int32, state *int32) int32 `required:"cuCheckpointProcessGetState"`
	lock       checkpointCall                      `required:"cuCheckpointProcessLock"`
	checkpoint checkpointCall                      `required:"cuCheckpointProcessCheckpoint"`
	restore    checkpointCall                      `required:"cuCheckpointProcessRestore"`
	unlock     checkpointCall                      `required:"cuCheckpointProcessUnlock"`
}

// openCUDA starts CUDA. It drops the processes that do not use CUDA from a workload that may have such.
func (b *backend) openCUDA(w *devices.Workload) (*cuda, error) {
	c := new(cuda)
	library, err := dl.Load(c, b.having(cudaName).host.Driver, cudaName, libraryDirs...)
	if err != nil {
		return nil, err
	}
	if code := c.init(0); code != 0 {
		return nil, fmt.Errorf("%s does not start: CUDA error %d; see dmesg", library.Path, code)
	}
	if w.Some {
		w.PIDs = slices.DeleteFunc(w.PIDs, func(pid int) bool { return c.state(int32(pid), new(int32)) != 0 })
		if len(w.PIDs) == 0 {
			return nil, errors.New("none of them uses CUDA")
		}
	}
	return c, nil
}

func (c *cuda) isParked(pid int) bool {
	var state int32
	return c.state(int32(pid), &state) == 0 && state == processCheckpointed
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
			err = errors.Join(err, fmt.Errorf("cannot %s process %d: CUDA error %d; "+
				"it must be a CUDA process, and this must run as root", verb, pid, code))
		}
	}
	return err
}

// snapshot lets the processes run again if it fails.
func (c *cuda) snapshot(pids []int) error {
	// All are locked first, because they may be waiting for each other.
	err := c.advance(pids, processRunning, "lock", c.lock, checkpointArgs{TimeoutMilliseconds: 10_000})
	if err == nil {
		err = c.advance(pids, processLocked, "snapshot", c.checkpoint, checkpointArgs{})
	}
	if err != nil {
		_ = c.resume(pids) // the first error names the cause
	}
	return err
}

func (c *cuda) resume(pids []int) error {
	err := c.advance(pids, processCheckpointed, "restore", c.restore, checkpointArgs{})
	return errors.Join(err, c.advance(pids, processLocked, "unlock", c.unlock, checkpointArgs{}))
}
