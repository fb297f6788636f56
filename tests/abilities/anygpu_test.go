package abilities

import (
	"testing"

	"github.com/davit-project/davit/tests/daemons"
	"github.com/davit-project/davit/tests/rig"
	"github.com/davit-project/davit/tests/sim"
)

// laptop has an AMD APU, whose kind sorts first, and two NVIDIA cards.
func laptop() sim.Scenario {
	return sim.Scenario{NVIDIA: &sim.NVIDIA{GPUs: 2}, AMD: &sim.AMD{APU: true}}
}

const (
	countStages = "run grep -c ' /.davit/[a-z.-]* ' /proc/self/mountinfo"
	hasCUDA     = "libcuda.so.550.163.01"
)

// ways returns podman's flags for each way to ask for some devices.
func ways(r *rig.Rig, devices ...string) map[string][]string {
	request := "--env=DAVIT_DEVICES="
	var byCDI []string
	for _, device := range devices {
		byCDI = append(byCDI, "--device="+device)
		request += device + ","
	}
	return map[string][]string{
		"CDI":      byCDI,
		"wrapper":  {r.Wrapper(), request},
		"prestart": {r.Prestart(), request},
		// The second mode must find nothing left to do.
		"precreate and wrapper": {r.Precreate(), r.Wrapper(), request},
	}
}

func TestAnyGPUGivesOnlyTheDriversOfItsDevices(t *testing.T) {
	t.Parallel()
	r := rig.New(t, laptop()).Generate()
	root := rig.Image(t, sim.Glibc)
	gets := func(first, second, apu, cuda, stages string) rig.Answers {
		return rig.Answers{
			"stat /dev/nvidia1": first, "stat /dev/nvidia0": second, "stat /dev/kfd": apu,
			"stat /.davit/nvidia.com-gpu/lib/libcuda.so.1": cuda, countStages: stages,
		}
	}
	for _, c := range []struct {
		devices []string
		want    rig.Answers
	}{
		{[]string{"davit.dev/gpu=0"}, gets("ok", "missing", "missing", "ok", "1")},
		{[]string{"davit.dev/gpu=2"}, gets("missing", "missing", "ok", "missing", "1")},
		{[]string{"davit.dev/gpu=optional"}, gets("ok", "ok", "ok", "ok", "2")},
		{[]string{"davit.dev/gpu=all", "nvidia.com/gpu=1", "davit.dev/gpu=1"}, gets("ok", "ok", "ok", "ok", "2")},
	} {
		for way, flags := range ways(r, c.devices...) {
			t.Log(way, c.devices)
			r.Expect(root, c.want, flags...)
		}
	}
	// A CUDA image's default does not add to the choice, and neither does the name in a variable.
	r.Expect(root, gets("missing", "missing", "ok", "missing", "1"),
		r.Wrapper(), "--device=davit.dev/gpu=2", "--env=NVIDIA_VISIBLE_DEVICES=all")
	r.Refused(root, []string{"DAVIT_DEVICES would add"},
		r.Wrapper(), "--device=nvidia.com/gpu=0", "--env=DAVIT_DEVICES=davit.dev/gpu=all")
	r.Refused(root, []string{`no device "3"`, "optional"}, r.Wrapper(), "--env=DAVIT_DEVICES=davit.dev/gpu=3")
	r.Davit("explain", "davit.dev/gpu=0").Want(t, 0, hasCUDA, "nvidia.com/gpu=0")
	r.Davit("generate", "--check").Want(t, 0, "davit.dev/gpu: up to date")
}

func TestAnyGPUMergesListsAndFollowsPartitions(t *testing.T) {
	t.Parallel()
	r := rig.New(t, sim.Scenario{NVIDIA: &sim.NVIDIA{GPUs: 2}, Provider: &sim.Provider{Indexes: []int{0, 1}}}).Generate()
	root := rig.Image(t, sim.Glibc)
	r.Davit("partition", "create", "nvidia.com/gpu=0", "3g.40gb", "--count=2").Want(t, 0)
	r.Expect(root, rig.Answers{"env DAVIT_GPU_1": "nvidia.com/gpu=0:1", "env DAVIT_HOST_GPUS": "3"},
		"--device=davit.dev/gpu=1")
	r.Davit("generate", "--check").Want(t, 0)

	tiles := sim.Intel{Devices: []sim.IntelDevice{{Model: "Max", Tiles: 2}, {Model: "Max", Tiles: 2}}}
	r = rig.New(t, sim.Scenario{Intel: &tiles}).Generate()
	r.Expect(root, rig.Answers{"env ZE_AFFINITY_MASK": "0,1.1"},
		r.Wrapper(), "--device=davit.dev/gpu=0", "--device=intel.com/gpu=1:1")
}

func TestOptionalIsEmptyOnlyWithoutAGPU(t *testing.T) {
	t.Parallel()
	r := rig.WithPodman(t, daemons.NewPodman5(t), sim.Scenario{}).Generate()
	root := rig.Image(t, sim.Glibc)
	refused := func(name string, words ...string) {
		t.Helper()
		for _, flags := range ways(r, "davit.dev/gpu="+name) {
			r.Refused(root, words, flags...)
		}
	}
	for _, flags := range ways(r, "davit.dev/gpu=optional") {
		r.Expect(root, rig.Answers{"nodes /dev": "", "stat /.davit": "missing"},
			append(flags, "--env=DAVIT_MEMORY_LIMIT=1GiB")...)
	}
	refused("all", "this host has no GPU")

	card := r.Host.PCI(sim.PCIFunction{Address: "0000:40:00.0", Vendor: 0x1002, Class: 0x030000})
	r.Generate()
	refused("optional", "the GPU at 0000:40:00.0 has no driver")
	r.Host.Write(card+"/driver_override", "vfio-pci\n")
	r.Generate().Expect(root, rig.Answers{"env DAVIT_HOST_GPUS": "0"}, "--device=davit.dev/gpu=optional")
}

func TestABrokenGPUIsNotPassedOver(t *testing.T) {
	t.Parallel()
	r := rig.New(t, laptop())
	root := rig.Image(t, sim.Glibc)
	r.Host.Set("nvidia", "fault", "segfault")
	r.Davit("generate").Want(t, 1)
	// The APU must not become GPU 0, also after a run that asked only its own driver.
	r.Generate("--kind=amd.com/gpu")
	for _, name := range []string{"optional", "all", "0"} {
		r.Refused(root, []string{"davit.dev/gpu=" + name + " is refused", "nvidia.com/gpu"}, "--device=davit.dev/gpu="+name)
	}
	r.Davit("explain", "davit.dev/gpu=optional").Want(t, 1, "is refused")

	r.Host.Set("nvidia", "fault", "")
	r.Generate("--kind=nvidia.com/gpu")
	first := rig.Answers{"env DAVIT_GPU_0": "nvidia.com/gpu=0"}
	r.Expect(root, first, "--device=davit.dev/gpu=0")
	// A probe that fails takes no good spec away.
	r.Host.Set("nvidia", "fault", "segfault")
	r.Davit("generate").Want(t, 1)
	r.Expect(root, first, "--device=davit.dev/gpu=0")
	r.Davit("generate", "--kind=davit.dev/gpu").Want(t, 2, "leave out --kind")
}

func TestALostGPURenumbersNoOther(t *testing.T) {
	t.Parallel()
	r := rig.New(t, sim.Scenario{NVIDIA: &sim.NVIDIA{GPUs: 2, Lost: []int{0}}}).Generate()
	root := rig.Image(t, sim.Glibc)
	r.Refused(root, []string{"nvidia.com/gpu=0 is lost"}, "--device=davit.dev/gpu=0")
	r.Refused(root, []string{"nvidia.com/gpu=0, which is lost"}, "--device=davit.dev/gpu=optional")
	r.Davit("cordon", "nvidia.com/gpu=0").Want(t, 0)
	r.Expect(root, rig.Answers{"env DAVIT_GPU_1": "nvidia.com/gpu=1", "env DAVIT_GPU_0": "unset"},
		"--device=davit.dev/gpu=optional")
	r.Davit("cordon", "nvidia.com/gpu=1").Want(t, 0)
	r.Refused(root, []string{"no GPU in service"}, "--device=davit.dev/gpu=all")
	r.Expect(root, rig.Answers{"stat /dev/nvidia0": "missing"}, "--device=davit.dev/gpu=optional")
}
