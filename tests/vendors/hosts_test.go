package vendors

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/tests/rig"
	"github.com/davit-project/davit/tests/sim"
)

const (
	nvidiaKind    = "nvidia.com/gpu"
	nvidiaVersion = "550.163.01"
	firstGPU      = "--device=" + nvidiaKind + "=0"
)

func nvidiaIn(layout string) sim.Scenario {
	return sim.Scenario{NVIDIA: &sim.NVIDIA{GPUs: 1, Layout: layout}}
}

func setDriverDirs(host *sim.Host, kind, dirs string) {
	host.Configure("dirs", "[kind.\""+kind+"\"]\ndriver_dirs = ["+dirs+"]\n")
}

// wholeDriver is what every system has, with each of the further files.
func wholeDriver(files ...string) rig.Answers {
	want := rig.Answers{
		"run nvidia-smi":            "nvidia-smi " + nvidiaVersion,
		"load libcuda.so.1":         "libcuda.so." + nvidiaVersion,
		"load libvdpau_nvidia.so.1": "libvdpau_nvidia.so." + nvidiaVersion,
		"stat /lib/firmware/nvidia/" + nvidiaVersion + "/gsp_ga10x.bin": "ok",
	}
	for _, file := range files {
		want["stat "+file] = "ok"
	}
	return want
}

const (
	vulkanFile = "/etc/vulkan/icd.d/nvidia_icd.json"
	eglFile    = "/usr/share/glvnd/egl_vendor.d/10_nvidia.json"
	openCLFile = "/etc/OpenCL/vendors/nvidia.icd"
	optixFile  = "/usr/share/nvidia/nvoptix.bin"
	xDriver    = "/usr/lib/xorg/modules/drivers/nvidia_drv.so"
)

func TestTheWholeDriverOnEachSystem(t *testing.T) {
	t.Parallel()
	const nixLibrary = "/nix/store/0a1b-nvidia-x11-" + nvidiaVersion + "/lib/libGLX_nvidia.so.0"
	flatcar := wholeDriver()
	flatcar["load libEGL.so.1"] = "missing" // the image's own dispatches to every vendor
	for system, want := range map[string]rig.Answers{
		"gke":                wholeDriver(vulkanFile, xDriver),
		"cos":                wholeDriver(vulkanFile, xDriver),
		"nixos":              wholeDriver(vulkanFile, eglFile, openCLFile, optixFile, xDriver, nixLibrary),
		"talos":              wholeDriver(vulkanFile, eglFile, optixFile),
		"talos-glibc":        wholeDriver(vulkanFile, eglFile, optixFile),
		"bottlerocket":       wholeDriver(vulkanFile, eglFile, optixFile),
		"bottlerocket-tesla": wholeDriver(vulkanFile, eglFile, optixFile),
		"flatcar":            flatcar,
		"arch":               wholeDriver(vulkanFile, eglFile, openCLFile, optixFile, xDriver),
		"opensuse": wholeDriver("/etc/vulkan/icd.d/nvidia_icd.x86_64.json", "/usr/lib64/libGLX_nvidia.so.0",
			eglFile, openCLFile, optixFile, "/usr/lib64/xorg/modules/drivers/nvidia_drv.so"),
	} {
		t.Run(system, func(t *testing.T) {
			rig.New(t, nvidiaIn(system)).Generate().Expect(rig.Image(t, sim.Glibc), want, firstGPU)
		})
	}
}

func TestAPrefixIsFoundByTheCacheTheRootOrTheConfig(t *testing.T) {
	t.Parallel()
	for how, tell := range map[string]func(*sim.Host){
		"cache": func(h *sim.Host) {
			h.Write("/etc/ld.so.conf", "/srv/gpu/lib\n")
			h.Ldconfig()
		},
		"driver_root": func(h *sim.Host) { h.Configure("root", "[kind.\"nvidia.com/gpu\"]\ndriver_root = \"/srv/gpu\"\n") },
		"driver_dirs": func(h *sim.Host) { setDriverDirs(h, nvidiaKind, `"/srv/g*"`) },
	} {
		t.Run(how, func(t *testing.T) {
			r := rig.New(t, nvidiaIn("prefix"))
			r.Davit("list").Want(t, 1, "libnvidia-ml.so.1 is not installed", "driver_dirs")
			tell(r.Host)
			r.Generate().Expect(rig.Image(t, sim.Glibc), wholeDriver(vulkanFile, eglFile, openCLFile, optixFile), firstGPU)
		})
	}
}

func TestDriverDirsWinOverTheLoadersCache(t *testing.T) {
	t.Parallel()
	r := rig.New(t, nvidiaIn("prefix"))
	sim.NVIDIA{}.InstallDriver(r.Host, "535.247.01")
	r.Host.Ldconfig()
	r.Davit("list").Want(t, 1, "535.247.01")
	setDriverDirs(r.Host, nvidiaKind, `"/srv/gpu"`)
	want := wholeDriver()
	want["read "+vulkanFile] = "nvidia_icd.json of " + nvidiaVersion
	r.Generate().Expect(rig.Image(t, sim.Glibc), want, firstGPU)
}

// Flatcar and NixOS install each version in a directory of its own, and switch a symlink.
func TestASpecFollowsTheSystemsSymlinkToANewDriver(t *testing.T) {
	t.Parallel()
	const next = "560.35.03"
	r := rig.New(t, nvidiaIn("flatcar")).Generate()
	sim.NVIDIA{Layout: "flatcar"}.InstallDriver(r.Host, next)
	sim.NVIDIA{}.LoadModule(r.Host, next)
	r.Expect(rig.Image(t, sim.Glibc), rig.Answers{"load libcuda.so.1": "libcuda.so." + next}, firstGPU)
}

// Each directory in the rules costs the hook a look at every start.
func TestOrdinaryHostsSearchNoOtherSystemsDirectories(t *testing.T) {
	t.Parallel()
	for _, layout := range []string{"ubuntu", "debian", "rhel", "arch"} {
		spec := rig.Davit(t, rig.Host(t, nvidiaIn(layout)), "generate", "--stdout").Want(t, 0).Stdout
		for _, dir := range strings.Fields(`"/opt /opengl-driver /current-system /kubernetes /tesla /glibc /usr/etc`) {
			equal(t, layout+" names "+dir, strings.Contains(spec, dir), false)
		}
	}
}

func TestDriverDirsOfOtherKinds(t *testing.T) {
	t.Parallel()
	host := rig.Host(t, rig.Scenario(t, "mixed"))
	want := rig.Inventory(t, host).Devices
	moved := map[string][]string{
		"intel.com/gpu":  {"/usr/lib64/libze_loader.so.1", "/usr/lib64/libze_loader.so.1.33.0"},
		"ascend.com/npu": {"/usr/local/dcmi/libdcmi.so", "/usr/local/Ascend/ascend-toolkit/latest/lib64/libruntime.so"},
	}
	host.Remove("/usr/local/Ascend/driver/lib64/driver/libdcmi.so")
	host.Mkdir("/srv/lib")
	config := ""
	for kind := range moved {
		config += "[kind.\"" + kind + "\"]\ndriver_dirs = [\"/srv\"]\n"
		for _, file := range moved[kind] {
			rig.Check(t, os.Rename(host.Path(file), host.Path("/srv/lib/"+filepath.Base(file))))
		}
	}
	host.Configure("dirs", config)
	got := rig.Inventory(t, host)
	equal(t, "warnings", len(got.Warnings), 0)
	for _, device := range want {
		if moved[device.Kind] != nil {
			equal(t, device.QualifiedName(), uuidOf(t, got.Devices, device), device.UUID)
		}
	}
}

func TestDriverDirsWithoutEffect(t *testing.T) {
	t.Parallel()
	host := rig.Host(t, rig.Scenario(t, "mixed"))
	host.Stub("/srv/other/lib/libother.so.1", "libother.so.1")
	for _, kind := range []string{nvidiaKind, "intel.com/gpu", "amd.com/gpu", "ascend.com/npu", xpu} {
		setDriverDirs(host, kind, `"/srv/other", "/srv/missing"`)
		rig.Davit(t, host, "list").Want(t, 0, "dirs.toml:2",
			`"/srv/other" in driver_dirs matches no directory with a file of `+kind, `"/srv/missing" in driver_dirs`)
	}
	setDriverDirs(host, nvidiaKind, `"srv"`)
	rig.Davit(t, host, "list").Want(t, 1, "dirs.toml:2", "not an absolute path")
}

func TestDoctorNamesMissingPartsOfTheDriver(t *testing.T) {
	t.Parallel()
	doctor := func(host *sim.Host) string { return rig.Davit(t, host, "doctor", "--spec-dir", t.TempDir()).Stdout }
	host := rig.Host(t, nvidiaIn("ubuntu"))
	equal(t, "a whole driver lacks something", strings.Contains(doctor(host), "driver has no "), false)

	host.Remove("/usr/bin/nvidia-smi")
	host.Remove("/usr/share/vulkan")
	host.Remove("/etc/OpenCL")
	host.Remove(sim.NVIDIA{}.LibraryDir() + "/libnvidia-opencl.so." + nvidiaVersion)
	report := doctor(host)
	for part, missed := range map[string]bool{
		"nvidia-smi": true, "nvidia_icd*.json": true, "10_nvidia.json": false, "nvidia.icd": false, "libcuda": false,
	} {
		equal(t, "doctor misses "+part, strings.Contains(report, "driver has no "+part), missed)
	}
}

// withoutUVM is Debian after a boot, which loads only nvidia-drm. It returns a modprobe that loads the rest.
func withoutUVM(t *testing.T, host *sim.Host) string {
	listed, err := os.ReadFile(host.Path("/proc/devices"))
	rig.Check(t, err)
	host.Write("/proc/devices", strings.Replace(string(listed), "508 nvidia-uvm\n", "", 1))
	host.Remove("/dev/nvidia-uvm")
	host.Remove("/dev/nvidia-uvm-tools")
	modprobe, err := sim.Compile("modprobe.c", "-static")
	rig.Check(t, err)
	return modprobe
}

func TestModulesAreLoadedByTheHostsOwnModprobe(t *testing.T) {
	t.Parallel()
	for _, file := range []string{"/usr/sbin/modprobe", "/run/current-system/sw/bin/modprobe"} {
		host := rig.Host(t, nvidiaIn("debian"))
		host.Copy(withoutUVM(t, host), file)
		host.Remove("/sys/module/nvidia_modeset")
		host.Remove("/dev/nvidia-modeset")
		rig.Davit(t, host, "list").Want(t, 0, "/dev/nvidia-uvm is missing")
		dir := t.TempDir()
		rig.Davit(t, host, "--host-root", "/", "generate", "--output-dir", dir).Want(t, 0)
		spec, err := os.ReadFile(dir + "/davit-nvidia.com-gpu.json")
		rig.Check(t, err)
		for _, node := range []string{"/dev/nvidia-uvm", "/dev/nvidia-modeset"} {
			equal(t, "the spec has "+node, strings.Contains(string(spec), `"path": "`+node+`"`), true)
		}
	}
}

func TestASpecWithoutUVMIsBroken(t *testing.T) {
	t.Parallel()
	host := rig.Host(t, nvidiaIn("debian"))
	withoutUVM(t, host)
	type finding struct{ Level, ID string }
	result := rig.Davit(t, host, "doctor", "--json", "--spec-dir", t.TempDir()).Want(t, 1, "modprobe nvidia-uvm")
	result.Status = 0
	report := rig.JSON[struct{ Findings []finding }](t, result)
	equal(t, "the finding", slices.Contains(report.Findings, finding{"broken", "nvidia-uvm"}), true)
}

func uuidOf(t *testing.T, all []devices.Device, like devices.Device) string {
	device, err := devices.Find(all, like.Kind, like.Name)
	rig.Check(t, err)
	return device.UUID
}
