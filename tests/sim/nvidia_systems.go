package sim

import (
	"os"
	"path"
	"strings"

	"github.com/davit-project/davit/internal/driver/elfinfo"
)

// nvidiaSystems turn Ubuntu's layout into another system's, as that system's packaging has it.
// None makes a loader cache.
var nvidiaSystems = map[string]func(h *Host, version string){
	// cos-gpu-installer
	"gke": func(h *Host, _ string) { h.moveBelowPrefix("/home/kubernetes/bin/nvidia") },
	"cos": func(h *Host, _ string) { h.moveBelowPrefix("/var/lib/nvidia") },
	// A prefix of the administrator's own, as with nvidia-installer --utility-prefix.
	"prefix": func(h *Host, _ string) {
		h.moveAll(ubuntuLibraries, "/srv/gpu/lib", "/usr/bin", "/srv/gpu/bin", "/usr/share", "/srv/gpu/share",
			"/etc/OpenCL", "/srv/gpu/etc/OpenCL", "/lib/firmware", "/srv/gpu/lib/firmware")
	},
	"nixos": (*Host).moveIntoNixStore,
	// siderolabs/extensions: nvidia-pkgs
	"talos":       func(h *Host, _ string) { h.moveAsTalos("/usr/local/lib") },
	"talos-glibc": func(h *Host, _ string) { h.moveAsTalos("/usr/local/glibc/usr/lib") },
	// bottlerocket-kernel-kit: kmod-*-nvidia
	"bottlerocket": func(h *Host, _ string) {
		h.moveAll(ubuntuLibraries, "/libraries", "/libraries", "/usr/lib")
		h.moveIntoSysroot()
	},
	"bottlerocket-tesla": func(h *Host, _ string) {
		h.moveAll(ubuntuLibraries, "/usr/lib/nvidia/tesla", "/usr/bin", "/usr/libexec/nvidia/tesla/bin")
		h.moveIntoSysroot()
	},
	// flatcar/scripts: setup-nvidia, which copies every library of the installer, and no loader file.
	"flatcar": func(h *Host, version string) {
		h.Stub(ubuntuLibraries+"/libEGL.so."+version, "libEGL.so.1")
		h.moveAll(ubuntuLibraries, "/opt/nvidia/"+version+"/6.6.0-flatcar/usr/lib64", "/usr/bin", "/opt/bin")
		h.Symlink(version+"/6.6.0-flatcar", "/opt/nvidia/current")
		h.Remove("/usr/share")
		h.Remove("/etc/OpenCL")
	},
	// The PKGBUILD of nvidia-utils
	"arch": func(h *Host, _ string) {
		h.moveAll(ubuntuLibraries, "/libraries", "/libraries", "/usr/lib", "/lib/firmware", "/usr/lib/firmware",
			"/usr/lib/nvidia/xorg/nvidia_drv.so", "/usr/lib/xorg/modules/drivers/nvidia_drv.so")
		h.Symlink("usr/lib", "/lib")
		h.Symlink("usr/lib", "/lib64")
		h.Symlink("lib", "/usr/lib64")
	},
	// nvidia-video-G06.spec
	"opensuse": func(h *Host, _ string) {
		h.moveAll(ubuntuLibraries, "/usr/lib64",
			"/usr/lib64/nvidia/xorg/nvidia_drv.so", "/usr/lib64/xorg/modules/drivers/nvidia_drv.so")
		h.Remove("/usr/share/vulkan/icd.d")
		h.Write("/usr/share/vulkan/icd.d/nvidia_icd.x86_64.json", "/usr/lib64/libGLX_nvidia.so.0\n")
	},
}

var ubuntuLibraries = "/usr/lib/" + elfinfo.Native().Triplet()

// moveAll renames the first of each two paths to the second.
func (h *Host) moveAll(paths ...string) {
	for i := 0; i < len(paths); i += 2 {
		h.check(os.Rename(h.Path(paths[i]), h.vacate(paths[i+1])))
	}
}

// moveBelowPrefix keeps what the installer's container shares with the host.
func (h *Host) moveBelowPrefix(prefix string) {
	h.moveAll(ubuntuLibraries, prefix+"/lib64", "/usr/bin", prefix+"/bin", "/lib/firmware", prefix+"/firmware",
		"/usr/share/vulkan/icd.d", prefix+"/vulkan/icd.d",
		prefix+"/lib64/nvidia/xorg/nvidia_drv.so", prefix+"/lib64/xorg/modules/drivers/nvidia_drv.so")
	h.Remove("/usr/share")
	h.Remove("/etc/OpenCL")
}

func (h *Host) moveAsTalos(libraries string) {
	h.moveAll(ubuntuLibraries, libraries, "/usr/bin", "/usr/local/bin", "/lib/firmware", "/usr/lib/firmware",
		"/usr/share/nvidia", "/usr/local/share/nvidia", "/usr/share/vulkan/icd.d", "/etc/vulkan/icd.d")
	h.Symlink("usr/lib", "/lib")
	h.Remove("/etc/OpenCL")
}

func (h *Host) moveIntoSysroot() {
	const usr = "/x86_64-bottlerocket-linux-gnu/sys-root/usr"
	h.moveAll("/lib/firmware", "/usr/lib/firmware", "/usr", usr)
	h.Symlink(usr[1:], "/usr")
	h.Symlink("usr/lib", "/lib")
}

// moveIntoNixStore follows nixpkgs' nvidia-x11, whose loader files name each library by its path in the store.
func (h *Host) moveIntoNixStore(version string) {
	out := "/nix/store/0a1b-nvidia-x11-" + version
	bin := "/nix/store/2c3d-nvidia-x11-" + version + "-bin"
	h.moveAll(ubuntuLibraries, out+"/lib", "/usr/share", out+"/share", "/etc/OpenCL", out+"/etc/OpenCL",
		out+"/share/nvidia/nvoptix.bin", out+"/lib/nvoptix.bin", "/usr/bin", bin+"/origBin",
		out+"/lib/nvidia/xorg/nvidia_drv.so", bin+"/lib/xorg/modules/drivers/nvidia_drv.so",
		"/lib/firmware", "/nix/store/4e5f-firmware/lib/firmware")
	h.Write(out+"/share/vulkan/icd.d/nvidia_icd.json", out+"/lib/libGLX_nvidia.so.0\n")
	h.Program(bin+"/bin/nvidia-smi", "patched for the C library in the store")

	// The system's profiles are trees of symlinks.
	graphics := "/nix/store/6g7h-graphics-drivers-" + strings.ReplaceAll(version, ".", "")
	entries, err := os.ReadDir(h.Path(out + "/lib"))
	h.check(err)
	for _, entry := range entries {
		h.Symlink(path.Join(out, "lib", entry.Name()), path.Join(graphics, "lib", entry.Name()))
	}
	h.Symlink(out+"/share", graphics+"/share")
	h.Symlink(out+"/etc", graphics+"/etc")
	h.Symlink(graphics, "/run/opengl-driver")
	const system, builders = "/nix/store/8i9j-nixos-system", 30000
	h.Symlink(bin+"/bin/nvidia-smi", system+"/sw/bin/nvidia-smi")
	h.Symlink("/nix/store/4e5f-firmware/lib/firmware", system+"/firmware")
	h.Symlink(system, "/run/current-system")
	h.check(os.Chown(h.Path("/nix/store"), 0, builders))
	h.check(os.Chmod(h.Path("/nix/store"), 0o775|os.ModeSticky))
}
