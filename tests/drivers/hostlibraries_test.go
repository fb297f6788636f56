package drivers

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/davit-project/davit/tests/sim"
)

// hostLibraryKinds lists, for each kind, the libraries that host_libraries has to bring at the least.
var hostLibraryKinds = map[string][]string{
	"intel.com/gpu": {
		"libze_loader.so.1", "libze_tracing_layer.so.1", "libze_validation_layer.so.1", "libze_intel_gpu.so.1",
		"libigdgmm.so.12", "libigc.so.1", "libiga64.so.1", "libigdfcl.so.1", "libopencl-clang.so.14",
	},
	"amd.com/gpu": {
		"libhsa-runtime64.so.1", "libhsakmt.so.1", "libamdhip64.so.5", "libamd_comgr.so.2", "librocm_smi64.so.1",
	},
}

func TestHostLibrariesOfIntelAndAMD(t *testing.T) {
	t.Parallel()
	h := newHost(t, "intel-amd", sim.Scenario{
		Intel: &sim.Intel{Loader: "none", Devices: []sim.IntelDevice{{}}},
		AMD:   &sim.AMD{Modes: []string{"SPX"}},
	})
	config := "version = 1\n"
	for kind := range hostLibraryKinds {
		config += "[kind.\"" + kind + "\"]\nhost_libraries = true\n"
	}
	h.WriteFile("/etc/davit/config.toml", config)
	h.generate()

	for kind, libraries := range hostLibraryKinds {
		device := "--device=" + kind + "=0"
		for _, image := range []string{"debian12-slim", "debian13-slim", "debian13"} {
			t.Run(kind+"/"+image+"/all load", func(t *testing.T) { h.in(t).wantAllToLoad(image, libraries, device) })
		}
		t.Run(kind+"/debian13/Mesa", func(t *testing.T) { h.in(t).wantImagesMesa(libraries, device) })
	}
	for _, image := range []string{"debian12-slim", "debian13-slim"} {
		t.Run("rocminfo/"+image, func(t *testing.T) {
			// It looks for the kernel's module before it asks the runtime.
			h.in(t).run(h.in(t).root("images/"+image), "LD_BIND_NOW=1 rocminfo || true", "--device=amd.com/gpu=0").
				Want(t, 0, "ROCk module")
		})
	}
}

// wantAllToLoad loads the named libraries, and every other that the device adds to the loader's cache.
func (h *host) wantAllToLoad(image string, libraries []string, device string) {
	h.t.Helper()
	const cachedNames = `ldconfig -p | awk '/=>/ { print $1 }' | sort -u`
	root := h.root("images/" + image)
	h.run(root, cachedNames+" >/own-names").Want(h.t, 0)
	// Debian 12's HIP runtime asks for an executable stack, which Debian 13's dlopen grants only when told to.
	const allowExecutableStack = "--env=GLIBC_TUNABLES=glibc.rtld.execstack=2"
	script := "/probe " + strings.Join(libraries, " ") + " $(" + cachedNames + " | comm -13 /own-names -)"
	got := h.ask(root, script, device, allowExecutableStack)
	for _, name := range libraries {
		// Debian has AMD's SMI library in /usr/lib.
		onHost := h.must("find", libDir, "/usr/lib", "-maxdepth", "1", "-name", name, "-printf", "%p", "-quit")
		h.wantFile(got, onHost, name)
	}
	for _, name := range slices.Sorted(maps.Keys(got)) {
		if !got.loaded(name) && !slices.Contains(libraries, name) {
			h.t.Errorf("%s does not load: %v", name, got[name])
		}
	}
}

// wantImagesMesa checks that Debian 13 keeps its newer libraries, also in a process that loaded the host's first.
func (h *host) wantImagesMesa(hostLibraries []string, device string) {
	h.t.Helper()
	root := h.root("images/debian13")
	gallium := strings.TrimSpace(h.must("sh", "-c", `basename "$0"/libgallium-*.so`, root+libDir))
	own := []string{"libdrm.so.2", "libdrm_amdgpu.so.1", "libstdc++.so.6", gallium, libDir + "/dri/radeonsi_dri.so"}
	questions := map[string][]string{}
	script := "/probe"
	for _, name := range own {
		questions[name] = []string{name, hostLibraries[0] + "," + name}
		script += " " + strings.Join(questions[name], " ")
	}
	got := h.ask(root, script, device)
	for _, name := range own {
		h.wantFile(got, root+libDir+"/"+strings.TrimPrefix(name, libDir+"/"), questions[name]...)
	}
}
