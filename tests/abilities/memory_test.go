package abilities

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/sys/hostfs"
	"github.com/davit-project/davit/tests/daemons"
	"github.com/davit-project/davit/tests/rig"
	"github.com/davit-project/davit/tests/sim"
)

// These tests have a directory in place of the cgroups. Those of tests/vm have a kernel's own.

const nvidiaKind = "nvidia.com/gpu"

var (
	limitedID     = strings.Repeat("ab", 32)
	limitedCgroup = "/machine.slice/libpod-" + limitedID + ".scope"
)

// withCgroups gives a host cgroup v2 with these controllers, none of them enabled, and one container.
func withCgroups(h *sim.Host, controllers string) *sim.Host {
	h.Write("/sys/fs/cgroup/cgroup.controllers", controllers+"\n")
	for _, cgroup := range []string{"", "/machine.slice", limitedCgroup} {
		h.Write("/sys/fs/cgroup"+cgroup+"/cgroup.subtree_control", "\n")
	}
	return h
}

func inventoryOf(t *testing.T, h *sim.Host) (inventory devices.Inventory) {
	t.Helper()
	rig.Check(t, json.Unmarshal([]byte(rig.Davit(t, h, "list", "--json").Want(t, 0).Stdout), &inventory))
	return inventory
}

// setLimit does what the hook does for a container with one device.
func setLimit(t *testing.T, h *sim.Host, device string, limit devices.MemoryLimit) rig.Result {
	t.Helper()
	inventory := inventoryOf(t, h)
	kindName, name, _ := strings.Cut(device, "=")
	d, err := devices.Find(inventory.Devices, kindName, name)
	rig.Check(t, err)
	kind, _ := lists.Find(inventory.Kinds, func(k devices.Kind) bool { return k.Name == kindName })
	return callLimit(t, h, kind.Rules, hookcall.Limit{MemoryLimit: limit, Nodes: append(d.Nodes, kind.Shared.Nodes...)})
}

func callLimit(t *testing.T, h *sim.Host, r rules.Rules, limit hookcall.Limit) rig.Result {
	t.Helper()
	input, err := json.Marshal(hookcall.Job{Limit: &hookcall.LimitJob{Rules: r, Cgroup: limitedCgroup, Limits: []hookcall.Limit{limit}}})
	rig.Check(t, err)
	cmd := rig.DavitCommand(t, h)
	// The hook names no root and no config.
	cmd.Args = []string{cmd.Path, hookcall.JobCommand}
	cmd.Stdin = bytes.NewReader(input)
	return rig.Run(t, cmd)
}

func canLimit(t *testing.T, h *sim.Host) string {
	t.Helper()
	able := lists.Filter(inventoryOf(t, h).Devices, func(d devices.Device) bool { return d.Can(devices.CanLimit) })
	return strings.Join(lists.Map(able, devices.Device.QualifiedName), " ")
}

func TestNVMLGetsTheLimit(t *testing.T) {
	t.Parallel()
	const size = 81559 << 20
	// In this layout only the rules tell where NVML is.
	nvidia := sim.NVIDIA{GPUs: 5, Limits: true, Layout: "container"}
	h := withCgroups(rig.Host(t, sim.Scenario{NVIDIA: &nvidia}), "memory misc")
	for gpu, c := range []struct {
		limits     []devices.MemoryLimit
		soft, hard uint64
	}{
		{[]devices.MemoryLimit{{Bytes: 8 << 30}}, 8 << 30, 8 << 30},
		{[]devices.MemoryLimit{{Bytes: 8 << 30, GuaranteedBytes: new(uint64(1 << 30))}}, 1 << 30, 8 << 30},
		{[]devices.MemoryLimit{{Bytes: devices.NoLimit, GuaranteedBytes: new(uint64(1 << 30))}}, 1 << 30, devices.NoLimit},
		{[]devices.MemoryLimit{{Bytes: 1 << 40}}, size, size},
		{[]devices.MemoryLimit{{Bytes: 4 << 30}, {Bytes: 2 << 30}, {Bytes: 3 << 30}}, 2 << 30, 2 << 30},
	} {
		key := fmt.Sprint("gpu", gpu, ".last_limit")
		if early := h.Get("nvidia", key); early != "" {
			t.Errorf("GPU %d got another one's limit: %s", gpu, early)
		}
		for _, limit := range c.limits {
			setLimit(t, h, fmt.Sprint(nvidiaKind, "=", gpu), limit).Want(t, 0)
		}
		want := fmt.Sprint(c.soft, " ", c.hard, " ", h.Path("/sys/fs/cgroup"+limitedCgroup))
		if got := h.Get("nvidia", key); got != want {
			t.Errorf("GPU %d: got %q, want %q", gpu, got, want)
		}
	}
	for cgroup, want := range map[string]string{"": "+misc", "/machine.slice": "+misc", limitedCgroup: ""} {
		if got := hostfs.FS(h.Root).Text("/sys/fs/cgroup" + cgroup + "/cgroup.subtree_control"); got != want {
			t.Errorf("the cgroup %q was told %q, want %q", cgroup, got, want)
		}
	}
	h.Set("nvidia", "gpu0.limited_used_mib", "3072")
	rig.Davit(t, h, "top").Want(t, 0, "nvidia.com/gpu=0  abababababab  3 GiB  8 GiB\n")
	rig.Davit(t, h, "top", "--json").Want(t, 0, `"container": "`+limitedID, `"memoryBytes": 8589934592`)
	labels := fmt.Sprintf(`{container_id=%q,device="0",kind=%q} `, limitedID, nvidiaKind)
	metrics := rig.Davit(t, h, "metrics").Want(t, 0, "davit_container_memory_limit_bytes"+labels+"8.589934592e+09",
		"davit_container_memory_used_bytes"+labels+"3.221225472e+09")
	if strings.Contains(metrics.Stdout, limitedID+`",device="2"`) {
		t.Error("a guarantee alone is shown as a limit")
	}
}

func TestALimitThatCannotBeEnforcedSaysWhy(t *testing.T) {
	t.Parallel()
	limit := devices.MemoryLimit{Bytes: 1 << 30}
	mixed := rig.Scenario(t, "mixed")
	mixed.NVIDIA = &sim.NVIDIA{GPUs: 2, MIG: []sim.MIG{{GPU: 1, GPUInstance: 1, Profile: "3g.40gb"}}}
	mixed.AMD = &sim.AMD{Modes: []string{"SPX", "SPX"}, APU: true}
	mixed.Provider = nil
	h := rig.Host(t, mixed)
	step := func(able string, reasons map[string]string) {
		t.Helper()
		if got := canLimit(t, h); got != able {
			t.Errorf("the ability is listed for %q, want %q", got, able)
		}
		for device, reason := range reasons {
			setLimit(t, h, device, limit).Want(t, 1, reason)
		}
	}
	step("", map[string]string{
		"nvidia.com/gpu=0": "driver 550.163.01 is too old", "nvidia.com/gpu=1:0": "MIG mode", "amd.com/gpu=0": "cgroup v1",
		"amd.com/gpu=2": "the system's memory", "ascend.com/npu=2": `ascend.com/npu lacks the ability "limits"`,
	})
	mixed.NVIDIA.Limits = true
	mixed.NVIDIA.InstallDriver(h, mixed.NVIDIA.DriverVersion())
	step("", map[string]string{"nvidia.com/gpu=0": "cgroup v1"})
	withCgroups(h, "memory")
	step("", map[string]string{"nvidia.com/gpu=0": "neither the dmem nor the misc", "amd.com/gpu=0": "Linux 6.14"})
	withCgroups(h, "memory dmem")
	h.Write("/sys/fs/cgroup/dmem.capacity", "drm/0000:40:00.0/vram 8589934592\ndrm/0000:5f:00.0/vram 536870912\n")
	h.Set("nvidia", "gpu0.no_limits", "1")
	step("amd.com/gpu=0 nvidia.com/gpu=0", map[string]string{
		"nvidia.com/gpu=0": "the driver refuses: Not Supported", "nvidia.com/gpu=1:0": "MIG mode",
		"amd.com/gpu=1": "has no memory of it in /sys/fs/cgroup/dmem.capacity", "intel.com/gpu=0": "has no memory of it",
	})
	setLimit(t, h, "amd.com/gpu=0", devices.MemoryLimit{Bytes: 8}).Want(t, 1, "write it with a unit")
	tooMuch := devices.MemoryLimit{Bytes: devices.NoLimit, GuaranteedBytes: new(uint64(1 << 40))}
	setLimit(t, h, "nvidia.com/gpu=0", tooMuch).Want(t, 1, "cannot guarantee 1TiB")
	h.Remove("/sys/fs/cgroup/machine.slice/cgroup.subtree_control")
	setLimit(t, h, "amd.com/gpu=0", limit).Want(t, 1, "the dmem controller cannot be enabled")
}

func TestAGPUThatIsNotFoundIsNotLeftUnlimited(t *testing.T) {
	t.Parallel()
	nvidia := sim.NVIDIA{GPUs: 2, Limits: true}
	h := withCgroups(rig.Host(t, sim.Scenario{NVIDIA: &nvidia}), "misc")
	r := inventoryOf(t, h).Kinds[0].Rules
	limit := hookcall.Limit{MemoryLimit: devices.MemoryLimit{Bytes: 1 << 30}, Nodes: []string{"/dev/nvidiactl"}}
	callLimit(t, h, r, limit).Want(t, 0)
	h.Set("nvidia", "gpu0.lost", "1")
	limit.Nodes = append(limit.Nodes, fmt.Sprint("/dev/nvidia", nvidia.Minor(0)))
	callLimit(t, h, r, limit).Want(t, 1, "does not answer for the container's devices")
}

// The simulated host has no cgroup v2, so each limit that reaches davit is refused, and the message shows whose it was.
func TestEveryModeTakesALimitToTheDriver(t *testing.T) {
	t.Parallel()
	scenario := sim.Scenario{NVIDIA: &sim.NVIDIA{GPUs: 1, Limits: true}, AMD: &sim.AMD{Modes: []string{"SPX"}}}
	r := rig.WithPodman(t, daemons.NewPodman5(t), scenario).Generate()
	root := rig.Image(t, sim.Glibc)
	const gpu, amd, request = "--device=nvidia.com/gpu=0", "--device=amd.com/gpu=0", "--env=NVIDIA_VISIBLE_DEVICES=0"
	modes := [][]string{{gpu}, {request, r.Precreate()}, {request, r.Wrapper()}, {request, r.Prestart()}}
	refused := func(source string, flags ...string) {
		t.Helper()
		r.Refused(root, []string{source + " cannot be enforced", "cgroup v1"}, flags...)
	}
	for _, mode := range modes {
		refused("DAVIT_MEMORY_LIMIT", append(mode, "--env=DAVIT_MEMORY_LIMIT=1G")...)
		refused("NVIDIA_GPU_MEMORY_REQUEST", append(mode, "--env=NVIDIA_GPU_MEMORY_REQUEST=100")...)
	}
	starts := rig.Answers{"open /dev/kfd": allowed}
	r.Expect(root, starts, amd, "--env=NVIDIA_GPU_MEMORY_LIMIT=100", r.Wrapper())

	r.Host.Configure("limit", "[kind.\"nvidia.com/gpu\"]\nmemory_limit = \"2GiB\"\nmax_memory_limit = \"4GiB\"\n")
	r.Davit("generate").Want(t, 0, "limit.toml:1", "its memory limit refuses every container")
	for _, mode := range modes {
		refused("the memory limit in Davit's config", mode...)
	}
	r.Expect(root, starts, amd)
	refused("davit.dev/memory-limit", gpu, "--annotation=davit.dev/memory-limit=4G")
	r.Refused(root, []string{"over this host's default of 2GiB"}, gpu, "--env=NVIDIA_GPU_MEMORY_LIMIT=4096")
	r.Refused(root, []string{"over this host's ceiling of 4GiB"}, gpu, "--annotation=davit.dev/memory-limit=5G")
	r.Host.Configure("strict", "[requests]\nallow_variables = false\n")
	r.Refused(root, []string{"NVIDIA_GPU_MEMORY_LIMIT is refused"}, gpu, "--env=NVIDIA_GPU_MEMORY_LIMIT=100")
}

func TestARootlessContainerIsRefusedALimit(t *testing.T) {
	t.Parallel()
	r := rig.New(t, sim.Scenario{NVIDIA: &sim.NVIDIA{GPUs: 1, Limits: true}}).Generate().Rootless()
	image := r.Import(rig.Image(t, sim.Glibc))
	_, err := r.Run("--device=nvidia.com/gpu=0", "--env=DAVIT_MEMORY_LIMIT=1G", image, "/probe")
	rig.WantError(t, err, "DAVIT_MEMORY_LIMIT cannot be enforced", "rootless or has a user namespace")
}

// The root of such a namespace may not read the container's config, so a hook inside it would see no variable.
func TestAUserNamespaceIsRefusedALimit(t *testing.T) {
	t.Parallel()
	r := rig.WithPodman(t, daemons.NewPodman5(t), sim.Scenario{NVIDIA: &sim.NVIDIA{GPUs: 1, Limits: true}}).Generate()
	// In a user namespace, a runtime takes a node from the path that it has in the container.
	r.Must("cp", "-a", r.Host.Path("/dev")+"/.", "/dev")
	image := r.Import(rig.Image(t, sim.Glibc))
	refused := func(flags ...string) {
		t.Helper()
		_, err := r.Run(append([]string{"--device=nvidia.com/gpu=0", "--uidmap=0:100000:65536", "--runtime=runc"},
			append(flags, image, "/probe")...)...)
		rig.WantError(t, err, "has a user namespace")
	}
	refused("--annotation=davit.dev/memory-limit=1G")
	refused("--env=DAVIT_MEMORY_LIMIT=1G")
	refused("--env=NVIDIA_GPU_MEMORY_LIMIT=100", r.Wrapper())
	refused("--env=DAVIT_MEMORY_LIMIT=1G", r.Prestart())
	r.Host.Configure("limit", "[kind.\"nvidia.com/gpu\"]\nmemory_limit = \"2GiB\"\n")
	r.Generate()
	refused()
}

func TestTheOperatorsLimitReachesAPreloadedLimiter(t *testing.T) {
	t.Parallel()
	r := rig.WithPodman(t, daemons.NewPodman5(t), sim.Scenario{Provider: &sim.Provider{Indexes: []int{0}}})
	r.Host.Configure("limit", "[kind.\"example.com/xpu\"]\nmemory_limit = \"2GiB\"\nmax_memory_limit = \"4GiB\"\n")
	r.Generate()
	root := rig.Image(t, sim.Glibc)
	const device = "--device=example.com/xpu=0"
	for mebibytes, flags := range map[string][]string{
		"2048": {"--env=XPU_MEMORY_LIMIT=999999", r.Wrapper(), r.Prestart()},
		"1024": {"--env=DAVIT_MEMORY_LIMIT=1G", r.Precreate(), r.Wrapper()},
		"4096": {"--annotation=davit.dev/memory-limit=4G", r.Precreate(), r.Wrapper()},
	} {
		want := rig.Answers{"env XPU_MEMORY_LIMIT": mebibytes, "env LD_PRELOAD": "/opt/xpu/libxpu_limiter.so"}
		r.Expect(root, want, append(flags, device)...)
	}
	r.Refused(root, []string{"the memory limit in Davit's config would be ignored"}, device)
	r.Refused(root, []string{"would be ignored"}, device,
		"--env=XPU_MEMORY_LIMIT=4096", "--env=LD_PRELOAD=/opt/xpu/libxpu_limiter.so")
	r.Refused(root, []string{"comes too late"}, "--env=XPU_REQUEST=0", r.Prestart())
}

func TestDMemGetsTheLimit(t *testing.T) {
	t.Parallel()
	h := withCgroups(rig.Host(t, sim.Scenario{AMD: &sim.AMD{Modes: []string{"DPX", "SPX"}}}), "memory dmem")
	const split, whole, dir = "drm/0000:40:00.0/vram", "drm/0000:41:00.0/vram", "/sys/fs/cgroup"
	h.Write(dir+"/dmem.capacity", fmt.Sprintln(split, 192<<30)+fmt.Sprintln(whole, 192<<30))
	h.Write(dir+limitedCgroup+"/dmem.max", split+" max\n"+whole+" max\n")
	h.Write(dir+limitedCgroup+"/dmem.current", fmt.Sprintln(split, 1<<30)+fmt.Sprintln(whole, 0))
	for _, gibibytes := range []uint64{4, 2, 3} {
		setLimit(t, h, "amd.com/gpu=0:1", devices.MemoryLimit{Bytes: gibibytes << 30}).Want(t, 0)
	}
	if got, want := hostfs.FS(h.Root).Text(dir+limitedCgroup+"/dmem.max"), fmt.Sprint(split, " ", 2<<30); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	top := rig.Davit(t, h, "top").Stdout
	if !strings.HasSuffix(top, "LIMIT\namd.com/gpu=0  abababababab  1 GiB  2 GiB\n") {
		t.Error(top)
	}
}
