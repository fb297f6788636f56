package released

import (
	"encoding/json"
	"maps"
	"strings"
	"testing"

	oci "github.com/opencontainers/runtime-spec/specs-go"

	"github.com/davit-project/davit/tests/rig"
	"github.com/davit-project/davit/tests/sim"
)

// vendorDriver is what a container finds when it has vendor.com/gpu=0.
func vendorDriver() rig.Answers {
	return rig.Answers{
		"open /dev/vendor0":                allowed,
		"open /dev/vendorctl":              allowed,
		"load libvendor.so.1":              "libvendor.so.1.2.3",
		"run vendor-smi":                   "vendor-smi 1.2.3",
		"read /opt/vendor/share/table.txt": "vendor table",
		"env VENDOR_HOME":                  "/opt/vendor",
	}
}

// bothDrivers adds nvidia.com/gpu=0, whose minor is 1.
func bothDrivers() rig.Answers {
	want := vendorDriver()
	maps.Copy(want, rig.Answers{
		"open /dev/nvidia1":                   allowed,
		"open /dev/nvidiactl":                 allowed,
		"stat /dev/nvidia0":                   "missing",
		"load libcuda.so.1":                   "libcuda.so." + nvidiaVersion,
		"run nvidia-smi":                      "nvidia-smi " + nvidiaVersion,
		"read /etc/OpenCL/vendors/nvidia.icd": "nvidia.icd of " + nvidiaVersion,
	})
	return want
}

// hookedDrivers adds the library directories that the release documented, which its specs still mount.
func hookedDrivers() rig.Answers {
	want := bothDrivers()
	want["load /run/davit/nvidia.com-gpu/lib/libcuda.so.1"] = "libcuda.so." + nvidiaVersion
	want["load /run/davit/vendor.com-gpu/lib/libvendor.so.1"] = "libvendor.so.1.2.3"
	return want
}

const (
	gpu0    = "--device=nvidia.com/gpu=0"
	vendor0 = "--device=vendor.com/gpu=0"
)

func TestHookedSpecs(t *testing.T) {
	t.Parallel()
	m := newMachine(t, mixed())
	m.installSpecs("v1/specs/hooked")
	want := hookedDrivers()
	want["link /dev/dri/by-path/pci-0000:1a:00.0-card"] = "../card1"
	want["load libGLX_nvidia.so.0"] = "libGLX_nvidia.so." + nvidiaVersion
	m.Expect(rig.Image(t, sim.Glibc), want, gpu0, vendor0, "--runtime=runc")
	m.Expect(rig.Image(t, sim.Glibc), want, gpu0, vendor0, "--runtime=crun", "--read-only")

	m.Expect(rig.Image(t, sim.Glibc), rig.Answers{
		"open /dev/kfd":           allowed,
		"open /dev/davinci2":      allowed,
		"open /dev/accel/accel1":  allowed,
		"load libxpu.so.1":        "libxpu.so.1",
		"env XPU_VISIBLE_DEVICES": "XPU-0001",
	}, "--device=amd.com/gpu=0", "--device=ascend.com/npu=2", "--device=intel.com/npu=0", "--device=example.com/xpu=1")
}

// Devices that share a list variable carry markers in the spec, by which the hook merges or checks the list.
func TestHookedSpecsWithListVariables(t *testing.T) {
	t.Parallel()
	m := newMachine(t, mixed())
	m.installSpecs("v1/specs/hooked")
	root := rig.Image(t, sim.Glibc)
	const tile0, tile1 = "--device=intel.com/gpu=0:0", "--device=intel.com/gpu=0:1"
	m.Expect(root, rig.Answers{"env ZE_AFFINITY_MASK": "0.1"}, tile1)
	m.Refused(root, []string{"ZE_AFFINITY_MASK=0.0,0.1"}, tile0, tile1)
	m.Expect(root, rig.Answers{"env ZE_AFFINITY_MASK": "0.0,0.1", "env XPU_VISIBLE_DEVICES": "XPU-0000,XPU-0001"},
		m.Precreate(), tile0, tile1, "--device=example.com/xpu=0", "--device=example.com/xpu=1")
}

func TestHookedSpecsServeRequests(t *testing.T) {
	t.Parallel()
	m := newMachine(t, mixed())
	m.installSpecs("v1/specs/hooked")
	for _, mode := range []string{m.Precreate(), m.Wrapper(), m.Prestart()} {
		t.Log(mode)
		want := hookedDrivers()
		if mode == m.Prestart() {
			want = bothDrivers() // that hook mounts the driver's tmpfs itself, at today's place
		}
		delete(want, "env VENDOR_HOME") // a prestart hook cannot set it
		m.Expect(rig.Image(t, sim.Glibc), want, mode,
			"--env=NVIDIA_VISIBLE_DEVICES=0", "--env=NVIDIA_REQUIRE_CUDA=cuda>=12.4", "--env=VENDOR_VISIBLE_DEVICES=0")
	}
	m.Refused(rig.Image(t, sim.Glibc), []string{"cuda=12.4"}, m.Precreate(),
		"--env=NVIDIA_VISIBLE_DEVICES=0", "--env=NVIDIA_REQUIRE_CUDA=cuda>=12.8")
}

func TestYAMLSpec(t *testing.T) {
	t.Parallel()
	m := newMachine(t, mixed())
	m.installSpecs("v1/specs/yaml")
	m.Expect(rig.Image(t, sim.Glibc), vendorDriver(), m.Precreate(), "--env=VENDOR_VISIBLE_DEVICES=0")
}

func TestPlainSpecs(t *testing.T) {
	t.Parallel()
	m := newMachine(t, mixed())
	m.installSpecs("v1/specs/plain")
	m.Expect(rig.Image(t, sim.Glibc), bothDrivers(), gpu0, vendor0)
	m.Expect(rig.Image(t, sim.Glibc), bothDrivers(), m.Precreate(),
		"--env=DAVIT_DEVICES=nvidia.com/gpu=0,vendor.com/gpu=0")
}

// storedContainer returns a container's stored OCI config, with another root and command.
func (m machine) storedContainer(name string, root *sim.Host, command ...string) *oci.Spec {
	m.t.Helper()
	var config oci.Spec
	content := strings.ReplaceAll(stored(m.t, m.Host, name), "@IMAGE@", root.Root)
	rig.Check(m.t, json.Unmarshal([]byte(content), &config))
	config.Process.Args = command
	return &config
}

// expectOfStored starts a stored container, with the probe's questions as its command.
func (m machine) expectOfStored(name, runtime string, root *sim.Host, want rig.Answers) {
	m.t.Helper()
	output, err := m.RunBundle(runtime, m.storedContainer(name, root, want.Command()...))
	rig.Check(m.t, err)
	want.Compare(m.t, output)
}

func TestStoredContainerStartsAgain(t *testing.T) {
	t.Parallel()
	m := newMachine(t, mixed())
	// After an upgrade, an old container meets new specs.
	m.Generate()
	withTiles := hookedDrivers()
	withTiles["env ZE_AFFINITY_MASK"] = "0.0,0.1"
	for name, want := range map[string]rig.Answers{"davit-devices": withTiles, "vendor-variables": hookedDrivers()} {
		root := rig.Image(t, sim.Glibc)
		for _, runtime := range []string{"runc", "crun", "davit-runtime"} {
			t.Log(name, runtime)
			m.expectOfStored("v1/containers/"+name+".json", runtime, root, want)
		}
	}
}
