package released

import (
	"path"
	"strings"
	"testing"

	"github.com/davit-project/davit/tests/rig"
	"github.com/davit-project/davit/tests/sim"
)

// server is the host of v2/specs/exclusive, where the NVIDIA and Intel GPUs were exclusive.
func server() sim.Scenario {
	return sim.Scenario{
		NVIDIA:   &sim.NVIDIA{GPUs: 2, Version: nvidiaVersion},
		Intel:    &sim.Intel{Devices: []sim.IntelDevice{{Model: "Intel(R) Data Center GPU Max 1550", Tiles: 2}}},
		Declared: &sim.Declared{Numbers: []int{0}},
	}
}

// newServer returns a machine with the specs of v2/specs/exclusive, and the config that they were made from.
func newServer(t *testing.T) machine {
	t.Helper()
	m := newMachine(t, server())
	m.Host.Configure("exclusive",
		"[kind.\"nvidia.com/gpu\"]\nexclusive = true\n[kind.\"intel.com/gpu\"]\nexclusive = true\n")
	m.installSpecs("v2/specs/exclusive")
	return m
}

// stagedDrivers adds the library directories that commit 73276d2 documented.
func stagedDrivers() rig.Answers {
	want := bothDrivers()
	want["load /.davit/nvidia.com-gpu/lib/libcuda.so.1"] = "libcuda.so." + nvidiaVersion
	want["load /.davit/vendor.com-gpu/lib/libvendor.so.1"] = "libvendor.so.1.2.3"
	return want
}

func TestSpecsWithRulesOfFormat1(t *testing.T) {
	t.Parallel()
	m := newServer(t)
	root := rig.Image(t, sim.Glibc)
	m.Expect(root, stagedDrivers(), gpu0, vendor0)
	m.Expect(root, stagedDrivers(), "--device=davit.dev/gpu=1", vendor0)
	m.Expect(root, stagedDrivers(), m.Wrapper(), "--env=DAVIT_DEVICES=davit.dev/gpu=1,vendor.com/gpu=0")
	m.Expect(root, rig.Answers{"env DAVIT_HOST_GPUS": "4", "env DAVIT_GPU_0": "intel.com/gpu=0"},
		"--device=davit.dev/gpu=optional")
	want := vendorDriver()
	want["open /dev/dri/renderD130"] = allowed
	m.expectOfStored("v2/containers/any-gpu.json", "runc", root, want)
}

func TestSpecsKeepADeviceExclusive(t *testing.T) {
	t.Parallel()
	m := newServer(t)
	root := rig.Image(t, sim.Glibc)
	id, err := m.Podman("run", "--detach", "--network=none", "--cgroup-parent="+m.Cgroup(), gpu0,
		"--rootfs", root.Root, "sleep", "600")
	rig.Check(t, err)
	words := []string{"nvidia.com/gpu=0", id[:12]}
	m.Refused(root, words, gpu0)
	m.Refused(root, words, "--device=davit.dev/gpu=1")
	m.Refused(root, words, m.Prestart(), "--env=NVIDIA_VISIBLE_DEVICES=0")
	m.Expect(root, rig.Answers{"open /dev/nvidia0": allowed, "stat /dev/nvidia1": "missing"},
		m.Precreate(), "--env=NVIDIA_VISIBLE_DEVICES=free:1")
}

// Rules have format 2 where they name manifests, which are a Jetson's lists of files.
func TestSpecsWithRulesOfFormat2(t *testing.T) {
	t.Parallel()
	board := sim.Jetson{Board: sim.Orin}
	m := newMachine(t, sim.Scenario{Jetson: &board})
	m.installSpecs("v2/specs/jetson")
	want := rig.Answers{
		"open /dev/nvhost-gpu": allowed,
		"load libcuda.so.1":    "libcuda.so.1.1",
		"load " + path.Dir(board.LibraryDir()) + "/gbm/tegra_gbm.so": "libnvidia-allocator.so.1",
		"read /lib/firmware/tegra23x/nvdec.bin":                      "nvdec.bin",
	}
	m.Expect(rig.Image(t, sim.Glibc), want, gpu0)
	m.Expect(rig.Image(t, sim.Glibc), want, "--device=davit.dev/gpu=0")
	m.expectOfStored("v2/containers/jetson.json", "crun", rig.Image(t, sim.Glibc), want)
}

// Rules have format 3 with a memory limit: here 2 GiB by default, and at most 4 GiB. The simulated host has no
// cgroups, so no limit can be enforced, and each refusal shows which limit the hook has read.
func TestSpecsWithRulesOfFormat3(t *testing.T) {
	t.Parallel()
	m := newMachine(t, sim.Scenario{NVIDIA: &sim.NVIDIA{GPUs: 1, Version: nvidiaVersion, Limits: true}})
	m.installSpecs("v2/specs/limit")
	root := rig.Image(t, sim.Glibc)
	const unenforced = "the memory limit in Davit's config cannot be enforced"
	m.Refused(root, []string{unenforced}, gpu0)
	m.Refused(root, []string{unenforced}, "--device=davit.dev/gpu=0")
	m.Refused(root, []string{"2GiB"}, gpu0, "--env=DAVIT_MEMORY_LIMIT=3GiB")
	config := m.storedContainer("v2/containers/limit.json", root, "/probe")
	_, err := m.RunBundle("runc", config)
	rig.WantError(t, err, unenforced)
	config.Annotations = map[string]string{"davit.dev/memory-limit": "5GiB"}
	_, err = m.RunBundle("runc", config)
	rig.WantError(t, err, "4GiB")
}

// The release had written NVIDIA's spec with --format=yaml --cdi-version=0.6.0 --bind-nodes, and the other with
// --plain. It noted that in .davit-specs, for the commands that renew a spec in passing.
func TestRecordOfFlags(t *testing.T) {
	t.Parallel()
	m := newMachine(t, sim.Scenario{
		NVIDIA: &sim.NVIDIA{GPUs: 2, Version: nvidiaVersion}, Declared: &sim.Declared{Numbers: []int{0}},
	})
	m.installSpecs("v2/specs/flags")
	want := vendorDriver()
	want["numbers /dev/nvidia1"] = "195:1"
	want["load libcuda.so.1"] = "libcuda.so." + nvidiaVersion
	m.Expect(rig.Image(t, sim.Glibc), want, m.Precreate(), "--env=DAVIT_DEVICES=nvidia.com/gpu=0,vendor.com/gpu=0")

	m.Davit("partition", "create", "nvidia.com/gpu=1", "1g.10gb").Want(t, 0)
	m.Exec("cat", "/run/cdi/davit-nvidia.com-gpu.yaml").Want(t, 0, "1:0", "0.6.0", "- nosuid")
	equal(t, "the plain spec has a hook", strings.Contains(m.ReadFile("/run/cdi/davit-vendor.com-gpu.json"), "davit-hook"), false)
	m.Exec("cat", "/run/cdi/davit-davit.dev-gpu.yaml").Want(t, 0,
		"DAVIT_GPU_1=nvidia.com/gpu=1:0", "DAVIT_GPU_2=vendor.com/gpu=0")
}
