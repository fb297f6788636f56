package released

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/davit-project/davit/tests/rig"
	"github.com/davit-project/davit/tests/sim"
)

// installHolds copies a directory of v2/holds to where the release kept them, and gives them to a process that runs
// until the returned function is called. A reservation lasts until the given time.
func (m machine) installHolds(name string, until time.Time) (endProcess func()) {
	m.t.Helper()
	pid := strings.TrimSpace(m.Must("sh", "-c", "sleep 600 >/dev/null 2>&1 & echo $!"))
	const startTimeField = 21 // see proc_pid_stat(5), which counts from 1
	placeholders := strings.NewReplacer(
		"@PID@", pid,
		"@STARTED@", strings.Fields(m.ReadFile("/proc/" + pid + "/stat"))[startTimeField],
		"@BOOT@", strings.TrimSpace(m.ReadFile("/proc/sys/kernel/random/boot_id")),
		"@UNTIL@", until.Format(time.RFC3339Nano),
	)
	dir := filepath.Join("v2/holds", name)
	entries, err := os.ReadDir(filepath.Join("testdata", dir))
	rig.Check(m.t, err)
	for _, entry := range entries {
		m.WriteFile("/run/davit-holds/"+entry.Name(), placeholders.Replace(stored(m.t, m.Host, dir+"/"+entry.Name())))
	}
	return func() {
		m.Must("sh", "-c", `kill -9 $0; while grep -qs '^State:.[^Z]' /proc/$0/status; do sleep 0.01; done`, pid)
	}
}

var hasGPU0 = rig.Answers{"open /dev/nvidia1": allowed, "stat /dev/nvidia0": "missing"}

// A container that the release started has nvidia.com/gpu=0 and the tile intel.com/gpu=0:1.
func TestHoldLastsAsLongAsItsProcess(t *testing.T) {
	t.Parallel()
	m := newServer(t)
	m.Generate()
	root := rig.Image(t, sim.Glibc)
	const container = "a1a1a1a1a1a1"
	endProcess := m.installHolds("named", time.Time{})
	m.Davit("list").Want(t, 0, container)
	for _, device := range []string{"nvidia.com/gpu=0", "intel.com/gpu=0:1", "intel.com/gpu=0"} {
		m.Refused(root, []string{container}, "--device="+device)
	}
	m.Expect(root, rig.Answers{"open /dev/nvidia0": allowed}, "--device=nvidia.com/gpu=1", "--device=intel.com/gpu=0:0")
	_, err := m.RunBundle("runc", m.storedContainer("v2/containers/exclusive.json", root, "/probe"))
	rig.WantError(t, err, container)

	endProcess()
	m.expectOfStored("v2/containers/exclusive.json", "runc", root,
		rig.Answers{"open /dev/nvidia1": allowed, "env ZE_AFFINITY_MASK": "0.1"})
}

func TestHoldOfAFreeDevice(t *testing.T) {
	t.Parallel()
	m := newServer(t)
	root := rig.Image(t, sim.Glibc)
	m.installHolds("free", time.Time{})
	m.Refused(root, []string{"b2b2b2b2b2b2"}, gpu0)
	m.Expect(root, rig.Answers{"open /dev/nvidia0": allowed, "stat /dev/nvidia1": "missing"},
		m.Wrapper(), "--env=NVIDIA_VISIBLE_DEVICES=free:1")
}

// The release had chosen GPU 0 for a request of free:1, and was upgraded before the container started.
func TestReservationIsKeptForItsContainer(t *testing.T) {
	t.Parallel()
	m := newServer(t)
	root := rig.Image(t, sim.Glibc)
	m.installHolds("reserved", time.Now().Add(time.Hour))
	m.Refused(root, []string{"nvidia.com/gpu=0"}, gpu0)
	m.expectOfStored("v2/containers/free.json", "runc", root, hasGPU0)
}

func TestReservationRunsOut(t *testing.T) {
	t.Parallel()
	m := newServer(t)
	root := rig.Image(t, sim.Glibc)
	m.installHolds("reserved", time.Now().Add(-time.Hour))
	m.Expect(root, hasGPU0, gpu0)
	// The container that it was for still starts while the device is free.
	m.expectOfStored("v2/containers/free.json", "davit-runtime", root, hasGPU0)
}
