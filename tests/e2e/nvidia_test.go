package e2e

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/davit-project/davit/internal/sys/hostfs"
	"github.com/davit-project/davit/tests/rig"
	"github.com/davit-project/davit/tests/sim"
)

func TestNVIDIALayouts(t *testing.T) {
	for _, layout := range []string{"ubuntu", "debian", "rhel", "cluster", "container"} {
		t.Run(layout, func(t *testing.T) {
			t.Parallel()
			r := rig.New(t, sim.Scenario{NVIDIA: &sim.NVIDIA{GPUs: 2, Layout: layout}}).Generate()
			want := rig.Answers{
				"run nvidia-smi":                            "nvidia-smi " + nvidiaVersion,
				"load libcuda.so.1":                         "libcuda.so." + nvidiaVersion,
				"load libvdpau_nvidia.so.1":                 "libvdpau_nvidia.so." + nvidiaVersion,
				"load libnvidia-glcore.so." + nvidiaVersion: "libnvidia-glcore.so." + nvidiaVersion,
				"load libnvidia-egl-gbm.so.1":               "libnvidia-egl-gbm.so.1.1.2",
				"read /etc/vulkan/icd.d/nvidia_icd.json":    "nvidia_icd.json of " + nvidiaVersion,
				"run ls -L /run/nvidia-persistenced/socket": "/run/nvidia-persistenced/socket",
			}
			if layout == "rhel" {
				want["load /usr/lib64/libGLX_nvidia.so.0"] = "libGLX_nvidia.so." + nvidiaVersion
			}
			r.Expect(rig.Image(t, sim.Glibc), want, gpu0)
		})
	}
}

func TestWSL(t *testing.T) {
	t.Parallel()
	wsl := sim.NVIDIA{GPUs: 2, Layout: "wsl"}
	r := rig.New(t, sim.Scenario{NVIDIA: &wsl}).Generate()
	r.Expect(rig.Image(t, sim.Glibc), rig.Answers{
		"nodes /dev": "/dev/dxg", "load libcuda.so.1": "libcuda.so.1.1", "load libdxcore.so": "libdxcore.so",
		"run nvidia-smi": "nvidia-smi " + nvidiaVersion, "env CUDA_VISIBLE_DEVICES": wsl.UUID(1),
		"load /usr/lib/wsl/drivers/nv_dispi.inf_amd64_7e5fd280/libcuda.so.1.1": "libcuda.so.1.1",
	}, gpu1)
}

// WSL chooses GPUs by a variable, which an engine cannot merge.
func TestUnmergedListIsRefused(t *testing.T) {
	underEachRuntime(t, func(t *testing.T, runtime string) {
		wsl := sim.NVIDIA{GPUs: 2, Layout: "wsl"}
		r := rig.New(t, sim.Scenario{NVIDIA: &wsl}).Generate()
		root := rig.Image(t, sim.Distroless)
		r.Refused(root, []string{"CUDA_VISIBLE_DEVICES", "precreate"}, runtime, gpu0, gpu1)
		r.Expect(root, rig.Answers{"env CUDA_VISIBLE_DEVICES": wsl.UUID(0) + "," + wsl.UUID(1)}, runtime, "--device=nvidia.com/gpu=all")

		// Here a hook inside the container could not read its config.
		image := r.Rootless().Import(rig.Image(t, sim.Distroless))
		r.ExpectOf(rig.Answers{"env CUDA_VISIBLE_DEVICES": wsl.UUID(1)}, runtime, "--userns=nomap", gpu1, image)
		_, err := r.Run(runtime, "--userns=nomap", gpu0, gpu1, image, "/probe")
		rig.WantError(t, err, "precreate")
	})
}

func TestForwardCompatibility(t *testing.T) {
	t.Parallel()
	server := rig.New(t, twoKinds()).Generate()
	consumer := rig.New(t, sim.Scenario{NVIDIA: &sim.NVIDIA{GPUs: 1, Consumer: true}}).Generate()
	for _, c := range []struct {
		rig           *rig.Rig
		version, fits string
		wins          bool
	}{
		{server, "570.86.10", "", true},
		{server, "570.86.10", "535,550", true},
		{server, "570.86.10", "470,535", false},
		{server, "550.170.02", "", false},
		{server, "550.170.02", "550", true},
		{server, "550.90.07", "550", false},
		{server, "535.104.05", "", false},
		{consumer, "570.86.10", "550", false},
	} {
		t.Log(c.version, c.fits)
		root, name := rig.Image(t, sim.Glibc), "libcuda.so."+c.version
		flags := []string{fmt.Sprintf("-DSIM_IDENTITY=%q", name)}
		if c.fits != "" {
			flags = append(flags, fmt.Sprintf("-DFITS=%q", c.fits))
		}
		root.Library("/usr/local/cuda-12.8/compat/"+name, "libcuda.so.1", "compat.c", flags...)
		root.Symlink("/usr/local/cuda-12.8", "/usr/local/cuda")
		if !c.wins {
			name = "libcuda.so." + nvidiaVersion
		}
		c.rig.Expect(root, rig.Answers{"load libcuda.so.1": name, "run /sbin/ldconfig && /probe load libcuda.so.1": "load libcuda.so.1: " + name}, gpu0)
	}
}

func Test32BitLibrariesGoOnlyToImagesThatRunThem(t *testing.T) {
	if runtime.GOARCH != "amd64" {
		return // only x86 has a 32-bit driver
	}
	t.Parallel()
	r := rig.New(t, sim.Scenario{NVIDIA: &sim.NVIDIA{GPUs: 1, Layout: "rhel"}})
	r.Host.Stub("/usr/lib/libcuda.so."+nvidiaVersion, "libcuda.so.1", "-m32")
	r.Host.Ldconfig()
	root := rig.Image(t, sim.Glibc)
	const question = `run echo $(/sbin/ldconfig -p | grep -o 'libcuda.so.1 (.*)')`
	r.Generate().Expect(root, rig.Answers{question: "libcuda.so.1 (libc6,x86-64)"}, gpu0)
	root.Write("/lib/ld-linux.so.2", "")
	r.Expect(root, rig.Answers{question: "libcuda.so.1 (libc6,x86-64) libcuda.so.1 (libc6)", "load libcuda.so.1": "libcuda.so." + nvidiaVersion}, gpu0)
}

// A simulated driver has no file in the real /proc, so the rule is pointed at one that is there.
func TestProcFileIsRewritten(t *testing.T) {
	underEachRuntime(t, func(t *testing.T, runtime string) {
		r := rig.New(t, twoKinds()).Generate()
		const spec = "/run/cdi/davit-nvidia.com-gpu.json"
		r.WriteFile(spec, strings.NewReplacer("/proc/driver/nvidia/params", "/proc/devices", "ModifyDeviceFiles: 1", "Character devices:").Replace(r.ReadFile(spec)))
		r.Expect(rig.Image(t, sim.Distroless), rig.Answers{"read /proc/devices": "ModifyDeviceFiles: 0"}, runtime, gpu0)
		if !strings.HasPrefix(r.ReadFile("/proc/devices"), "Character devices:") {
			t.Error("the host's file is covered too")
		}
	})
}

func TestGenerateMakesMissingNodesAndLinks(t *testing.T) {
	t.Parallel()
	host := rig.Host(t, rig.Scenario(t, "nvidia-mig"))
	want := map[string]string{"/dev/nvidiactl": "195:255", "/dev/nvidia-modeset": "195:254", "/dev/nvidia-uvm": "508:0", "/dev/nvidia-uvm-tools": "508:1",
		"/dev/nvidia3": "195:3", "/dev/nvidia-caps/nvidia-cap624": "511:624"}
	for name := range want {
		host.Remove(name)
	}
	host.Node("/dev/nvidia-uvm", 240, 0) // from before the module was reloaded
	host.Write("/proc/driver/nvidia/params", "DeviceFileUID: 0\nDeviceFileGID: 44\nDeviceFileMode: 432\n")
	before, specs := rig.Snapshot(t, host.Path("/dev")), t.TempDir()
	rig.Davit(t, host, "list").Want(t, 0, "/dev/nvidia3 is missing")
	rig.Davit(t, host, "generate", "--check", "--output-dir", specs).Want(t, 1)
	rig.CompareTrees(t, before, rig.Snapshot(t, host.Path("/dev")))

	rig.Davit(t, host, "generate", "--output-dir", specs).Want(t, 0)
	for name, numbers := range want {
		for _, path := range []string{name, "/dev/char/" + numbers} {
			if node, _ := hostfs.FS(host.Root).Node(path); node.Numbers() != numbers {
				t.Errorf("%s is %s, want %s", path, node.Numbers(), numbers)
			}
		}
	}
	info, err := os.Stat(host.Path("/dev/nvidia3"))
	if node, _ := hostfs.FS(host.Root).Node("/dev/nvidia3"); err != nil || info.Mode().Perm() != 0o660 || node.GID != 44 {
		t.Errorf("the node does not follow the module's parameters: %v, group %d, %v", info, node.GID, err)
	}
}

func TestListDescribesAGPU(t *testing.T) {
	t.Parallel()
	host := rig.Host(t, rig.Scenario(t, "nvidia-mig"))
	var names []string
	all := inventoryOf(t, host).Devices
	for _, device := range all {
		names = append(names, device.Name)
	}
	if got := strings.Join(names, " "); got != "0 1 1:0 1:2 2 3 4 5 6 7 8 9 10 11" {
		t.Fatalf("names: %s", got)
	}
	gpu := all[8]
	got := fmt.Sprint(gpu.Model, "|", gpu.MemoryBytes>>20, gpu.ComputeUnits, *gpu.NUMANode, gpu.PCI.Generation, gpu.PCI.Width, gpu.Nodes, gpu.PCI.Address, "|", gpu.FirmwareVersion)
	if want := "NVIDIA H100 80GB HBM3|81559 132 1 5 16 [/dev/nvidia9 /dev/dri/card7 /dev/dri/renderD134]0000:26:00.0|96.00.74.00.01"; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if !all[6].Lost() || all[2].Partition.Template != "3g.40gb" {
		t.Errorf("lost: %+v\nMIG: %+v", all[6], all[2])
	}
	host.Remove("/sim/nvidia/gpu0.memory_mib")
	if first, _, _ := strings.Cut(rig.Davit(t, host, "list", "--json").Stdout, `"name": "1"`); strings.Contains(first, "memoryBytes") {
		t.Error("memory that the driver does not report is in the JSON")
	}
}

func TestNVIDIAHostsWithoutAWorkingDriver(t *testing.T) {
	t.Parallel()
	host := rig.Host(t, sim.Scenario{NVIDIA: &sim.NVIDIA{GPUs: 1}})
	host.Remove("/sys/module/nvidia")
	rig.Davit(t, host, "list").Want(t, 1, "modprobe nvidia")
	host.Remove("/sys/bus/pci")
	host.Remove("/dev/dri")
	rig.Davit(t, host, "list").Want(t, 0, "no accelerators")
	sim.NVIDIA{}.LoadModule(host, nvidiaVersion)
	host.Remove("/usr/lib")
	rig.Davit(t, host, "list").Want(t, 1, "libnvidia-ml.so.1 is not installed", "driver_root")
}
