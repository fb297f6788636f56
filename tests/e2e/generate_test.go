package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"tags.cncf.io/container-device-interface/pkg/cdi"

	"github.com/davit-project/davit/tests/rig"
	"github.com/davit-project/davit/tests/sim"
)

const (
	anyGPUSpec = "/davit-davit.dev-gpu.json"
	nvidiaSpec = "/davit-nvidia.com-gpu.json"
	vendorSpec = "/davit-vendor.com-gpu.json"
)

// specDirectory runs generate on a simulated host, without an engine.
type specDirectory struct {
	t    *testing.T
	host *sim.Host
	dir  string
}

func newSpecDirectory(t *testing.T) specDirectory {
	t.Parallel()
	return specDirectory{t, rig.Host(t, twoKinds()), t.TempDir() + "/new/cdi"}
}

func (f specDirectory) generate(flags ...string) rig.Result {
	f.t.Helper()
	return rig.Davit(f.t, f.host, append([]string{"generate", "--output-dir", f.dir}, flags...)...)
}

func (f specDirectory) want(names ...string) {
	f.t.Helper()
	got, _ := filepath.Glob(f.dir + "/[^.]*")
	for i := range got {
		got[i] = strings.TrimPrefix(got[i], f.dir)
	}
	if !slices.Equal(got, names) {
		f.t.Fatalf("the directory has %v, want %v", got, names)
	}
}

func TestSpecsAreValidInEveryFormatAndVersion(t *testing.T) {
	f := newSpecDirectory(t)
	rig.Check(t, os.Chown(f.host.Path("/dev/vendor0"), 0, 44))
	for _, version := range []string{"0.5.0", "0.6.0", "0.7.0", "1.0.0"} {
		for _, format := range []string{"yaml", "json"} {
			f.generate("--cdi-version", version, "--format", format).Want(t, 0)
			f.want("/davit-davit.dev-gpu."+format, "/davit-nvidia.com-gpu."+format, "/davit-vendor.com-gpu."+format)
			spec, err := cdi.ReadSpec(f.dir+"/davit-vendor.com-gpu."+format, 0)
			rig.Check(t, err)
			device := spec.GetDevice("0")
			if (device.Annotations != nil) != (version >= "0.6.0") || slices.Equal(device.ContainerEdits.AdditionalGIDs, []uint32{44}) != (version >= "0.7.0") {
				t.Errorf("version %s has %+v", version, device.Device)
			}
			for _, kind := range []string{"nvidia.com", "davit.dev"} {
				_, err = cdi.ReadSpec(f.dir+"/davit-"+kind+"-gpu."+format, 0)
				rig.Check(t, err)
			}
		}
	}
}

func TestSpecsAreReadableUnderAnyUmask(t *testing.T) {
	f := newSpecDirectory(t)
	args := rig.DavitCommand(t, f.host, "generate", "--output-dir", f.dir).Args
	rig.Run(t, exec.Command("sh", append([]string{"-c", `umask 077; exec "$@"`, "sh"}, args...)...)).Want(t, 0)
	rig.Check(t, os.Chmod(f.dir+vendorSpec, 0o600))
	f.generate().Want(t, 0, "vendor.com/gpu: wrote")
	for path, want := range map[string]os.FileMode{filepath.Dir(f.dir): 0o755, f.dir: 0o755, f.dir + nvidiaSpec: 0o644, f.dir + vendorSpec: 0o644} {
		if info, err := os.Stat(path); err != nil || info.Mode().Perm() != want {
			t.Errorf("%s: %v, %v; want mode %o", path, info, err, want)
		}
	}
}

func TestASpecIsRewrittenOnlyWhenSomethingChanged(t *testing.T) {
	f := newSpecDirectory(t)
	f.generate("--check").Want(t, 1, "out of date")
	f.want()
	f.generate().Want(t, 0)
	before, content := rig.Snapshot(t, f.dir), contentOf(t, f.dir+vendorSpec)
	f.generate().Want(t, 0, "nvidia.com/gpu: unchanged", "vendor.com/gpu: unchanged")
	f.generate("--check").Want(t, 0, "up to date")
	rig.CompareTrees(t, before, rig.Snapshot(t, f.dir))

	f.host.Node("/dev/vendorctl", 241, 0)
	f.generate("--check").Want(t, 1, "vendor.com/gpu: out of date")
	f.generate().Want(t, 0, "nvidia.com/gpu: unchanged", "vendor.com/gpu: wrote")
	if contentOf(t, f.dir+vendorSpec) != content {
		t.Error("a node's numbers are in the spec")
	}
}

func TestASpecGoesOnlyWhenItsKindIsGone(t *testing.T) {
	f := newSpecDirectory(t)
	f.generate().Want(t, 0)
	f.host.Remove("/dev/vendor0")
	f.host.Remove("/dev/vendor1")
	f.generate("--kind", "NVIDIA.com/gpu").Want(t, 0)
	f.want(anyGPUSpec, nvidiaSpec, vendorSpec)
	f.host.Set("nvidia", "fault", "segfault")
	f.generate().Want(t, 1, "vendor.com/gpu: removed", "libnvidia-ml.so.1 crashed")
	f.want(anyGPUSpec, nvidiaSpec)
	f.host.Configure("off", "[kind.\"nvidia.com/gpu\"]\nenabled = false\n")
	f.generate().Want(t, 0, "no accelerators found")
	f.want(anyGPUSpec)
}

func TestAnotherToolsKindIsLeftToIt(t *testing.T) {
	t.Parallel()
	const foreign = "cdiVersion: 0.5.0\nkind: nvidia.com/gpu\ndevices:\n- name: \"0\"\n  containerEdits: {env: [FROM=toolkit]}\n"
	r := rig.New(t, twoKinds()).Generate()
	r.WriteFile("/run/cdi/davit-notes.json", "not a spec")
	for _, path := range []string{"/run/cdi/nvidia.yaml", "/etc/cdi/nvidia.yaml"} {
		r.WriteFile(path, foreign)
		r.Davit("generate").Want(t, 0, "removed /run/cdi"+nvidiaSpec, path, "take over")
		r.Expect(rig.Image(t, sim.Distroless), rig.Answers{"env FROM": "toolkit", "open /dev/vendor0": allowed}, gpu0, vendor0)
		if r.ReadFile(path) != foreign || r.ReadFile("/run/cdi/davit-notes.json") != "not a spec" {
			t.Error("another tool's file changed")
		}
		r.Must("rm", path)
		r.Davit("generate").Want(t, 0, "wrote /run/cdi"+nvidiaSpec)
	}
}

func TestARecordingReplaysWithoutTheHost(t *testing.T) {
	t.Parallel()
	host, recording := rig.Host(t, rig.Scenario(t, "mixed")), t.TempDir()+"/list.json"
	live := rig.Davit(t, host, "generate", "--stdout").Want(t, 0).Stdout
	saved := "\uFEFF" + strings.ReplaceAll(rig.Davit(t, host, "list", "--json").Stdout, "\n", "\r\n")
	rig.Check(t, os.WriteFile(recording, []byte(saved), 0o644))
	rig.Check(t, os.RemoveAll(host.Root))
	if replayed := rig.Run(t, exec.Command(rig.Bin(t, "davit"), "generate", "--stdout", "--from", recording)).Want(t, 0).Stdout; replayed != live {
		t.Errorf("live:\n%s\nreplayed:\n%s", live, replayed)
	}
}

func TestABadConfigLeavesTheSpecsAlone(t *testing.T) {
	f := newSpecDirectory(t)
	f.generate().Want(t, 0)
	before := rig.Snapshot(t, f.dir)
	for content, words := range map[string][]string{
		"\n[[declared]]\nkind = \"a.com/gpu\"\nnode = []\n":      {"bad.toml:4", `did you mean "nodes"`},
		"\n\n[kind.\"nvida.com/gpu\"]\nenabled = false\n":        {"bad.toml:3", `did you mean "nvidia.com/gpu"`},
		"[[declared]]\nkind = \"amd.com/gpu\"\nnodes = [\"/x\"]": {"bad.toml:2", "is built in"},
	} {
		f.host.Configure("bad", content)
		f.generate().Want(t, 1, words...)
		rig.CompareTrees(t, before, rig.Snapshot(t, f.dir))
	}
}

func TestWrongUsageExitsWith2(t *testing.T) {
	f := newSpecDirectory(t)
	for _, args := range []string{"", "lst", "list --jsn", "list extra", "generate --format xml", "generate --stdout --check",
		"generate --stdout --cdi-version 0.4.0", "generate --stdout --cdi-version 9", "generate --stdout --kind nvidia", "generate --kind"} {
		if result := rig.Davit(t, f.host, strings.Fields(args)...).Want(t, 2, "--help"); result.Stdout != "" {
			t.Errorf("%s printed %q as a result", args, result.Stdout)
		}
	}
}

func TestTheConfigAdjustsAKind(t *testing.T) {
	t.Parallel()
	scenario := twoKinds()
	r := rig.New(t, scenario)
	r.Host.Write("/etc/cufile.json", "settings\n")
	r.Host.Node("/dev/extra0", 242, 0)
	r.Host.Symlink("extra0", "/dev/extra")
	r.Host.Configure("adjust", `[kind."nvidia.com/gpu"]
hide = ["0", "`+strings.ToUpper(scenario.NVIDIA.UUID(2))+`", "3", "4", "5", "6", "7"]
files = ["/etc/cufile.json"]
env = { ADDED = "yes" }
shared_nodes = ["/dev/extra"]
exclude_files = ["libnvidia-ngx.*", "/usr/bin/nvidia-debugdump"]
exclude_nodes = ["/dev/dri/*", "nvidia-modeset"]
exclude_env = ["NVIDIA_*"]
`)
	r.Generate().Expect(rig.Image(t, sim.Glibc), rig.Answers{
		"nodes /dev": "/dev/nvidia4 /dev/nvidiactl /dev/nvidia-uvm /dev/nvidia-uvm-tools /dev/extra", "read /etc/cufile.json": "settings", "env ADDED": "yes",
		"load libnvidia-ngx.so.1": "missing", "stat /usr/bin/nvidia-debugdump": "missing", "env NVIDIA_VISIBLE_DEVICES": "unset",
	}, "--device=nvidia.com/gpu=all")
}

func TestSpecsUseTheHostsNamesForTheRoots(t *testing.T) {
	f := newSpecDirectory(t)
	spec := rig.Davit(t, f.host, "--host-root", "/", "generate", "--stdout", "--hook-path=/usr/bin/davit-hook").Want(t, 0, `"path": "/dev/nvidia3"`).Stdout
	if strings.Contains(spec, f.host.Root) || strings.Contains(spec, `"hostPath": "/dev`) {
		t.Errorf("the spec has Davit's own view of the host:\n%s", spec)
	}
}

func TestDeclaredDevicesKeepTheirNumbers(t *testing.T) {
	t.Parallel()
	host := rig.Host(t, sim.Scenario{})
	for i, name := range strings.Fields("acc0 acc2 acc10 dri/renderD128 dri/renderD129 left right") {
		host.Node("/dev/"+name, 240, i)
	}
	host.Write("/dev/acc3", "made by mistake")
	for nodes, want := range map[string]string{
		`"/dev/acc[0-9]*"`:                       "0=/dev/acc0 2=/dev/acc2 10=/dev/acc10",
		`"/dev/dri/renderD*"`:                    "0=/dev/dri/renderD128 1=/dev/dri/renderD129",
		`"/dev/right", "/dev/gone", "/dev/left"`: "0=/dev/right 2=/dev/left",
		`"/dev/*t"`:                              "0=/dev/left 1=/dev/right",
		`"/dev/acc10"`:                           "0=/dev/acc10",
	} {
		host.Configure("x", "[[declared]]\nkind = \"vendor.com/gpu\"\nnodes = ["+nodes+"]\n")
		var got []string
		for _, device := range inventoryOf(t, host).Devices {
			got = append(got, device.Name+"="+device.Nodes[0])
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s gives %v, want %s", nodes, got, want)
		}
	}
}
