package nvidia

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/internal/dl"
	"github.com/davit-project/davit/devices/internal/host"
	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/internal/driver/elfinfo"
	"github.com/davit-project/davit/internal/sys/glob"
)

// libraryDirs are where Debian, managed clusters and WSL keep what others put in the usual folders.
func libraryDirs() []string {
	return []string{"/usr/lib/" + elfinfo.Native().Triplet() + "/nvidia/current", "/usr/local/nvidia/lib64", "/lib64", wslLibraries}
}

// fileTable is everything that the driver brings into a container.
func fileTable(libDirs []string, version string) rules.Rules {
	words := strings.Fields
	var vdpauDirs, xorgDirs []string
	for _, dir := range libDirs {
		vdpauDirs, xorgDirs = append(vdpauDirs, dir+"/vdpau"), append(xorgDirs, dir+"/nvidia/xorg")
	}
	xorgDirs = append(xorgDirs, words("/usr/lib/xorg/modules/drivers /usr/lib/xorg/modules/extensions /usr/lib64/xorg/modules/drivers /usr/lib64/xorg/modules/extensions")...)
	configDirs := words("/etc /usr/local/share /usr/share /usr/local/nvidia")
	ownVersions := words("libnvidia-egl-*.so.* libnvidia-nvvm70.so.* libnvidia-api.so.*")
	return rules.Rules{
		Libraries: []rules.Search{
			{Dirs: libDirs, Names: append([]string{"*.so." + version}, ownVersions...)},
			{Dirs: vdpauDirs, Names: []string{"*.so." + version}},
		},
		Libraries32: []rules.Search{{Dirs: words("/usr/lib/i386-linux-gnu /usr/lib/i386-linux-gnu/nvidia/current /usr/lib32 /usr/lib"), Names: []string{"*.so." + version}}},
		Links: []rules.Link{
			{Path: "libcuda.so", Target: "libcuda.so.1"},
			{Path: "libGLX_indirect.so.0", Target: "libGLX_nvidia.so.0"},
			{Path: "libnvidia-opticalflow.so", Target: "libnvidia-opticalflow.so.1"},
			{Path: "libnvidia-vulkan-producer.so", Target: "libnvidia-vulkan-producer.so." + version},
			{Path: rules.LibDirVar + "/libcuda.so", Target: "libcuda.so.1"}, // for linking with -lcuda
			{Path: rules.LibDirVar + "/gbm/nvidia-drm_gbm.so", Target: "libnvidia-allocator.so.1"},
		},
		Programs: []rules.Search{{
			Dirs:  words("/usr/bin /usr/local/bin /usr/sbin /usr/local/nvidia/bin"),
			Names: words("nvidia-smi nvidia-debugdump nvidia-persistenced nvidia-cuda-mps-control nvidia-cuda-mps-server nvidia-imex nvidia-imex-ctl nvidia-xconfig"),
		}},
		Files: []rules.Search{
			{Dirs: words("/lib/firmware/updates/{kernel} /lib/firmware/updates /lib/firmware/{kernel} /lib/firmware"), Names: []string{"nvidia/" + version}, Into: "/lib/firmware"},
			{Dirs: configDirs, Into: "/etc", Names: words("vulkan/icd.d/nvidia_*.json vulkan/implicit_layer.d/nvidia_layers.json OpenCL/vendors/nvidia.icd")},
			{Dirs: configDirs, Into: "/usr/share", Names: words("glvnd/egl_vendor.d/10_nvidia.json egl/egl_external_platform.d/*_nvidia_*.json nvidia/nvoptix.bin X11/xorg.conf.d/*nvidia*.conf")},
			{Dirs: xorgDirs, Names: words("nvidia_drv.so libglxserver_nvidia.so")},
			{Dirs: words("/run /var/run"), Into: "/run", Names: words("nvidia-persistenced/socket nvidia-fabricmanager/socket"), Writable: true},
			{Dirs: words("/tmp"), Names: words("nvidia-mps"), Writable: true},
		},
		NodeLinks: []string{host.DRMLinks},
		// Without this profile, EGL and Vulkan try every GPU of the host.
		NodeMasks: []rules.NodeMask{{
			Prefix: gpuNodePrefix,
			Path:   "/etc/nvidia/nvidia-application-profiles-rc.d/10-container.conf",
			Text:   `{"rules":[{"pattern":[],"profile":"davit"}],"profiles":[{"name":"davit","settings":["EGLVisibleDGPUDevices",0x{mask}]}]}`,
		}},
		// Without this, the libraries make nodes for the other GPUs.
		Rewrites: []rules.Rewrite{{Path: "/proc/driver/nvidia/params", From: "ModifyDeviceFiles: 1", To: "ModifyDeviceFiles: 0"}},
		Groups:   groups(),
	}
}

// groups are the values of NVIDIA_DRIVER_CAPABILITIES. What is in none always goes in.
func groups() map[string][]string {
	words := strings.Fields
	drawing := words("/dev/dri/* nvidia-modeset libGL* libEGL* libnvidia-egl* libnvidia-gl* 10_nvidia.json *_nvidia_*.json nvidia_*.json")
	return map[string][]string{
		"utility":  words("nvidia-smi nvidia-debugdump nvidia-persistenced libnvidia-ml.* libnvidia-cfg.*"),
		"compute":  words("libcuda* libnvidia-opencl.* nvidia.icd nvidia-cuda-mps-* nvidia-mps"),
		"video":    words("libcuda.* libvdpau_nvidia.* libnvidia-encode.* libnvidia-opticalflow.* libnvcuvid.*"),
		"graphics": append(words("libnvoptix.* nvoptix.bin libnvidia-rtcore.* libnvidia-fbc.*"), drawing...),
		"display":  append(words("nvidia-xconfig nvidia_drv.so libglxserver_nvidia.so *nvidia*.conf"), drawing...),
		"ngx":      words("libnvidia-ngx.*"),
	}
}

func (b *backend) driverRules(all []devices.Device) rules.Rules {
	// A sandbox may hide /sys/module. The rules then name today's version, and need renewing.
	version := rules.VersionVar
	if !b.host.System.Exists(versionFile) {
		version = glob.Escape(devices.SafeName(b.nvml.version()))
	}
	dirs := b.driverDirs()
	r := fileTable(dirs, version)
	if version == rules.VersionVar {
		r.Version = &rules.Version{File: versionFile, Witness: "libnvidia-ml.so." + version}
	}
	if slices.Contains(dirs, "/usr/lib64") {
		// Red Hat's Vulkan file names this library by its full path.
		r.Links = append(r.Links, rules.Link{Path: "/usr/lib64/libGLX_nvidia.so.0", Target: "libGLX_nvidia.so.0"})
	}
	if !slices.ContainsFunc(all, refusesForwardCompatibility) {
		r.Newer = &rules.Newer{Dir: "/usr/local/cuda/compat", Library: "libcuda.so." + rules.VersionVar, Note: ".note.cuda.fwd_compatibility", NoteKey: "Driver"}
	}
	return r
}

// driverDirs are the folders that hold the driver today, and the distribution's own library folder,
// between which a driver moves when it comes from another source.
func (b *backend) driverDirs() []string {
	var dirs []string
	for _, name := range []string{libraryName, "libcuda.so.1"} {
		if found, ok := dl.Find(b.host.Driver, name, libraryDirs()...); ok {
			dirs = append(dirs, glob.Escape(path.Dir(b.host.Driver.Resolve(found))))
		}
	}
	if debian := "/usr/lib/" + elfinfo.Native().Triplet(); b.host.Driver.Exists(debian) {
		dirs = append(dirs, debian, debian+"/nvidia/current")
	}
	slices.Sort(dirs)
	return slices.Compact(dirs)
}

// refusesForwardCompatibility is true of consumer cards, where a newer libcuda fails with error 804.
func refusesForwardCompatibility(gpu devices.Device) bool {
	return slices.Contains([]string{brands[brandGeForce], brands[brandTitan], brands[brandGeForceRTX], brands[brandTitanRTX]}, gpu.Properties[propertyBrand])
}

// facts are what NVIDIA_REQUIRE_* tests, beside the driver's version. GPUs that are alike share an entry.
func facts(all []devices.Device) []rules.Facts {
	var sets []rules.Facts
	for _, gpu := range all {
		if gpu.Partition != nil || gpu.Lost() {
			continue
		}
		values := map[string]string{"cuda": gpu.Properties[propertyCUDA], "arch": gpu.Properties[propertyArch], "brand": gpu.Properties[propertyBrand]}
		maps.DeleteFunc(values, func(_, value string) bool { return value == "" })
		at := slices.IndexFunc(sets, func(set rules.Facts) bool { return maps.Equal(set.Values, values) })
		if at < 0 {
			at, sets = len(sets), append(sets, rules.Facts{Values: values})
		}
		sets[at].Nodes = append(sets[at].Nodes, gpu.Nodes[0])
	}
	if len(sets) == 1 {
		sets[0].Nodes = nil
	}
	return sets
}
