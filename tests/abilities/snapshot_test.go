package abilities

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/davit-project/davit/tests/rig"
	"github.com/davit-project/davit/tests/sim"
)

func (b bench) wantKey(driver, key, want string) {
	b.t.Helper()
	if got := b.Get(driver, key); got != want {
		b.t.Errorf("the driver's %s is %q, want %q", key, got, want)
	}
}

func TestProviderSnapshots(t *testing.T) {
	t.Parallel()
	b := newBench(t, rig.Scenario(t, "mixed"))
	b.Process(41, "sh", containerID)
	b.Process(42, "python", containerID)
	b.Set("provider", "pid.1", "42")
	for want, target := range map[string]string{"XPU-0001": "example.com/xpu=1", "41,42": "--pid=42, 41", "42": "--container=0123456789AB"} {
		b.davit("resume", target).Want(t, 1, "AccelResume", "operation failed")
		b.davit("snapshot", target).Want(t, 0, "parked")
		b.wantKey("provider", "parked", want)
		b.davit("resume", target).Want(t, 0, "resumed")
		b.wantKey("provider", "parked", "")
	}
	b.davit("snapshot", "ascend.com/npu=2").Want(t, 1, `ascend.com/npu=2 lacks the ability "snapshot"`)
	b.davit("snapshot", "--pid=42", "--kind=nvidia.com/gpu").Want(t, 1, `no device has the ability "snapshot"`)
	b.davit("snapshot", "--pid=43").Want(t, 1, "no process 43")
	b.davit("snapshot", "--container=trainer").Want(t, 1, "not the name")
	b.davit("snapshot", "--pid=x").Want(t, 2)
	b.davit("snapshot", "--pid=42", "example.com/xpu=1").Want(t, 2)
	b.davit("snapshot").Want(t, 2)
}

func TestCUDASnapshots(t *testing.T) {
	t.Parallel()
	const running, parked = "0", "2"
	driver := &sim.NVIDIA{GPUs: 2, Version: "580.65.06"}
	b := newBench(t, sim.Scenario{NVIDIA: driver})
	driver.InstallCheckpoints(b.Host)
	// Davit forgets a parked process that has ended, so this one has to be real.
	pid := strconv.Itoa(os.Getpid())
	b.Process(os.Getpid(), "python", containerID)
	b.Process(2, "sh", containerID)
	b.Process(3, "other", "")
	b.Set("nvidia", "gpu1.pid", pid)
	b.Set("nvidia", "process"+pid, running)
	b.Set("nvidia", "process3", running)
	b.Set("nvidia", "gpu1.x_server", "7")
	b.Write("/proc/sys/kernel/random/boot_id", "first")
	for _, target := range []string{"nvidia.com/gpu=1", "--pid=" + pid, "--container=0123"} {
		b.davit("snapshot", target).Want(t, 0)
		b.davit("snapshot", target).Want(t, 0)
		b.wantKey("nvidia", "process"+pid, parked)
		b.wantKey("nvidia", "process3", running)
		b.davit("resume", target).Want(t, 0)
		b.wantKey("nvidia", "process"+pid, running)
	}

	// After a reboot, the ID is another process's. The first release's record tells that only by its age.
	record := "/var/lib/davit/snapshots/" + driver.UUID(1) + ".json"
	b.davit("snapshot", "nvidia.com/gpu=1").Want(t, 0)
	b.Write("/proc/sys/kernel/random/boot_id", "second")
	b.davit("resume", "nvidia.com/gpu=1").Want(t, 1, "has no snapshot")
	b.Write(record, `{"version": 1, "pids": [`+pid+`]}`)
	rig.Check(t, os.Chtimes(b.Path(record), time.Time{}, time.Unix(1e9, 0)))
	b.davit("resume", "nvidia.com/gpu=1").Want(t, 1, "has no snapshot")
	b.wantKey("nvidia", "process"+pid, parked)
	rig.Check(t, os.Chtimes(b.Path(record), time.Time{}, time.Now()))
	b.davit("resume", "nvidia.com/gpu=1").Want(t, 0)

	b.Set("nvidia", "unparkable", pid)
	b.davit("snapshot", "--pid=3,"+pid).Want(t, 1, "cannot snapshot process "+pid)
	b.wantKey("nvidia", "process3", running)
	b.wantKey("nvidia", "process"+pid, running)
	b.davit("snapshot", "nvidia.com/gpu=0").Want(t, 1, "no process uses it")
	b.davit("resume", "nvidia.com/gpu=0").Want(t, 1, "has no snapshot")
}

// interruptions are the ways in which a snapshot ends while the driver is at work, with what Davit then says.
var interruptions = map[string]struct {
	stall  string
	signal syscall.Signal
	says   string
}{
	"timeout": {stall: "hang", says: "gave no answer"},
	"crash":   {stall: "crash", says: "crashed"},
	"Ctrl-C":  {"hang", syscall.SIGINT, "interrupted"},
	"SIGTERM": {"hang", syscall.SIGTERM, "interrupted"},
	"hang-up": {"hang", syscall.SIGHUP, "interrupted"},
}

func (b bench) interruptSnapshot(driver, how, target string) {
	b.t.Helper()
	interruption := interruptions[how]
	b.Configure("timeout", "")
	if how == "timeout" {
		b.Configure("timeout", `probe_timeout = "2s"`)
	}
	b.Set(driver, "stall", interruption.stall)
	var output strings.Builder
	cmd := rig.DavitCommand(b.t, b.Host, "snapshot", target)
	cmd.Stderr = &output
	rig.Check(b.t, cmd.Start())
	if interruption.signal != 0 {
		for end := time.Now().Add(time.Minute); b.Get(driver, "stall") != "" && time.Now().Before(end); {
			time.Sleep(10 * time.Millisecond)
		}
		rig.Check(b.t, cmd.Process.Signal(interruption.signal))
	}
	_ = cmd.Wait()
	rig.Result{Stderr: output.String(), Status: cmd.ProcessState.ExitCode()}.Want(b.t, 1, interruption.says, "undone")
	b.Configure("timeout", "")
}

func TestAnInterruptedCUDASnapshotIsUndone(t *testing.T) {
	t.Parallel()
	const running, parked = "0", "2"
	for how := range interruptions {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			driver := &sim.NVIDIA{GPUs: 1, Version: "580.65.06"}
			b := newBench(t, sim.Scenario{NVIDIA: driver})
			driver.InstallCheckpoints(b.Host)
			// A GPU's record keeps only real processes. The last one stalls, when the one before it is parked.
			pids := []int{os.Getpid(), os.Getppid(), 1}
			slices.Sort(pids)
			for _, pid := range pids {
				b.Process(pid, "python", containerID)
				b.Set("nvidia", fmt.Sprint("process", pid), running)
			}
			earlier, first, last := strconv.Itoa(pids[0]), strconv.Itoa(pids[1]), strconv.Itoa(pids[2])
			b.Set("nvidia", "gpu0.pid", earlier)
			b.davit("snapshot", "nvidia.com/gpu=0").Want(t, 0)
			b.Set("nvidia", "gpu0.pid", last)
			b.Set("nvidia", "stall_pid", last)
			wantAsBefore := func() {
				t.Helper()
				b.wantKey("nvidia", "process"+earlier, parked)
				b.wantKey("nvidia", "process"+first, running)
				b.wantKey("nvidia", "process"+last, running)
			}
			byPID := "--pid=" + earlier + "," + first + "," + last
			for _, target := range []string{"nvidia.com/gpu=0", byPID, "--container=0123"} {
				// Bringing memory back can take longer than the time that the snapshot had.
				if how == "timeout" && target != byPID {
					b.Set("nvidia", "restore_ms", "2500")
				}
				b.interruptSnapshot("nvidia", how, target)
				b.Set("nvidia", "restore_ms", "0")
				wantAsBefore()
			}
			b.Set("nvidia", "unparkable", last)
			b.davit("snapshot", byPID).Want(t, 1, "cannot snapshot process "+last)
			wantAsBefore()
			b.davit("resume", "nvidia.com/gpu=0").Want(t, 0)
			b.wantKey("nvidia", "process"+earlier, running)
		})
	}
}

func TestAnInterruptedProviderSnapshotIsUndone(t *testing.T) {
	t.Parallel()
	for how := range interruptions {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			b := newBench(t, splitters["provider"].scenario)
			b.Process(41, "sh", containerID)
			b.Process(42, "python", containerID)
			b.Set("provider", "pid.1", "42")
			for _, target := range []string{"example.com/xpu=1", "--pid=42", "--container=0123"} {
				b.interruptSnapshot("provider", how, target)
				b.wantKey("provider", "parked", "")
			}
		})
	}
}

// Undoing the second snapshot would end the first.
func TestAProviderParksNothingTwice(t *testing.T) {
	t.Parallel()
	b := newBench(t, splitters["provider"].scenario)
	b.Process(41, "sh", containerID)
	b.Process(42, "python", containerID)
	b.Write("/proc/sys/kernel/random/boot_id", "first")
	targets := map[string]string{"example.com/xpu=1": "XPU-0001", "--pid=42": "42", "--container=0123": "42"}
	for first, parked := range targets {
		b.Set("provider", "pid.1", "42")
		b.davit("snapshot", first).Want(t, 0)
		b.Set("provider", "stall", "crash")
		for second := range targets {
			b.davit("snapshot", second).Want(t, 1, "earlier snapshot")
			b.wantKey("provider", "parked", parked)
		}
		b.Remove("/sim/provider/stall")
		b.davit("resume", first).Want(t, 0)
	}
	// Another tool resumes it, and then a reboot does.
	b.davit("snapshot", "example.com/xpu=1").Want(t, 0)
	b.Remove("/sim/provider/parked")
	b.davit("resume", "example.com/xpu=1").Want(t, 1)
	b.davit("snapshot", "example.com/xpu=1").Want(t, 0)
	b.Remove("/sim/provider/parked")
	b.Write("/proc/sys/kernel/random/boot_id", "second")
	b.davit("snapshot", "example.com/xpu=1").Want(t, 0)
}
