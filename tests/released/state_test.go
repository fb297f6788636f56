package released

import (
	"io/fs"
	"os"
	"strings"
	"testing"

	"github.com/davit-project/davit/tests/rig"
	"github.com/davit-project/davit/tests/sim"
)

const stateDir = "/var/lib/davit/"

// partitions lists those of one kind, like "1:0 half, 1:1 quarter".
func (m machine) partitions(kind string) string {
	m.t.Helper()
	var found []string
	for _, device := range rig.Inventory(m.t, m.Host).OfKind(kind) {
		if device.Partition != nil {
			found = append(found, device.Name+" "+device.Partition.Template)
		}
	}
	return strings.Join(found, ", ")
}

// withMIG returns a machine whose GPU 1 has 1g.10gb partitions with these GPU instance IDs, and a stored state.
func withMIG(t *testing.T, state string, instances ...int) machine {
	t.Helper()
	driver := &sim.NVIDIA{GPUs: 2, Version: nvidiaVersion}
	for slot, instance := range instances {
		driver.MIG = append(driver.MIG, sim.MIG{GPU: 1, Slot: slot, GPUInstance: instance, Profile: "1g.10gb"})
	}
	m := newMachine(t, sim.Scenario{NVIDIA: driver})
	// The stored lease belongs to this process.
	m.Host.Process(42, "python", "")
	m.Host.Write(stateDir+"partitions.json", stored(t, m.Host, state))
	return m
}

func (m machine) wantLeaseEnded() {
	m.t.Helper()
	equal(m.t, "partitions", m.partitions("nvidia.com/gpu"), "")
	equal(m.t, "MIG mode, which the lease turned on", m.Host.Get("nvidia", "gpu1.mig_mode"), "0")
}

func TestLeaseLastsAsLongAsItsProcess(t *testing.T) {
	t.Parallel()
	for _, release := range []string{"v1", "v2"} {
		t.Log(release)
		m := withMIG(t, release+"/state/lease/partitions.json", 1)
		m.Davit("partition", "apply").Want(t, 0)
		m.Davit("partition", "list").Want(t, 0, "nvidia.com/gpu=1:0", "one container")
		m.Davit("partition", "delete", "nvidia.com/gpu=1:0").Want(t, 1, "in use by container unknown (process 42)")
		m.Host.Remove("/proc/42")
		m.Davit("partition", "apply").Want(t, 0)
		m.wantLeaseEnded()
	}
}

// The container's own hooks call `davit partition bind` and `release`, with the lease's token.
func TestStoredContainerReleasesItsLease(t *testing.T) {
	t.Parallel()
	m := withMIG(t, "v1/state/lease/partitions.json", 1)
	m.expectOfStored("v1/containers/lease.json", "runc", rig.Image(t, sim.Glibc), rig.Answers{
		"nodes /dev/nvidia-caps": "/dev/nvidia-caps/nvidia-cap12 /dev/nvidia-caps/nvidia-cap13",
		"load libcuda.so.1":      "libcuda.so." + nvidiaVersion,
	})
	m.wantLeaseEnded()
}

// The release was killed just after it had made the second partition, for a container that never started.
func TestInterruptedCreationIsUndone(t *testing.T) {
	t.Parallel()
	m := withMIG(t, "v1/state/killed/partitions.json", 1, 2)
	m.Davit("partition", "apply").Want(t, 0)
	equal(t, "partitions", m.partitions("nvidia.com/gpu"), "1:0 1g.10gb")
	m.Exec("cat", "/run/cdi/davit-nvidia.com-gpu.json").Want(t, 0, `"1:0"`)
}

func TestProviderRecord(t *testing.T) {
	t.Parallel()
	const record = "providers/example.com-xpu.json"
	m := newMachine(t, sim.Scenario{Provider: &sim.Provider{Indexes: []int{0, 1}}})
	m.Host.Write("/proc/sys/kernel/random/boot_id", "first-boot\n")
	m.Host.Set("provider", "partition.1.0", "half")
	m.Host.Set("provider", "partition.1.1", "quarter")
	m.Host.Node("/dev/xpu1p0", 242, 4)
	m.Host.Node("/dev/xpu1p1", 242, 5)
	m.Host.Write(stateDir+record, stored(t, m.Host, "v1/state/"+record))

	equal(t, "partitions", m.partitions("example.com/xpu"), "1:0 half, 1:1 quarter")
	m.Generate().Expect(rig.Image(t, sim.Glibc), rig.Answers{
		"nodes /dev":              "/dev/vxpu5",
		"env XPU_VISIBLE_DEVICES": "XPU-0001-P1",
		"env XPU_PARTITIONED":     "1",
	}, "--device=example.com/xpu=XPU-0001-P1")
	m.Davit("partition", "delete", "example.com/xpu=1:0").Want(t, 0)
	equal(t, "the library's deleted partition", m.Host.Get("provider", "partition.1.0"), "")
	equal(t, "partitions after the deletion", m.partitions("example.com/xpu"), "1:1 quarter")
}

// The record names process 1, because Davit forgets a process that does not exist.
func TestSnapshotRecord(t *testing.T) {
	t.Parallel()
	const running, checkpointed = "0", "2"
	driver := &sim.NVIDIA{GPUs: 2, Version: "580.65.06"}
	m := newMachine(t, sim.Scenario{NVIDIA: driver})
	driver.InstallCheckpoints(m.Host)
	m.Host.Process(1, "python", "")
	m.Host.Set("nvidia", "process1", checkpointed)
	record := "snapshots/" + driver.UUID(1) + ".json"
	m.Host.Write(stateDir+record, stored(t, m.Host, "v1/state/"+record))

	m.Davit("resume", "nvidia.com/gpu=1").Want(t, 0)
	equal(t, "the process's state", m.Host.Get("nvidia", "process1"), running)
	m.Davit("resume", "nvidia.com/gpu=1").Want(t, 1, "has no snapshot")
}

// The release had edited the configs of Docker (twice) and containerd, and created one for CRI-O.
func TestConfigureRecord(t *testing.T) {
	t.Parallel()
	// Without an edit since, undo restores the recorded bytes. After one, it reverses each recorded setting.
	for name, edit := range map[string]string{"untouched": "", "edited since": "\n"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m := newMachine(t, sim.Scenario{})
			m.WriteFile(stateDir+"configure.json", stored(t, m.Host, "v1/state/configure.json"))
			edited := os.DirFS("testdata/v1/engines/after")
			rig.Check(t, fs.WalkDir(edited, ".", func(name string, entry fs.DirEntry, err error) error {
				if err == nil && !entry.IsDir() {
					m.WriteFile("/etc/"+name, stored(t, m.Host, "v1/engines/after/"+name)+edit)
				}
				return err
			}))

			m.Exec("davit", "configure", "all", "--undo").Want(t, 0)
			for _, name := range []string{"docker/daemon.json", "containerd/config.toml"} {
				equal(t, name, m.ReadFile("/etc/"+name), stored(t, m.Host, "v1/engines/before/"+name)+edit)
			}
			m.Exec("ls", "/etc/crio").Want(t, 2, "No such file")
		})
	}
}
