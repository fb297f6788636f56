package abilities

import (
	"slices"
	"strings"
	"testing"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/tests/rig"
	"github.com/davit-project/davit/tests/sim"
)

func TestMIGDevicesInTopAndMetrics(t *testing.T) {
	t.Parallel()
	b := newBench(t, sim.Scenario{NVIDIA: &sim.NVIDIA{GPUs: 2, MIG: []sim.MIG{{GPU: 1, GPUInstance: 1, Profile: "3g.40gb"}}}})
	b.Process(4242, "python", containerID)
	for key, value := range map[string]string{
		"gpu0.reserved_mib": "480", "gpu1.mig0.used_mib": "2048", "gpu1.mig0.pid": "4242", "gpu1.pid": "4242",
	} {
		b.Set("nvidia", key, value)
	}
	top := strings.Join(strings.Fields(b.davit("top").Want(t, 0).Stdout), " ")
	rig.Result{Stdout: top}.Want(t, 0, "nvidia.com/gpu=0 NVIDIA H100 80GB HBM3 0% 0 79.6 GiB",
		"└ nvidia.com/gpu=1:0 mig 3g.40gb - 2 GiB 39.8 GiB", "USED nvidia.com/gpu=1:0 4242 python")
	metrics := b.davit("metrics").Want(t, 0, `davit_partition_memory_used_bytes{device="1:0",kind="nvidia.com/gpu"} 2.147483648e+09`,
		`davit_partition_memory_size_bytes{device="1:0"`, `davit_memory_used_bytes{device="0",kind="nvidia.com/gpu"} 0`).Stdout
	if strings.Count(metrics, "4242") != 1 || strings.Count(top, "4242") != 1 {
		t.Errorf("the process is not there once:\n%s\n%s", top, metrics)
	}
	sample := rig.JSON[struct {
		Devices []struct {
			Reading devices.Reading
			Users   []struct{ Container string }
		}
	}](t, b.davit("top", "--json"))
	if mig := sample.Devices[2]; *mig.Reading.MemoryUsedBytes != 2<<30 || mig.Users[0].Container != containerID {
		t.Errorf("got %+v", mig)
	}
}

func TestJSONAndKindFlags(t *testing.T) {
	t.Parallel()
	b := newBench(t, sim.Scenario{NVIDIA: &sim.NVIDIA{GPUs: 2}, Declared: &sim.Declared{Numbers: []int{0}}})
	for count, command := range map[int][]string{
		1: {"list", "--json", "--kind=vendor.com/gpu"}, 2: {"pick", "--json", "--kind=nvidia.com/gpu", "--count=2"},
	} {
		if got := rig.JSON[devices.Inventory](t, b.davit(command...)); got.Version != 1 || len(got.Devices) != count {
			t.Errorf("%s prints %+v", command, got)
		}
	}
}

func TestNVLinkOfEachGeneration(t *testing.T) {
	t.Parallel()
	b := newBench(t, sim.Scenario{NVIDIA: &sim.NVIDIA{GPUs: 2, Fabric: true}})
	const sent = `davit_link_bytes_total{device="0",direction="transmit",kind="nvidia.com/gpu",link="0"} `
	b.Set("nvidia", "volta", "1")
	b.Set("nvidia", "sli", "1")
	b.davit("metrics").Want(t, 0, sent+"81\n")
	b.davit("topo").Want(t, 0, "p2p-atomics, sli")
	b.Set("nvidia", "volta", "0")
	b.Set("nvidia", "blackwell", "1")
	b.Set("nvidia", "links", "36")
	b.davit("metrics").Want(t, 0, sent+"600\n", `link="35"`)
	b.davit("topo").Want(t, 0, "NVLink:36", "1912 GB/s")
}

func TestMIGOnTheOldestAndNewestDrivers(t *testing.T) {
	t.Parallel()
	old := newBench(t, sim.Scenario{NVIDIA: &sim.NVIDIA{GPUs: 1, Version: "470.256.02"}})
	old.partition("create", "nvidia.com/gpu=0", "3g.40gb").Want(t, 0)
	old.davit("partition", "list").Want(t, 0, "1g.10gb", "2g.20gb", "7g.80gb")
	old.davit("top").Want(t, 0, "79.6 GiB")

	// The compute profile that fills the instance is the ninth.
	newest := newBench(t, sim.Scenario{NVIDIA: &sim.NVIDIA{GPUs: 1}})
	newest.Set("nvidia", "first_compute_profile", "8")
	newest.partition("create", "nvidia.com/gpu=0", "1g.10gb").Want(t, 0)
}

func TestOnlyAMIGDeviceThatDrawsGetsDRMNodes(t *testing.T) {
	t.Parallel()
	mig := []sim.MIG{{GPUInstance: 1, Profile: "1g.10gb"}, {Slot: 1, GPUInstance: 2, Profile: "1g.10gb+gfx"}}
	all := rig.Inventory(t, rig.Host(t, sim.Scenario{NVIDIA: &sim.NVIDIA{GPUs: 1, MIG: mig}})).Devices
	for i, want := range []bool{true, false, true} {
		if slices.Contains(all[i].Nodes, "/dev/dri/renderD128") != want {
			t.Errorf("%s has %s", all[i].Name, all[i].Nodes)
		}
	}
}

func TestAGPUThatSharesTheSystemsMemory(t *testing.T) {
	t.Parallel()
	b := newBench(t, sim.Scenario{NVIDIA: &sim.NVIDIA{GPUs: 1}})
	b.Remove("/sim/nvidia/gpu0.memory_mib")
	b.davit("pick").Want(t, 0, "gpu=0")
	b.davit("generate", "--stdout").Want(t, 0, "/dev/nvidia0")
	if out := b.davit("metrics").Want(t, 0, "davit_device_healthy").Stdout; strings.Contains(out, "_memory_size") || strings.Contains(out, "_memory_used") {
		t.Errorf("a figure is made up:\n%s", out)
	}
}
