package sim

import (
	"fmt"
	"path"
	"strings"

	"github.com/davit-project/davit/internal/driver/elfinfo"
)

// Jetson is a board whose GPU is part of the processor. Its driver is listed in CSV files.
// The lists are short ones, with each sort of line that NVIDIA's have.
type Jetson struct {
	Board Board `toml:"board"`
	// Card adds a discrete GPU, as GPU 1.
	Card bool `toml:"card"`
}

// Board is a generation of Jetson.
type Board string

// The boards.
const (
	// JetPack5 has one list, and no NVML.
	JetPack5 Board = "jetpack5"
	// Orin has an NVML that knows no minor, PCI address or memory.
	Orin Board = "orin"
	// Thor is on the PCI bus, and has the kernel driver of the cards.
	Thor Board = "thor"
)

// What tests need to know of every board.
const (
	JetsonLists       = "/etc/nvidia-container-runtime/host-files-for-container.d"
	JetsonCardAddress = "0000:03:00.0"
	OrinUUID          = "0a1b2c3d-4e5f-5a6b-8c7d-9e0f1a2b3c4d"
)

const nvgpuMajor = 506

// DriverVersion is the one in the names of the board's libraries.
func (j Jetson) DriverVersion() string {
	return map[Board]string{JetPack5: "35.5.0", Orin: "540.3.0", Thor: "580.00"}[j.Board]
}

// LibraryDir is where the board has the driver.
func (j Jetson) LibraryDir() string {
	dir := "/usr/lib/" + elfinfo.Native().Triplet()
	if j.Board == JetPack5 {
		return dir + "/tegra"
	}
	return dir + "/nvidia"
}

func (j Jetson) build(h *Host) {
	release, known := map[Board]string{JetPack5: "35", Orin: "36", Thor: "38"}[j.Board]
	if !known {
		h.check(fmt.Errorf("unknown Jetson board %q", j.Board))
		return
	}
	h.Write("/etc/nv_tegra_release", "# R"+release+" (release), REVISION: 5.0, GCID: 1, BOARD: generic\n")
	h.Write("/sys/devices/soc0/family", "Tegra\n")
	h.Write("/sys/firmware/devicetree/base/model", "NVIDIA Jetson Developer Kit\x00")
	h.Mkdir("/sys/module/host1x")
	h.Node("/dev/nvmap", 10, 55)
	h.DRM("/sys/devices/platform/host1x", "platform-host1x")
	j.InstallDriver(h, j.DriverVersion())
	if j.Board == Thor || j.Card {
		j.loadCardDriver(h)
	}
	if j.Board == Thor {
		j.addGPU(h, 0, "0000:01:00.0", "NVIDIA Thor", "110")
	} else {
		j.LoadNVGPU(h)
	}
	h.Set("nvidia", "cuda", "12060")
	h.Set("nvidia", "count", "1")
	if j.Card {
		j.addGPU(h, 1, JetsonCardAddress, "NVIDIA RTX PRO 6000", "120")
		h.Set("nvidia", "gpu1.memory_mib", "97887")
		h.Set("nvidia", "count", "2")
		h.Node("/dev/nvidia2", nvidiaMajor, 2) // the board's display
	}
}

// LoadNVGPU brings up the GPU of a board before Thor.
func (Jetson) LoadNVGPU(h *Host) {
	h.Mkdir("/sys/module/nvgpu")
	for minor, name := range []string{"nvgpu/igpu0/ctrl", "nvgpu/igpu0/power", "nvhost-gpu"} {
		h.Node("/dev/"+name, nvgpuMajor, minor)
	}
	for key, value := range map[string]string{
		"nvgpu": "1", "gpu0.name": "Orin (nvgpu)", "gpu0.uuid": OrinUUID, "gpu0.compute_capability": "87",
	} {
		h.Set("nvidia", key, value)
	}
}

func (j Jetson) loadCardDriver(h *Host) {
	NVIDIA{}.LoadModule(h, j.DriverVersion())
	h.Node("/dev/nvidiactl", nvidiaMajor, 255)
	h.Node("/dev/nvidia-uvm", nvidiaUVMMajor, 0)
}

func (Jetson) addGPU(h *Host, index int, address, name, computeCapability string) {
	dir := h.PCI(PCIFunction{Address: address, Vendor: 0x10de, Device: 0x2b00, Class: 0x030200, Driver: "nvidia"})
	h.DRM(dir, "pci-"+address)
	h.Node(fmt.Sprint("/dev/nvidia", index), nvidiaMajor, index)
	uuid := NVIDIA{}.UUID(index)
	h.Write("/proc/driver/nvidia/gpus/"+address+"/information",
		fmt.Sprintf("Model: \t\t %s\nGPU UUID: \t %s\nDevice Minor: \t %d\n", name, uuid, index))
	for key, value := range map[string]string{
		"name": name, "uuid": uuid, "bus_id": "0000" + address, "minor": fmt.Sprint(index),
		"compute_capability": computeCapability,
	} {
		h.Set("nvidia", fmt.Sprintf("gpu%d.%s", index, key), value)
	}
}

const jetsonNodes = `dev, /dev/dri/card*
dev, /dev/dri/renderD*
dir, /dev/dri/by-path
dev, /dev/fb0
dev, /dev/nvhost-gpu
dev, /dev/nvgpu/igpu0/ctrl
dev, /dev/nvgpu/igpu0/power
dev, /dev/nvgpu/igpu0/tsg
dev, /dev/nvidia0
dev, /dev/nvidia1
dev, /dev/nvidiactl
dev, /dev/nvmap
`

// InstallDriver puts one version's files on the host, and the lists that name them.
func (j Jetson) InstallDriver(h *Host, version string) {
	dir := j.LibraryDir()
	usual := path.Dir(dir)
	var list strings.Builder
	// listed adds a line to the list, and returns its path.
	listed := func(sort, name string) string {
		fmt.Fprintf(&list, "%s, %s\n", sort, name)
		return name
	}
	h.Stub(listed("lib", dir+"/libcuda.so.1.1"), "libcuda.so.1")
	h.Symlink("libcuda.so.1", dir+"/libcuda.so")
	h.RelativeLink(dir+"/libcuda.so", listed("sym", usual+"/libcuda.so"))
	h.Stub(listed("lib", dir+"/libnvrm_gpu.so"), "libnvrm_gpu.so")
	h.Stub(listed("lib", dir+"/libnvidia-ptxjitcompiler.so."+version), "libnvidia-ptxjitcompiler.so.1")
	h.Stub(listed("lib", dir+"/libnvidia-allocator.so.1"), "libnvidia-allocator.so.1")
	h.RelativeLink(dir+"/libnvidia-allocator.so.1", listed("sym", usual+"/gbm/tegra_gbm.so"))
	h.Stub(listed("lib", usual+"/gstreamer-1.0/libgstnvvidconv.so"), "libgstnvvidconv.so")
	h.Stub(listed("lib", dir+"/weston/drm-backend.so"), "drm-backend.so")
	// NVIDIA's libv4l2 takes the place of the distribution's by a link with a high version.
	h.Stub(dir+"/libnvv4l2.so", "libv4l2.so.0")
	h.RelativeLink(dir+"/libnvv4l2.so", usual+"/libv4l2.so.0.0.999999")
	h.Symlink("libv4l2.so.0.0.999999", listed("lib", usual+"/libv4l2.so.0"))
	h.Write(dir+"/nvidia_icd.json", "nvidia_icd.json of "+version+"\n")
	h.Symlink(dir+"/nvidia_icd.json", listed("sym", "/etc/vulkan/icd.d/nvidia_icd.json"))
	h.Write(listed("lib", dir+"/ld.so.conf"), dir+"\n")
	h.Write("/usr/lib/firmware/tegra19x/nvdec.fw", "nvdec.fw\n")
	h.Write("/usr/lib/firmware/tegra23x/nvdec.bin", "nvdec.bin\n")
	h.Symlink("usr/lib", "/lib")
	listed("dir", "/lib/firmware/tegra19x")
	listed("lib", "//lib/firmware/tegra23x/*.bin")
	listed("lib", dir+"/libnot-on-this-board.so")
	h.Stub(dir+"/libunlisted.so", "libunlisted.so")
	if j.Board == JetPack5 {
		h.Write(JetsonLists+"/l4t.csv", jetsonNodes+list.String())
		return
	}
	h.Library(listed("lib", dir+"/libnvidia-ml.so.1"), "libnvidia-ml.so.1", "nvml.c", fmt.Sprintf("-DVERSION=%q", version))
	h.Program(listed("lib", "/usr/sbin/nvidia-smi"), "nvidia-smi "+version)
	h.Symlink("nvidia", listed("sym", usual+"/tegra"))
	h.Write(JetsonLists+"/devices.csv", jetsonNodes)
	h.Write(JetsonLists+"/drivers.csv", list.String())
}
