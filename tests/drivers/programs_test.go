package drivers

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"testing"
)

var nvidiaHosts = []string{"nvidia-535", "nvidia-535-ubuntu", "nvidia-550", "nvidia-550-ubuntu"}

// setting is one kind of container.
type setting struct {
	image    string
	readOnly bool
}

func (s setting) String() string {
	if s.readOnly {
		return s.image + "-read-only"
	}
	return s.image
}

func (s setting) flags(more ...string) []string {
	return append(more, fmt.Sprint("--read-only=", s.readOnly))
}

// settingsFor gives each host both images, and one of them read-only as well.
func settingsFor(hostName string) []setting {
	readOnly := "debian12"
	if strings.HasPrefix(hostName, "nvidia-550") {
		readOnly = "debian13"
	}
	return []setting{{image: "debian12"}, {image: "debian13"}, {image: readOnly, readOnly: true}}
}

func TestProgramsFindTheDriver(t *testing.T) {
	t.Parallel()
	for _, hostName := range nvidiaHosts {
		t.Run(hostName, func(t *testing.T) {
			t.Parallel()
			h := newNVIDIAHost(t, hostName).generate()
			names := h.libraryNames()
			for _, s := range settingsFor(hostName) {
				t.Run(s.String()+"/names", func(t *testing.T) { h.in(t).wantNamesInLibraryDirectory(s, names) })
				t.Run(s.String()+"/loaders", func(t *testing.T) { h.in(t).wantLoadersToReachDriver(s) })
				t.Run(s.String()+"/linker", func(t *testing.T) { h.in(t).wantLinkerToLink(s) })
			}
		})
	}
}

// vendorLibraries has the library that each loader should reach, below libDir on the host.
var vendorLibraries = map[string]string{
	"vulkan": "libGLX_nvidia.so.0",
	"egl":    "libEGL_nvidia.so.0",
	"glx":    "libGLX_nvidia.so.0",
	"opencl": "libnvidia-opencl.so.1",
	"vdpau":  "vdpau/libvdpau_nvidia.so.1",
	"gbm":    "libnvidia-allocator.so.1",
}

// startLoaders asks each loader. The variables give the vendor's name, which a real X server or DRM node would.
const startLoaders = `
mkfifo /tmp/display
Xvfb -displayfd 3 -noreset -nolisten tcp -extension GLX -screen 0 8x8x24 3>/tmp/display >/dev/null &
export DISPLAY=:$(cat /tmp/display)
/probe vulkan egl opencl
__GLX_VENDOR_LIBRARY_NAME=nvidia VDPAU_DRIVER=nvidia GBM_BACKEND=nvidia-drm /probe glx vdpau gbm`

func (h *host) wantLoadersToReachDriver(s setting) {
	h.t.Helper()
	got := h.ask(h.root("images/"+s.image), startLoaders, s.flags(gpu0)...)
	for loader, library := range vendorLibraries {
		if !got.has(loader, h.id(libDir+"/"+library)) {
			h.t.Errorf("the %s loader does not reach the host's %s; it loads %v", loader, library, got[loader])
		}
	}
}

const link = `cd /tmp
for library in -lcuda -lnvidia-ml -l:libcuda.so.1; do
	case $library in *cuda*) symbol=cuInit ;; *) symbol=nvmlInit_v2 ;; esac
	ld -shared --trace-symbol=$symbol -o out.so $library 2>&1 || true
done`

func (h *host) wantLinkerToLink(s setting) {
	h.t.Helper()
	h.run(h.root("images/"+s.image), link, s.flags(gpu0)...).Want(h.t, 0,
		"libcuda.so: definition of cuInit", "libnvidia-ml.so: definition of nvmlInit_v2",
		"libcuda.so.1: definition of cuInit")
}

// This is the control of TestProgramsFindTheDriver.
func TestProgramsFindNoDriverWithoutADevice(t *testing.T) {
	t.Parallel()
	h := newNVIDIAHost(t, "nvidia-550").generate()
	for _, image := range []string{"images/debian12", "images/debian13"} {
		got := h.ask(h.root(image), startLoaders)
		for loader := range vendorLibraries {
			isNVIDIAs := func(a answer) bool { return strings.Contains(a.path, "nvidia") }
			if !got.loaded(loader) || slices.ContainsFunc(got[loader], isNVIDIAs) {
				t.Errorf("%s: want the %s loader to start without NVIDIA's library, got %v", image, loader, got[loader])
			}
		}
		h.run(h.root(image), link).Want(t, 0,
			"cannot find -lcuda", "cannot find -lnvidia-ml", "cannot find -l:libcuda.so.1")
	}
}

// libraryNames maps each SONAME and each unversioned name of the host's driver to its path on the host.
func (h *host) libraryNames() map[string]string {
	h.t.Helper()
	const script = `for file in "$0"/lib*nvidia* "$0"/libcuda* "$0"/libnv* "$0"/nvidia/current/lib*; do
		[ -f "$file" ] || continue
		case $file in *.so) echo "${file##*/} $file" ;; esac
		readelf --dynamic "$file" | sed -n "s|.*(SONAME).*\[\(.*\)\]|\1 $file|p"
	done`
	names := map[string]string{}
	for line := range strings.Lines(h.must("sh", "-c", script, libDir)) {
		name, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		names[name] = file
	}
	// It is a plug-in, whose place is its loader's directory.
	delete(names, "libvdpau_nvidia.so.1")
	if len(names) < 30 {
		h.t.Fatalf("the host's driver has only %d names: %v", len(names), names)
	}
	return names
}

// wantNamesInLibraryDirectory checks each name of the host's driver by its full path in a container.
func (h *host) wantNamesInLibraryDirectory(s setting, names map[string]string) {
	h.t.Helper()
	sorted := slices.Sorted(maps.Keys(names))
	const identify = ` | xargs -n 1 sh -c 'stat --dereference --format=%d:%i "$0" 2>/dev/null || echo missing'`
	var onHost, inContainer []string
	for _, name := range sorted {
		onHost = append(onHost, names[name])
		inContainer = append(inContainer, path.Join(libDir, name))
	}
	want := strings.Fields(h.must("sh", "-c", "echo "+strings.Join(onHost, " ")+identify))
	result := h.run(h.root("images/"+s.image), "echo "+strings.Join(inContainer, " ")+identify, s.flags(gpu0)...)
	got := strings.Fields(result.Want(h.t, 0).Stdout)
	var faults []string
	for i, name := range sorted {
		if got[i] != want[i] {
			faults = append(faults, name+" ("+got[i]+")")
		}
	}
	if len(faults) > 0 {
		h.t.Errorf("%d of %d names in %s are not the host's file: %s", len(faults), len(sorted), libDir, faults)
	}
}
