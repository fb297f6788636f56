package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	oci "github.com/opencontainers/runtime-spec/specs-go"

	"github.com/davit-project/davit/tests/daemons"
	"github.com/davit-project/davit/tests/rig"
	"github.com/davit-project/davit/tests/sim"
)

// hooksDir returns the flag that makes podman run Davit's hook at these stages.
func hooksDir(t *testing.T, r *rig.Rig, stages ...string) string {
	dir := "/run/hooks-" + strings.Join(stages, "-")
	for _, stage := range stages {
		mode := strings.Replace(stage, "createRuntime", "prestart", 1)
		r.WriteFile(dir+"/"+stage+".json", fmt.Sprintf(`{"version": "1.0.0", "when": {"always": true}, "stages": [%q],
			"hook": {"path": %q, "args": ["davit-hook", %q]}}`, stage, rig.Bin(t, "davit-hook"), mode))
	}
	return "--hooks-dir=" + dir
}

func wrapperFlag(t *testing.T) string { return "--runtime=" + rig.Bin(t, "davit-runtime") }

// requestModes are podman's flags for each way to serve requests.
func requestModes(t *testing.T, r *rig.Rig) map[string][]string {
	return map[string][]string{
		"prestart under runc": {"--runtime=runc", hooksDir(t, r, "prestart")},
		"prestart under crun": {"--runtime=crun", hooksDir(t, r, "prestart")},
		"precreate":           {hooksDir(t, r, "precreate")},
		"wrapper":             {wrapperFlag(t)},
	}
}

func prestartConfig(t *testing.T, root *sim.Host, want rig.Answers, env ...string) *oci.Spec {
	config := rig.Config(root.Root, want.Command()...)
	config.Process.Env = append(config.Process.Env, env...)
	config.Hooks.CreateRuntime = []oci.Hook{{Path: rig.Bin(t, "davit-hook"), Args: []string{"davit-hook", "prestart"}}}
	return config
}

func TestPrestartWithBareRuntimes(t *testing.T) {
	t.Parallel()
	for name, podman := range map[string]func(testing.TB) daemons.Podman{"Debian's": daemons.NewPodman, "current": daemons.NewPodman5} {
		r := rig.WithPodman(t, podman(t), twoKinds()).Generate()
		for _, runtime := range []string{"runc", "crun"} {
			for _, readOnly := range []bool{false, true} {
				t.Log(name, runtime, readOnly)
				// The image brings its own nodes, which only the cgroup can keep it from.
				root := rig.Image(t, sim.Glibc)
				root.Node("/own-vendor0", 240, 0)
				root.Node("/own-vendor1", 240, 1)
				want := bothDrivers(rig.Answers{"open /dev/vendor1": allowed, "open /dev/nvidia3": allowed, "env VENDOR_HOME": "unset",
					"open /own-vendor1": allowed, "open /own-vendor0": "denied by the cgroup", "link /dev/dri/by-path/pci-0000:1a:00.0-card": "../card1"})
				config := prestartConfig(t, root, want, "DAVIT_DEVICES=vendor.com/gpu=1, nvidia.com/gpu=0,")
				config.Root.Readonly = readOnly
				if readOnly {
					config.Hooks.Prestart, config.Hooks.CreateRuntime = config.Hooks.CreateRuntime, nil //nolint:staticcheck // engines still use this stage
				}
				out, err := r.RunBundle(runtime, config)
				rig.Check(t, err)
				want.Compare(t, out)
			}
		}
	}
}

func TestPrestartInAUserNamespace(t *testing.T) {
	underEachRuntime(t, func(t *testing.T, runtime string) {
		r := rig.New(t, twoKinds()).Generate()
		r.WriteFile("/etc/subuid", "containers:300000:65536\n")
		r.WriteFile("/etc/subgid", "containers:300000:65536\n")
		want := rig.Answers{"open /dev/vendor0": allowed, "load libvendor.so.1": "libvendor.so.1.2.3"}
		flags := []string{runtime, hooksDir(t, r, "prestart"), "--env=VENDOR_VISIBLE_DEVICES=0"}
		r.ExpectOf(want, append(flags, "--userns=auto", r.Import(rig.Image(t, sim.Glibc)))...)
		r.Rootless().ExpectOf(want, append(flags, "--userns=keep-id", r.Import(rig.Image(t, sim.Glibc)))...)
	})
}

func TestPrestartRefusesAUserNamespaceThatItCannotJoin(t *testing.T) {
	t.Parallel()
	r := rig.New(t, twoKinds()).Generate().Rootless()
	config := prestartConfig(t, rig.Image(t, sim.Glibc), nil, "VENDOR_VISIBLE_DEVICES=0")
	config.Linux.Resources, config.Linux.Namespaces = nil, append(config.Linux.Namespaces, oci.LinuxNamespace{Type: oci.UserNamespace})
	config.Linux.UIDMappings = []oci.LinuxIDMapping{{HostID: rig.User, Size: 1}}
	config.Linux.GIDMappings = config.Linux.UIDMappings
	id := fmt.Sprint(rig.User)
	_, err := r.Try("setpriv", "--reuid="+id, "--regid="+id, "--clear-groups", "runc", "--root=/run/tester/runc", "run", "--bundle", rig.Bundle(t, config), "test")
	rig.WantError(t, err, "user namespace", "precreate hook or davit-runtime")
}

// Without an engine, the hook has rights in the container's user namespace only if it starts there.
func TestABareRootlessRuntimeGetsTheDriver(t *testing.T) {
	t.Parallel()
	r := rig.New(t, twoKinds()).Generate("--bind-nodes").Rootless()
	want := rig.Answers{"load libvendor.so.1": "libvendor.so.1.2.3"}
	for _, runtime := range []string{"runc", "crun"} {
		r.Host.Configure("runtime", fmt.Sprintf("[runtime]\nprogram = %q\n", runtime))
		root := rig.Image(t, sim.Glibc)
		config := rig.Config(root.Root, want.Command()...)
		config.Process.Env = append(config.Process.Env, "VENDOR_VISIBLE_DEVICES=0")
		config.Linux.Resources = nil
		config.Linux.Namespaces = append(config.Linux.Namespaces, oci.LinuxNamespace{Type: oci.UserNamespace})
		config.Linux.UIDMappings = []oci.LinuxIDMapping{{HostID: rig.User, Size: 1}}
		config.Linux.GIDMappings = config.Linux.UIDMappings
		id, bundle := fmt.Sprint(rig.User), rig.Bundle(t, config)
		r.Must("chown", "-R", id+":"+id, root.Root, bundle)
		want.Compare(t, r.Must("setpriv", "--reuid="+id, "--regid="+id, "--clear-groups", rig.Bin(t, "davit-runtime"),
			"--root=/run/tester/"+runtime, "run", "--bundle", bundle, "test"))
	}
}

func TestEveryModeServesRequests(t *testing.T) {
	t.Parallel()
	scenario := twoKinds()
	scenario.NVIDIA.Fabric, scenario.NVIDIA.MIG = true, []sim.MIG{{GPU: 2, Slot: 1, GPUInstance: 1, Profile: "3g.40gb"}}
	for mode := range requestModes(t, rig.New(t, sim.Scenario{})) {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			r := rig.New(t, scenario).Generate()
			with := func(flags ...string) []string { return append(flags, requestModes(t, r)[mode]...) }
			expect := func(want rig.Answers, flags ...string) {
				t.Helper()
				r.Expect(rig.Image(t, sim.Glibc), want, with(flags...)...)
			}
			home := "/opt/vendor"
			if strings.HasPrefix(mode, "prestart") {
				home = "unset"
			}
			expect(rig.Answers{"nodes /dev": "/dev/vendor1 /dev/vendorctl", "open /dev/vendor1": allowed, "env VENDOR_HOME": home, "load libvendor.so.1": "libvendor.so.1.2.3"},
				"--annotation=cdi.k8s.io/test=vendor.com/gpu=1", "--env=NVIDIA_VISIBLE_DEVICES=all")
			expect(rig.Answers{"nodes /dev": "/dev/nvidia3 /dev/nvidia4 /dev/gdrdrv /dev/dri/card1 /dev/dri/card2 /dev/dri/renderD128 /dev/dri/renderD129" + sharedNodes, "load libcuda.so.1": "libcuda.so." + nvidiaVersion,
				"load libnvcuvid.so.1": "libnvcuvid.so." + nvidiaVersion},
				"--env=NVIDIA_VISIBLE_DEVICES= 0, "+strings.ToLower(scenario.NVIDIA.UUID(1))+",", "--env=NVIDIA_GDRCOPY=enabled", "--env=AMD_VISIBLE_DEVICES=all",
				"--env=NVIDIA_REQUIRE_CUDA=cuda>=12.8 brand=nvidia,driver>=550,driver<551")
			expect(rig.Answers{"nodes /dev": "/dev/nvidia5 /dev/nvidia-caps/nvidia-cap687 /dev/nvidia-caps/nvidia-cap688" + sharedNodes,
				"load libGLX_nvidia.so.0": "libGLX_nvidia.so." + nvidiaVersion}, "--env=NVIDIA_VISIBLE_DEVICES=2:1", "--env=NVIDIA_DRIVER_CAPABILITIES=gpu,utility")
			expect(rig.Answers{"nodes /dev": sharedNodes, "run nvidia-smi": "nvidia-smi " + nvidiaVersion}, "--env=NVIDIA_VISIBLE_DEVICES=None")
			expect(rig.Answers{"nodes /dev": "", "stat /.davit": "missing"}, "--env=NVIDIA_VISIBLE_DEVICES=void")
			expect(rig.Answers{"nodes /dev": "/dev/nvidia3 /dev/dri/card1 /dev/dri/renderD128" + sharedNodes + vendor0Nodes},
				"--env=NVIDIA_VISIBLE_DEVICES=00000000:1A:00.0", "--env=VENDOR_VISIBLE_DEVICES=all", vendor0)

			root := rig.Image(t, sim.Distroless)
			r.Refused(root, []string{`no device "2:0"`, "0, 1, 2, 2:1, 3"}, with("--env=NVIDIA_VISIBLE_DEVICES=2:0")...)
			r.Refused(root, []string{"cuda>=12.8", "cuda=12.4", "NVIDIA_DISABLE_REQUIRE"}, with("--env=NVIDIA_VISIBLE_DEVICES=0", "--env=NVIDIA_REQUIRE_CUDA=cuda>=12.8")...)
			r.Refused(root, []string{"allow_in_kubernetes"}, with("--env=NVIDIA_VISIBLE_DEVICES=0", "--annotation=io.kubernetes.cri.container-type=container")...)

			r.Host.Configure("zz", "probe_timout = 1\n")
			r.Refused(root, []string{"zz.toml:1"}, with("--env=VENDOR_VISIBLE_DEVICES=0")...)
			expect(rig.Answers{"nodes /dev": ""})
			r.Host.Configure("zz", "")
			r.WriteFile("/run/cdi/davit-vendor.com-gpu.json", "{")
			r.Refused(root, []string{"davit-vendor.com-gpu.json", "davit generate"}, with("--env=VENDOR_VISIBLE_DEVICES=all")...)
			expect(rig.Answers{"nodes /dev": ""})
		})
	}
}

func TestCombinedModesInjectOnce(t *testing.T) {
	t.Parallel()
	r := rig.New(t, twoKinds())
	log := rig.Dir(t) + "/log"
	r.Host.Configure("log", fmt.Sprintf("[requests]\nlog_file = %q\n", log))
	r.Generate()
	want := rig.Answers{"nodes /dev": "/dev/vendor0 /dev/vendorctl", "run grep -c libvendor /proc/self/mountinfo": "1", "run grep -c ' /.davit/vendor.com-gpu ' /proc/self/mountinfo": "1"}
	for _, flags := range [][]string{
		{"--runtime=runc", hooksDir(t, r, "prestart", "createRuntime")},
		{wrapperFlag(t), hooksDir(t, r, "precreate", "prestart")},
		{wrapperFlag(t), hooksDir(t, r, "precreate", "prestart"), vendor0},
	} {
		rig.Check(t, os.RemoveAll(log))
		r.Expect(rig.Image(t, sim.Glibc), want, append(flags, "--env=DAVIT_DEVICES=vendor.com/gpu=0")...)
		if lines := contentOf(t, log); strings.Count(lines, "kind=vendor.com/gpu") != 1 {
			t.Errorf("%v: the log does not have one injection:\n%s", flags, lines)
		}
	}
}

func TestListsAreMergedWhereTheConfigCanBeEdited(t *testing.T) {
	t.Parallel()
	wsl := sim.NVIDIA{GPUs: 3, Layout: "wsl"}
	r := rig.New(t, sim.Scenario{NVIDIA: &wsl}).Generate()
	both := wsl.UUID(0) + "," + wsl.UUID(1)
	want, root := rig.Answers{"env CUDA_VISIBLE_DEVICES": both}, rig.Image(t, sim.Glibc)
	for mode, flags := range requestModes(t, r) {
		t.Log(mode)
		byVariable := append(slices.Clone(flags), "--env=NVIDIA_VISIBLE_DEVICES=0,1")
		if strings.HasPrefix(mode, "prestart") {
			r.Refused(root, []string{"CUDA_VISIBLE_DEVICES=" + both, "precreate"}, byVariable...)
			r.Expect(root, want, append(byVariable, "--env=CUDA_VISIBLE_DEVICES="+both)...)
		} else {
			r.Expect(root, want, byVariable...)
			r.Expect(root, want, append(flags, gpu0, gpu1)...)
		}
	}
}

func TestPrestartSaysWhatItCouldNotSet(t *testing.T) {
	t.Parallel()
	r := rig.New(t, twoKinds()).Generate()
	config := prestartConfig(t, rig.Image(t, sim.Glibc), nil, "VENDOR_VISIBLE_DEVICES=0")
	hook := &config.Hooks.CreateRuntime[0]
	*hook = oci.Hook{Path: "/bin/sh", Args: []string{"sh", "-c", hook.Path + " prestart 2>/run/said"}}
	_, err := r.RunBundle("runc", config)
	rig.Check(t, err)
	if said := r.ReadFile("/run/said"); !strings.Contains(said, "cannot set VENDOR_HOME=/opt/vendor") {
		t.Errorf("it said %q", said)
	}
}

func TestWrapperHandsOverToTheConfiguredRuntime(t *testing.T) {
	t.Parallel()
	r := rig.New(t, sim.Scenario{})
	wrapper := rig.Bin(t, "davit-runtime")
	r.Exec(wrapper, "--version").Want(t, 0, "runc version")
	r.Host.Configure("runtime", "[runtime]\nprogram = \"crun\"\n")
	r.Exec(wrapper, "--version").Want(t, 0, "crun version")
	r.Host.Configure("typo", "[requests]\nallow = flase\n[broken\n")
	r.Exec(wrapper, "--version").Want(t, 0, "crun version")
	r.Host.Configure("runtime", "[runtime]\nprogam = \"crun\"\n")
	r.Exec(wrapper, "--version").Want(t, 1, "which runtime", "runtime.toml:2")
	r.Host.Configure("runtime", fmt.Sprintf("[runtime]\nprogram = %q\n", wrapper))
	r.Exec(wrapper, "--log", "/run/log.json", "list").Want(t, 1, "cannot find")
	if log := r.ReadFile("/run/log.json"); !strings.Contains(log, `"level":"error"`) {
		t.Errorf("the engine's log has %q", log)
	}
}

func TestEveryModeGivesANodeAsItsSpecSays(t *testing.T) {
	t.Parallel()
	r := rig.New(t, sim.Scenario{})
	r.WriteFile("/run/cdi/other.yaml", `{cdiVersion: 0.5.0, kind: other.com/card, devices: [{name: a, containerEdits: {deviceNodes: [
  {path: /dev/owned, type: c, major: 240, minor: 5, uid: 7, gid: 8, fileMode: 438}]}}]}`)
	want := rig.Answers{"run /bin/busybox stat -c %u:%g /dev/owned": "7:8", "numbers /dev/owned": "240:5", "open /dev/owned": allowed}
	for mode, flags := range requestModes(t, r) {
		t.Log(mode)
		r.Expect(rig.Image(t, sim.Glibc), want, append(flags, "--env=DAVIT_DEVICES=other.com/card=a")...)
	}
}
