package released

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/davit-project/davit/tests/rig"
	"github.com/davit-project/davit/tests/sim"
)

// leaseMadeAt dates the stored lease whose container has not started.
func (m machine) leaseMadeAt(name string, since time.Time) {
	m.t.Helper()
	content := stored(m.t, m.Host, name)
	m.Host.Write(stateDir+"partitions.json", strings.ReplaceAll(content, "@SINCE@", since.Format(time.RFC3339Nano)))
}

// The release had made the partition, and was upgraded before the container started.
func TestLeaseWaitsForItsContainer(t *testing.T) {
	t.Parallel()
	const state = "v2/state/lease-unbound/partitions.json"
	m := withMIG(t, state, 1)
	m.leaseMadeAt(state, time.Now())
	m.Davit("partition", "apply").Want(t, 0)
	equal(t, "partitions", m.partitions("nvidia.com/gpu"), "1:0 1g.10gb")
	m.expectOfStored("v2/containers/lease.json", "runc", rig.Image(t, sim.Glibc), rig.Answers{
		"nodes /dev/nvidia-caps": "/dev/nvidia-caps/nvidia-cap12 /dev/nvidia-caps/nvidia-cap13",
		"load libcuda.so.1":      "libcuda.so." + nvidiaVersion,
	})
	m.wantLeaseEnded()
}

func TestLeaseWithoutAContainerRunsOut(t *testing.T) {
	t.Parallel()
	const state = "v2/state/lease-unbound/partitions.json"
	m := withMIG(t, state, 1)
	m.leaseMadeAt(state, time.Now().Add(-24*time.Hour))
	m.Davit("partition", "apply").Want(t, 0)
	m.wantLeaseEnded()
}

// A lease names no boot. After one, the partition with its ID may be another tool's.
func TestLeaseOfAnEarlierBootDeletesNothing(t *testing.T) {
	t.Parallel()
	const state = "v2/state/lease-unbound/partitions.json"
	m := withMIG(t, state, 1)
	m.leaseMadeAt(state, time.Now().Add(-24*time.Hour))
	m.Host.Write("/proc/stat", fmt.Sprintf("cpu 0\nbtime %d\n", time.Now().Add(-time.Hour).Unix()))
	m.Davit("partition", "apply").Want(t, 0)
	equal(t, "partitions", m.partitions("nvidia.com/gpu"), "1:0 1g.10gb")
}

// withSplitCard returns a machine whose AMD card is in the mode DPX, which makes two partitions together.
func withSplitCard(t *testing.T) machine {
	t.Helper()
	m := newMachine(t, sim.Scenario{AMD: &sim.AMD{Modes: []string{"DPX"}}})
	rig.PlayKernel(t, m.Host)
	return m
}

func TestLeaseOfPartitionsThatComeTogether(t *testing.T) {
	t.Parallel()
	m := withSplitCard(t)
	m.Host.Process(42, "python", "")
	m.Host.Write(stateDir+"partitions.json", stored(t, m.Host, "v2/state/lease-together/partitions.json"))
	m.Davit("partition", "apply").Want(t, 0)
	m.Davit("pick", "--kind=amd.com/gpu").Want(t, 1, "2 made for one container")
	m.Host.Remove("/proc/42")
	m.Davit("partition", "apply").Want(t, 0)
	equal(t, "partitions", m.partitions("amd.com/gpu"), "")
}

func TestStoredContainerMakesItsCardWhole(t *testing.T) {
	t.Parallel()
	m := withSplitCard(t)
	m.leaseMadeAt("v2/state/lease-together-unbound/partitions.json", time.Now())
	m.expectOfStored("v2/containers/lease-together.json", "runc", rig.Image(t, sim.Glibc),
		rig.Answers{"nodes /dev": "/dev/kfd /dev/dri/card1 /dev/dri/renderD128"})
	equal(t, "partitions", m.partitions("amd.com/gpu"), "")
}
