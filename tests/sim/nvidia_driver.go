package sim

import (
	"cmp"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/internal/driver/elfinfo"
)

// nvidiaLibraries gives the number in each library's SONAME. Without one, the SONAME has the driver's version.
var nvidiaLibraries = map[string]string{
	"libcuda": "1", "libcudadebugger": "1", "libnvcuvid": "1", "libnvoptix": "1", "libnvidia-allocator": "1",
	"libnvidia-cfg":    "1",
	"libnvidia-encode": "1", "libnvidia-fbc": "1", "libnvidia-ngx": "1", "libnvidia-nvvm": "4", "libnvidia-opencl": "1",
	"libnvidia-opticalflow": "1", "libnvidia-ptxjitcompiler": "1", "libnvidia-sandboxutils": "1",
	"libEGL_nvidia": "0", "libGLX_nvidia": "0",
	"libGLESv1_CM_nvidia": "1", "libGLESv2_nvidia": "2", "vdpau/libvdpau_nvidia": "1", "libnvidia-eglcore": "",
	"libnvidia-glcore": "",
	"libnvidia-glsi":   "", "libnvidia-glvkspirv": "", "libnvidia-gpucomp": "", "libnvidia-rtcore": "",
	"libnvidia-tls":             "",
	"libnvidia-pkcs11-openssl3": "",
}

// driverRoot is where the layout has the driver's files.
func (n NVIDIA) driverRoot() string {
	if n.Layout == "container" {
		return "/run/nvidia/driver"
	}
	return ""
}

// LibraryDir is where the layout has libcuda and NVML.
func (n NVIDIA) LibraryDir() string {
	multiarch := "/usr/lib/" + elfinfo.Native().Triplet()
	return n.driverRoot() + cmp.Or(map[string]string{
		"debian": multiarch + "/nvidia/current", "rhel": "/usr/lib64", "cluster": "/usr/local/nvidia/lib64",
		"wsl": "/usr/lib/wsl/lib",
	}[n.Layout], multiarch)
}

// InstallDriver puts one version's files on the host. It leaves other versions and the running module alone.
func (n NVIDIA) InstallDriver(h *Host, version string) {
	dir, root := n.LibraryDir(), n.driverRoot()
	if n.Layout == "wsl" {
		h.Library(dir+"/libnvidia-ml.so.1", "libnvidia-ml.so.1", "nvml.c", fmt.Sprintf("-DVERSION=%q", version))
		h.Stub(dir+"/libcuda.so.1.1", "libcuda.so.1")
		h.Stub(dir+"/libdxcore.so", "libdxcore.so")
		h.Program(dir+"/nvidia-smi", "nvidia-smi "+version)
		h.Stub("/usr/lib/wsl/drivers/nv_dispi.inf_amd64_7e5fd280/libcuda.so.1.1", "libcuda.so.1")
		return
	}
	branch, _, _ := strings.Cut(version, ".")
	flags := []string{fmt.Sprintf("-DVERSION=%q", version), "-DDRIVER_" + branch}
	if n.Limits {
		flags = append(flags, "-DWITH_LIMITS")
	}
	h.Library(dir+"/libnvidia-ml.so."+version, "libnvidia-ml.so.1", "nvml.c", flags...)
	for name, number := range nvidiaLibraries {
		home := dir
		if n.Layout == "debian" && number == "" {
			home = path.Dir(path.Dir(dir))
		}
		h.Stub(home+"/"+name+".so."+version, path.Base(name)+".so."+cmp.Or(number, version))
	}
	h.Stub(dir+"/libnvidia-egl-gbm.so.1.1.2", "libnvidia-egl-gbm.so.1")
	h.Stub(dir+"/libnvidia-egl-wayland.so.1.1.13", "libnvidia-egl-wayland.so.1")
	h.Stub(dir+"/nvidia/xorg/libglxserver_nvidia.so."+version, "libglxserver_nvidia.so")
	h.Stub(dir+"/nvidia/xorg/nvidia_drv.so", "nvidia_drv.so")
	n.installPrograms(h, version)
	for _, name := range strings.Fields(`/usr/share/vulkan/icd.d/nvidia_icd.json
		/usr/share/vulkan/implicit_layer.d/nvidia_layers.json
		/usr/share/glvnd/egl_vendor.d/10_nvidia.json /usr/share/egl/egl_external_platform.d/15_nvidia_gbm.json
		/usr/share/egl/egl_external_platform.d/10_nvidia_wayland.json /usr/share/nvidia/nvoptix.bin
		/etc/OpenCL/vendors/nvidia.icd /usr/share/X11/xorg.conf.d/10-nvidia.conf
		/lib/firmware/nvidia/` + version + `/gsp_ga10x.bin /lib/firmware/nvidia/` + version + "/gsp_tu10x.bin") {
		h.Write(root+name, path.Base(name)+" of "+version+"\n")
	}
	h.check(unix.Mknod(h.vacate(root+"/run/nvidia-persistenced/socket"), unix.S_IFSOCK|0o777, 0))
	if root != "" {
		h.Configure("nvidia", fmt.Sprintf("[kind.\"nvidia.com/gpu\"]\ndriver_root = %q\n", root))
	}
	if rearrange := nvidiaSystems[n.Layout]; rearrange != nil {
		rearrange(h, version)
	}
}

func (n NVIDIA) installPrograms(h *Host, version string) {
	dir := n.driverRoot() + "/usr/bin/"
	if n.Layout == "cluster" {
		dir = "/usr/local/nvidia/bin/"
	}
	for _, name := range strings.Fields("nvidia-smi nvidia-debugdump nvidia-persistenced " +
		"nvidia-cuda-mps-control nvidia-cuda-mps-server") {
		if n.Layout == "debian" {
			h.Program("/usr/lib/nvidia/current/"+name, name+" "+version)
			h.Symlink("/usr/lib/nvidia/current/"+name, "/etc/alternatives/nvidia--"+name)
			h.Symlink("/etc/alternatives/nvidia--"+name, dir+name)
		} else {
			h.Program(dir+name, name+" "+version)
		}
	}
}

// RemoveDriver deletes the files that are named for one version.
func (NVIDIA) RemoveDriver(h *Host, version string) {
	var doomed []string
	h.check(filepath.WalkDir(h.Root, func(file string, _ fs.DirEntry, err error) error {
		if file == h.Path(StateDir) {
			return fs.SkipDir
		}
		if strings.HasSuffix(file, version) {
			doomed = append(doomed, strings.TrimPrefix(file, h.Root))
		}
		return err
	}))
	for _, name := range doomed {
		h.Remove(name)
	}
}

// InstallCheckpoints replaces the stub of libcuda with one that has the checkpoint calls.
func (n NVIDIA) InstallCheckpoints(h *Host) {
	h.Library(n.LibraryDir()+"/libcuda.so."+n.DriverVersion(), "libcuda.so.1", "cuda_checkpoint.c")
}

// InstallResets replaces the script that stands for nvidia-smi with a program that resets the simulated GPUs.
func (n NVIDIA) InstallResets(h *Host) {
	smi, err := Compile("nvidia_smi.c", "-static", fmt.Sprintf("-DVERSION=%q", n.DriverVersion()))
	h.check(err)
	h.Copy(smi, n.driverRoot()+"/usr/bin/nvidia-smi")
}
