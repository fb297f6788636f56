package abilities

import (
	"os"
	"strconv"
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
