package nvidia

import (
	"maps"
	"slices"
	"strings"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/internal/host"
	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/text"
)

const gbmBackEnd = "/gbm/nvidia-drm_gbm.so"

var words = strings.Fields

// plainLinks serve Triton and the CUDA images' entrypoint, which search LD_LIBRARY_PATH if the cache lacks libcuda.
var plainLinks = []rules.Link{
	{Path: managedDir + "/lib64/" + cudaName, Target: cudaName},
	{Path: managedDir + "/lib64/libcuda.so", Target: cudaName},
}

// fileTable is everything that the driver brings into a container.
func fileTable(p places, version string) rules.Rules {
	versioned := []string{"*.so." + version}
	ownVersions := words("libnvidia-egl-*.so.* libnvidia-nvvm70.so.* libnvidia-api.so.*")
	return rules.Rules{
		Libraries: []rules.Search{
			{Dirs: p.libraries, Names: slices.Concat(versioned, ownVersions)},
			{Dirs: text.JoinEach(p.libraries, "vdpau"), Names: versioned},
		},
		Libraries32: []rules.Search{{
			Dirs: slices.Concat(p.libraries32,
				words("/usr/lib/i386-linux-gnu /usr/lib/i386-linux-gnu/nvidia/current /usr/lib32 /usr/lib")),
			Names: versioned,
		}},
		StaleDirs:  []string{"/usr/local/cuda*/compat", rules.LibDirVar + "/nvidia/current"},
		PlainLinks: plainLinks,
		Links: []rules.Link{
			{Path: "libcuda.so", Target: "libcuda.so.1"},
			{Path: "libnvidia-ml.so", Target: libraryName},
			{Path: "libGLX_indirect.so.0", Target: "libGLX_nvidia.so.0"},
			{Path: "libnvidia-opticalflow.so", Target: "libnvidia-opticalflow.so.1"},
			{Path: "libnvidia-vulkan-producer.so", Target: "libnvidia-vulkan-producer.so." + version},
			{Path: rules.LibDirVar + gbmBackEnd, Target: "libnvidia-allocator.so.1"},
			{Path: rules.LibDirVar + "/vdpau/libvdpau_nvidia.so.1", Target: "libvdpau_nvidia.so.1"},
			// libvdpau asks the loader for this name where its own directory lacks the back end.
			{Path: "libvdpau_nvidia.so", Target: "libvdpau_nvidia.so.1"},
		},
		// Proton looks for DLSS in nvidia/wine, beside this library's real file.
		Beside: []rules.Link{{Path: "nvidia", Target: "libGLX_nvidia.so.0"}},
		Programs: []rules.Search{{
			Dirs: slices.Concat(p.programs, words("/usr/bin /usr/local/bin /usr/sbin "+managedDir+"/bin")),
			Names: words(`nvidia-smi nvidia-debugdump nvidia-persistenced nvidia-cuda-mps-control nvidia-cuda-mps-server
				nvidia-imex nvidia-imex-ctl nvidia-xconfig`),
		}},
		Files:     append(otherFiles(p, version), p.filesBelowPrefixes(version)...),
		NodeLinks: []string{host.DRMLinks},
		// Without this profile, EGL and Vulkan try every GPU of the host.
		NodeMasks: []rules.NodeMask{{
			Prefix: gpuNodePrefix,
			Path:   "/etc/nvidia/nvidia-application-profiles-rc.d/10-container.conf",
			Text: `{"rules":[{"pattern":[],"profile":"davit"}],` +
				`"profiles":[{"name":"davit","settings":["EGLVisibleDGPUDevices",0x{mask}]}]}`,
		}},
		// Without this, the libraries make nodes for the other GPUs.
		Rewrites: []rules.Rewrite{
			{Path: "/proc/driver/nvidia/params", From: "ModifyDeviceFiles: 1", To: "ModifyDeviceFiles: 0"},
		},
	}
}

// otherFiles are the firmware, loader manifests, X modules and sockets. Each search states a file type, because an
// engine creates a directory on the host when a user's -v names a missing file, and that must not be taken for it.
func otherFiles(p places, version string) []rules.Search {
	firmwareRoots := words("/lib/firmware/updates/{kernel} /lib/firmware/updates /lib/firmware/{kernel} /lib/firmware")
	firmwareDirs := text.JoinEach(append(text.JoinEach(p.prefixes, "firmware", "lib/firmware"), firmwareRoots...), "nvidia/"+version)
	xorgDirs := append(text.JoinEach(p.libraries, "nvidia/xorg"), words(`/usr/lib/xorg/modules/drivers
		/usr/lib/xorg/modules/extensions /usr/lib64/xorg/modules/drivers /usr/lib64/xorg/modules/extensions`)...)
	configDirs := append(text.JoinEach(p.prefixes, "", "etc", "share"), words("/etc /usr/local/share /usr/share "+managedDir)...)
	return []rules.Search{
		{Type: rules.RegularFile, Dirs: firmwareDirs, Into: "/lib/firmware/nvidia/" + version, Names: words("*")},
		{Type: rules.RegularFile, Dirs: configDirs, Into: "/etc", Loader: true, Names: words(`vulkan/icd.d/nvidia_*.json
			vulkan/implicit_layer.d/nvidia_layers.json OpenCL/vendors/nvidia.icd`)},
		{Type: rules.RegularFile, Dirs: configDirs, Into: "/usr/share", Names: words(`glvnd/egl_vendor.d/10_nvidia.json
			egl/egl_external_platform.d/*_nvidia_*.json nvidia/nvoptix.bin X11/xorg.conf.d/*nvidia*.conf`)},
		{Type: rules.RegularFile, Dirs: xorgDirs, Names: words(`nvidia_drv.so
			libglxserver_nvidia.so libglxserver_nvidia.so.` + version)},
		{Type: rules.RegularFile, Dirs: p.libraries, Names: words("nvidia/wine/*.dll")},
		{Type: rules.Socket, Dirs: words("/run /var/run"), Into: "/run", Writable: true,
			Names: words("nvidia-persistenced/socket nvidia-fabricmanager/socket")},
		{Type: rules.Folder, Dirs: words("/tmp"), Names: words("nvidia-mps"), Writable: true},
	}
}

// companions come in packages of their own, so a half-finished upgrade leaves them at another version than NVML.
var companions = words("libcuda libnvidia-ptxjitcompiler libnvidia-opencl libnvcuvid libnvidia-encode " +
	"libGLX_nvidia libEGL_nvidia")

func (b *backend) driverRules(all []devices.Device) rules.Rules {
	// A sandbox may hide /sys/module. The rules then name today's version, and need renewing.
	version := rules.VersionVar
	if !b.host.System.Exists(versionFile) {
		version = text.EscapeGlob(devices.SafeName(b.nvml.version()))
	}
	p := b.places()
	dirs := p.libraries
	r := fileTable(p, version)
	if version == rules.VersionVar {
		r.Version = &rules.Version{File: versionFile, Witness: "libnvidia-ml.so." + version}
		r.Companions = lists.Map(companions, func(name string) string { return name + ".so." + version })
	}
	// A host may lack CUDA on purpose. If it has libcuda now, require it: it goes missing only during an upgrade.
	if b.hasFile(dirs, "libcuda.so.*") {
		cuda := rules.Search{Dirs: dirs, Names: []string{"libcuda.so." + version}, Required: true}
		r.Libraries = append(r.Libraries, cuda)
	}
	// Flatcar keeps the installer's libEGL from before GLVND, which would replace the image's under the same SONAME.
	if oldEGL := "libEGL.so.[0-9][0-9][0-9].*"; b.hasFile(dirs, oldEGL) {
		r.Exclude = []string{oldEGL}
	}
	if b.host.Driver.Exists(debianDriverDir) {
		// NVIDIA's toolkit has the GBM back end below the driver's own directory.
		r.Links = append(r.Links, rules.Link{Path: debianDriverDir + gbmBackEnd, Target: "libnvidia-allocator.so.1"})
	}
	if slices.Contains(dirs, "/usr/lib64") {
		// Red Hat's Vulkan file names this library by its full path.
		r.Links = append(r.Links, rules.Link{Path: "/usr/lib64/libGLX_nvidia.so.0", Target: "libGLX_nvidia.so.0"})
	}
	if !slices.ContainsFunc(all, refusesForwardCompatibility) {
		r.Newer = forwardCompatibility("Driver")
	}
	return r
}

// forwardCompatibility is the rule for an image's own libcuda, which is judged by one key of its note.
func forwardCompatibility(noteKey string) *rules.Newer {
	return &rules.Newer{
		Dir: "/usr/local/cuda/compat", Library: "libcuda.so." + rules.VersionVar,
		Note: ".note.cuda.fwd_compatibility", NoteKey: noteKey,
	}
}

// hasFile reports whether one of dirs has a file that matches a glob. A dangling symlink counts.
func (b *backend) hasFile(dirs []string, name string) bool {
	return slices.ContainsFunc(text.JoinEach(dirs, name), func(pattern string) bool {
		return len(text.ExpandGlob(pattern, b.host.Driver.List)) > 0
	})
}

// refusesForwardCompatibility is true of consumer cards, where a newer libcuda fails with error 804.
func refusesForwardCompatibility(gpu devices.Device) bool {
	consumer := []string{brands[brandGeForce], brands[brandTitan], brands[brandGeForceRTX], brands[brandTitanRTX]}
	return slices.Contains(consumer, gpu.Properties[propertyBrand])
}

// facts are what NVIDIA_REQUIRE_* tests, beside the driver's version. GPUs that are alike share an entry.
func facts(all []devices.Device) []rules.Facts {
	var sets []rules.Facts
	for _, gpu := range all {
		if gpu.Partition != nil || gpu.Lost() {
			continue
		}
		values := map[string]string{
			"cuda":  gpu.Properties[propertyCUDA],
			"arch":  gpu.Properties[propertyArch],
			"brand": gpu.Properties[propertyBrand],
		}
		maps.DeleteFunc(values, func(_, value string) bool { return value == "" })
		at := slices.IndexFunc(sets, func(set rules.Facts) bool { return maps.Equal(set.Values, values) })
		if at < 0 {
			at = len(sets)
			sets = append(sets, rules.Facts{Values: values})
		}
		sets[at].Nodes = append(sets[at].Nodes, gpu.Nodes[0])
	}
	if len(sets) == 1 {
		sets[0].Nodes = nil
	}
	return sets
}
