package released

import (
	"strings"
	"testing"

	"github.com/davit-project/davit/tests/rig"
	"github.com/davit-project/davit/tests/sim"
)

// withStoredConfig returns a machine that has only the stored config, and the files that it names.
func withStoredConfig(t *testing.T) machine {
	t.Helper()
	m := newMachine(t, mixed())
	host := m.Host
	host.Remove("/etc/davit/config.d")
	host.Write("/etc/davit/config.toml", stored(t, host, "v1/config.toml"))
	host.Node("/dev/vendorsw", 240, 100)
	host.Node("/dev/extra-ctl", 243, 0)
	host.Node("/dev/extra-switch", 243, 1)
	host.Stub("/opt/extra/libextra.so.1", "libextra.so.1")
	host.Program("/opt/extra/extra-smi", "extra-smi")
	host.Write("/opt/extra/extra.conf", "extra settings\n")
	host.Stub("/usr/lib64/libze_intel_gpu.so.1.6.33276", "libze_intel_gpu.so.1")
	// Davit and the host see different files here, so a container shows which root was used.
	host.Node("/seen/nodes/dev/moved0", 244, 0)
	host.Node("/real/nodes/dev/moved0", 244, 1)
	host.Stub("/seen/driver/lib/libmoved.so.1.0", "libmoved.so.1")
	host.Stub("/real/driver/lib/libmoved.so.1.1", "libmoved.so.1")
	m.Generate()
	return m
}

func TestConfigShapesContainers(t *testing.T) {
	t.Parallel()
	m := withStoredConfig(t)
	// Only pods may ask by variable under this config.
	const inPod = "--annotation=io.kubernetes.cri.container-type=container"
	expect := func(want rig.Answers, flags ...string) {
		t.Helper()
		m.Expect(rig.Image(t, sim.Glibc), want, append(flags, m.Precreate(), inPod)...)
	}
	additions := func(kind string) rig.Answers {
		return rig.Answers{
			"open /dev/extra-ctl":        allowed,
			"open /dev/extra-switch":     allowed,
			"load libextra.so.1":         "libextra.so.1",
			"run extra-smi":              "extra-smi",
			"read /opt/extra/extra.conf": "extra settings",
			"env EXTRA":                  kind,
		}
	}

	want := vendorDriver()
	want["nodes /dev"] = "/dev/vendor0 /dev/vendorctl /dev/vendorsw"
	expect(want, "--env=VENDOR_VISIBLE_DEVICES=0,switch")

	want = additions("example.com/xpu")
	want["env XPU_LIST"] = "XPU-0001"
	want["env XPU_MEMORY_LIMIT"] = "2048"
	want["env XPU_COMPUTE_LIMIT"] = "50"
	want["maps libxpu_limiter.so"] = "loaded"
	expect(want, "--env=XPU_REQUEST=1,switch", "--env=DAVIT_MEMORY_LIMIT=2GiB", "--env=DAVIT_COMPUTE_LIMIT=50")

	want = additions("nvidia.com/gpu")
	want["open /dev/nvidia1"] = allowed
	want["stat /dev/nvidia0"] = "missing"
	want["nodes /dev/dri"] = ""
	want["load libnvoptix.so.1"] = "libnvoptix.so." + nvidiaVersion
	want["load libnvidia-ngx.so.1"] = "missing"
	want["env NVIDIA_VISIBLE_DEVICES"] = "unset"
	expect(want, "--device=nvidia.com/gpu=all", "--device=nvidia.com/gpu=switch")
	expect(rig.Answers{"open /dev/nvidia1": allowed}, "--env=GPU_REQUEST=0")

	expect(rig.Answers{
		"load libze_intel_gpu.so.1": "libze_intel_gpu.so.1.6.33276",
		"load libmoved.so.1":        "libmoved.so.1.1",
		"numbers /dev/moved0":       "244:1",
	}, "--device=intel.com/gpu=0", "--device=moved.com/gpu=0")

	m.Refused(rig.Image(t, sim.Glibc), []string{"allow"}, m.Precreate(), "--env=VENDOR_VISIBLE_DEVICES=0")
	m.Exec("cat", "/var/log/davit.log").Want(t, 0, "vendor.com/gpu")
}

func TestConfigShapesCommands(t *testing.T) {
	t.Parallel()
	m := withStoredConfig(t)
	list := m.Davit("list").Want(t, 0, "Example Accelerator").Stdout
	equal(t, "the disabled kind is listed", strings.Contains(list, "amd.com/gpu"), false)
	m.Exec("davit-runtime", "--version").Want(t, 0, "crun version")
	m.Davit("partition", "list", "--kind=example.com/xpu").Want(t, 0, "quarter", "half")
	m.Davit("partition", "apply").Want(t, 0)
	equal(t, "partitions", m.partitions("example.com/xpu"), "1:0 quarter, 1:1 quarter, 1:2 half")
	m.Exec("ls", m.Host.Path("/var/lib/elsewhere")).Want(t, 0, "providers")
}
