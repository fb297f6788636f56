package drivers

import (
	"strings"
	"testing"
)

const (
	libcuda     = "libcuda.so.1"
	libcudaPath = libDir + "/" + libcuda
	// smiWithoutGPU is what the real nvidia-smi says once it has loaded NVML, and NVML has found no GPU.
	smiWithoutGPU = "couldn't communicate with the NVIDIA driver"
)

func TestPodmanRunsTheRealProgramAndLoadsTheRealLibrary(t *testing.T) {
	t.Parallel()
	for _, hostName := range []string{"nvidia-535", "nvidia-550"} {
		t.Run(hostName, func(t *testing.T) {
			t.Parallel()
			h := newNVIDIAHost(t, hostName).generate()
			for _, runtime := range []string{"--runtime=crun", "--runtime=runc"} {
				script := "nvidia-smi || true; nvidia-smi --help | head -n 3; /probe " + libcuda + " " + libcudaPath
				result := h.run(h.root("images/debian12-slim"), script, runtime, gpu0)
				result.Want(t, 0, smiWithoutGPU, "NVIDIA System Management Interface -- v"+h.nvidia.Version)
				h.wantFile(parseAnswers(t, result), libcudaPath, libcuda, libcudaPath)
			}
		})
	}
}

func TestAptInstallsTheVendorsPackagesInAContainer(t *testing.T) {
	t.Parallel()
	// Between them these own libraries, plug-ins, programs, loaders' files and firmware, directly and by alternatives.
	const packages = `libcuda1 libnvidia-ml1 nvidia-smi nvidia-cuda-mps nvidia-vdpau-driver libnvidia-allocator1 \
		libnvidia-egl-gbm1 nvidia-vulkan-common nvidia-egl-common nvidia-opencl-common`
	for _, c := range []struct{ name, host, release, more string }{
		{"the host's version", "nvidia-535", "debian12", "firmware-nvidia-gsp"},
		{"the host's version, Ubuntu's layout", "nvidia-550-ubuntu", "debian13", ""},
		{"an older version", "nvidia-550", "debian12", ""},
		{"a newer version", "nvidia-535-ubuntu", "debian13", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			h := newNVIDIAHost(t, c.host).generate()
			script := aptFrom("/debs") + "apt-get -qq install " + packages + " " + c.more + ` >/tmp/log ||
				{ grep -A 2 error /tmp/log; false; }
				test -z "$(dpkg --audit)"
				/probe libcuda.so.1 libnvidia-ml.so.1`
			root := h.root("images/" + c.release)
			got := h.ask(root, script, gpu0, "--volume="+repository(t, c.release)+":/debs:ro")
			h.wantFile(got, libcudaPath, libcuda)
			h.wantFile(got, libDir+"/libnvidia-ml.so.1", "libnvidia-ml.so.1")

			// The root now has a packaged driver of its own, which has to be whole. It is asked for by
			// its path, because the ldconfig that apt ran has pointed the SONAME at the host's driver.
			const packaged = libDir + "/nvidia/current/" + libcuda
			h.wantFile(h.ask(root, "/probe "+packaged), root+packaged, packaged)
			h.wantFile(h.ask(root, "/probe "+libcuda+" "+libcudaPath, gpu0), libcudaPath, libcuda, libcudaPath)
		})
	}
}

func TestHostsDriverWinsOverTheImagesOlderOne(t *testing.T) {
	t.Parallel()
	// The 535 hosts' roots serve as images that have a driver installed.
	ownDirs := map[string]string{"nvidia-535": libDir + "/nvidia/current", "nvidia-535-ubuntu": libDir}
	for image, ownDir := range ownDirs {
		t.Run(image, func(t *testing.T) {
			t.Parallel()
			h := newNVIDIAHost(t, "nvidia-550").generate()
			root := h.root("hosts/" + image)
			wantOwn := func(when string) {
				t.Run(when, func(t *testing.T) {
					h := h.in(t)
					result := h.run(root, "nvidia-smi --help | head -n 3; /probe "+libcuda+" "+libcudaPath)
					h.wantFile(parseAnswers(t, result), root+ownDir+"/"+libcuda, libcuda, libcudaPath)
					result.Want(t, 0, "-- v"+packagedVersion(t, image))
				})
			}
			wantOwn("without a device, before")
			const ask = "/probe libcuda.so.1 libcuda.so libnvidia-ml.so.1 " + libcudaPath
			for _, way := range []struct{ name, script string }{
				{"by name and path", ask},
				{"by LD_LIBRARY_PATH", "LD_LIBRARY_PATH=" + libDir + " " + ask},
				{"after ldconfig", "ldconfig; " + ask},
			} {
				t.Run(way.name, func(t *testing.T) {
					h := h.in(t)
					result := h.run(root, way.script+"; nvidia-smi --help | head -n 3", gpu0)
					got := parseAnswers(t, result)
					h.wantFile(got, libcudaPath, libcuda, "libcuda.so", libcudaPath)
					h.wantFile(got, libDir+"/libnvidia-ml.so.1", "libnvidia-ml.so.1")
					result.Want(t, 0, "-- v"+h.nvidia.Version)
				})
			}
			wantOwn("without a device, after")
		})
	}
}

// searches are the ways in which well-known images look for libcuda. Each prints the files that it would accept.
var searches = map[string]string{
	// Triton turns to the variable only if the cache has no such line at all.
	"Triton": `found=$(/sbin/ldconfig -p | awk '/libcuda\.so\.1/ { print $NF }')
		[ -n "$found" ] || found=$(echo "$LD_LIBRARY_PATH:" | sed 's|:|/libcuda.so.1 |g')
		for file in $found; do [ ! -e "$file" ] || echo "$file"; done`,
	"the CUDA images' entrypoint": `[ -e /dev/nvidiactl ] || exit 0
		ldconfig -p | awk '/libcuda\.so\.1/ { print $NF }'
		for dir in $(echo "$LD_LIBRARY_PATH" | tr : ' '); do
			[ ! -e "$dir/libcuda.so.1" ] || echo "$dir/libcuda.so.1"
		done`,
	"their older entrypoint": `find /usr -name libcuda.so.1`,
}

func TestPlainSpecServesTheSearchesOfCUDAImages(t *testing.T) {
	t.Parallel()
	const asInCUDAImages = "--env=LD_LIBRARY_PATH=/usr/local/nvidia/lib:/usr/local/nvidia/lib64"
	for _, hostName := range []string{"nvidia-535", "nvidia-550-ubuntu"} {
		t.Run(hostName, func(t *testing.T) {
			t.Parallel()
			h := newNVIDIAHost(t, hostName).generate("--plain")
			for name, search := range searches {
				root := h.root("images/debian12-slim")
				if found := h.run(root, search, asInCUDAImages).Want(t, 0).Stdout; found != "" {
					t.Errorf("%s finds %s without a device", name, found)
				}
				result := h.run(root, "found=$("+search+"); echo $found; /probe $found", asInCUDAImages, gpu0)
				firstLine, _, _ := strings.Cut(result.Stdout, "\n")
				found := strings.Fields(firstLine)
				h.wantFile(parseAnswers(t, result), libcudaPath, found...)
				if len(found) == 0 {
					t.Errorf("%s finds no libcuda", name)
				}
			}
		})
	}
}

func TestDoctorMissesNoPartOfARealDriver(t *testing.T) {
	t.Parallel()
	for _, hostName := range []string{"nvidia-535", "nvidia-550"} {
		t.Run(hostName, func(t *testing.T) {
			h := newNVIDIAHost(t, hostName).generate()
			report := h.discover("davit", "doctor", "--json").Stdout
			if !strings.Contains(report, `"id": "driver"`) || strings.Contains(report, "driver-part") {
				t.Error(report)
			}
		})
	}
}
