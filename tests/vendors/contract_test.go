// Package vendors holds every back end to one contract, and each to its vendor's ways.
package vendors

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	library "tags.cncf.io/container-device-interface/pkg/cdi"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/tests/rig"
	"github.com/davit-project/davit/tests/sim"
)

const allowed = "allowed, no driver"

func namesOf(all []devices.Device) string {
	var names []string
	for _, d := range all {
		names = append(names, d.Name)
	}
	return strings.Join(names, " ")
}

func find(t *testing.T, host *sim.Host, kind, name string) devices.Device {
	t.Helper()
	device, err := devices.Find(rig.Inventory(t, host).Devices, kind, name)
	rig.Check(t, err)
	return device
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

const (
	nvidiaShared = " /dev/nvidiactl /dev/nvidia-uvm /dev/nvidia-uvm-tools /dev/nvidia-modeset"
	ascendShared = " /dev/davinci_manager /dev/devmm_svm /dev/hisi_hdc /dev/dvpp_cmdlist"
)

var contracts = []struct {
	scenario, kind, names string
	// nodes are all that a container gets for a name.
	nodes map[string]string
	// lose takes the device named lost away.
	lost string
	lose func(*sim.Host)
}{{
	"nvidia-mig", "nvidia.com/gpu", "0 1 1:0 1:2 2 3 4 5 6 7 8 9 10 11",
	map[string]string{
		"10":  "/dev/nvidia1 /dev/dri/card11 /dev/dri/renderD138" + nvidiaShared,
		"1:2": "/dev/nvidia4 /dev/nvidia-caps/nvidia-cap624 /dev/nvidia-caps/nvidia-cap625" + nvidiaShared,
	},
	"2", func(h *sim.Host) { h.Set("nvidia", "gpu2.lost", "1") },
}, {
	"intel", "intel.com/gpu", "0 0:0 0:1 2 2:vf0 2:vf1 3 3:0 3:1 4 5 6 7 8 9 10 11",
	map[string]string{"10": "/dev/dri/card12 /dev/dri/renderD139", "2:vf1": "/dev/dri/card4 /dev/dri/renderD131", "3:1": "/dev/dri/card5 /dev/dri/renderD132"},
	"4", func(h *sim.Host) { h.Remove("/sys/devices/pci0000:00/0000:25:00.0/drm") },
}, {
	"intel", "intel.com/npu", "0 1",
	map[string]string{"1": "/dev/accel/accel2"},
	"0", func(h *sim.Host) { h.Remove("/dev/accel/accel1") },
}, {
	"ascend", "ascend.com/npu", "0 2 2:132 2:134 3 4 5 6 7 8 10 11 12",
	map[string]string{"10": "/dev/davinci10" + ascendShared, "v134": "/dev/davinci134" + ascendShared},
	"3", func(h *sim.Host) { h.Set("ascend", "lost.3", "1") },
}, {
	"amd", "amd.com/gpu", "0 1 1:0 1:1 1:2 1:3 1:4 1:5 1:6 1:7 2 3 3:0 3:1 4 5 6 7 8 9 10",
	map[string]string{
		"10":  "/dev/dri/card81 /dev/dri/renderD208 /dev/kfd",
		"1:5": "/dev/dri/card14 /dev/dri/renderD141 /dev/kfd",
		"3":   "/dev/dri/card25 /dev/dri/renderD152 /dev/dri/card26 /dev/dri/renderD153 /dev/kfd",
	},
	"2", func(h *sim.Host) {
		h.Remove("/sys/class/kfd/kfd/topology/nodes/58")
		h.Remove("/sys/devices/pci0000:00/0000:42:00.0/drm")
	},
}, {
	"provider", "example.com/xpu", "0 1 2 3 4 5 6 8 9 10 11",
	map[string]string{"10": "/dev/xpu10", "XPU-0003": "/dev/xpu17"},
	"1", func(h *sim.Host) { h.Remove("/dev/xpu19") },
}, {
	"declared", "vendor.com/gpu", "0 1 2 3 4 5 6 8 9 10 11",
	map[string]string{"10": "/dev/vendor10 /dev/vendorctl"},
	"1", func(h *sim.Host) { h.Remove("/dev/vendor1") },
}, {
	"families", "intel.com/gaudi", "2 6",
	map[string]string{"6": "/dev/accel/accel6 /dev/accel/accel_controlD6 /dev/infiniband/uverbs1"},
	"2", removes("/dev/accel/accel2"),
}, {
	"families", "amd.com/npu", "0 1",
	map[string]string{"1": "/dev/accel/accel5"},
	"0", removes("/dev/accel/accel0"),
}, {
	"families", "aws.amazon.com/neuron", "0 1",
	map[string]string{"00a0b1c2d3e4f501": "/dev/neuron1"},
	"0", removes("/sys/devices/virtual/neuron_device/neuron0"),
}, {
	"families", "google.com/tpu", "0 1",
	map[string]string{"1": "/dev/vfio/47 /dev/vfio/vfio"},
	"0", removes("/sys/devices/virtual/vfio/35"),
}, {
	"families", "tenstorrent.com/npu", "0 1",
	map[string]string{"1": "/dev/tenstorrent/1"},
	"0", removes("/sys/devices/pci0000:00/0001:07:00.0"),
}, {
	"families", "qualcomm.com/qaic", "0 1",
	map[string]string{"0001:0e:00.0": "/dev/accel/accel7"},
	"0", removes("/sys/devices/pci0000:00/0001:02:00.0/accel"),
}, {
	"families", "hailo.ai/npu", "0 1",
	map[string]string{"1": "/dev/hailo1"},
	"0", removes("/sys/devices/pci0000:00/0001:08:00.0"),
}, {
	"families", "coral.ai/tpu", "0 1",
	map[string]string{"apex_1": "/dev/apex_1"},
	"0", removes("/sys/devices/pci0000:00/0001:09:00.0"),
}, {
	"families", "rockchip.com/npu", "0 1",
	map[string]string{"1": "/dev/dri/renderD140 /dev/dri/card13"},
	"0", removes("/dev/dri/renderD138"),
}, {
	"families", "davit.dev/accel", "0 1",
	map[string]string{"all": "/dev/accel/accel4 /dev/accel/accel8"},
	"0", removes("/dev/accel/accel4"),
}, {
	"families", "davit.dev/render", "0 1",
	map[string]string{"all": "/dev/dri/renderD137 /dev/dri/renderD139"},
	"0", removes("/dev/dri/renderD137"),
}, {
	"families", "davit.dev/rdma", "mlx5_0 mlx5_1 mlx5_10",
	map[string]string{
		"mlx5_1":     "/dev/infiniband/uverbs3 /dev/infiniband/rdma_cm",
		"mlx5_1-mad": "/dev/infiniband/umad3 /dev/infiniband/issm3 /dev/infiniband/rdma_cm",
	},
	"mlx5_0", removes("/dev/infiniband/uverbs2"),
}}

func removes(name string) func(*sim.Host) { return func(h *sim.Host) { h.Remove(name) } }

func TestContract(t *testing.T) {
	t.Parallel()
	for _, c := range contracts {
		t.Run(c.kind, func(t *testing.T) {
			t.Parallel()
			r := rig.New(t, rig.Scenario(t, c.scenario)).Generate()
			before := rig.Inventory(t, r.Host).OfKind(c.kind)
			equal(t, "names", namesOf(before), c.names)
			r.Davit("generate", "--check").Want(t, 0)

			// The library that engines use must take the spec, and know every name of every working device.
			dir := t.TempDir()
			rig.Davit(t, r.Host, "generate", "--output-dir", dir).Want(t, 0)
			cache, err := library.NewCache(library.WithSpecDirs(dir), library.WithAutoRefresh(false))
			rig.Check(t, err)
			equal(t, "faulty specs", len(cache.GetErrors()), 0)
			for _, device := range before {
				for _, name := range append(device.Names(), "all") {
					if !device.Lost() && cache.GetDevice(c.kind+"="+name) == nil {
						t.Errorf("the spec lacks the name %s of %s", name, device.Name)
					}
				}
			}

			for name, nodes := range c.nodes {
				own := strings.Fields(nodes)[0]
				r.Expect(rig.Image(t, sim.Distroless), rig.Answers{"nodes /dev": nodes, "open " + own: allowed}, "--device="+c.kind+"="+name)
			}

			c.lose(r.Host)
			identify := func(all []devices.Device) (identities []string) {
				for _, d := range all {
					if !d.Lost() {
						identities = append(identities, fmt.Sprint(d.Name, " ", d.UUID, d.Nodes))
					}
				}
				return identities
			}
			want := slices.DeleteFunc(identify(before), func(identity string) bool { return strings.HasPrefix(identity, c.lost+" ") })
			if got := identify(rig.Inventory(t, r.Host).OfKind(c.kind)); !slices.Equal(got, want) {
				t.Errorf("without %s the devices are\n%q, want\n%q", c.lost, got, want)
			}
		})
	}
}

func TestOneContainerHoldsEveryVendor(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Scenario(t, "mixed")).Generate()
	r.Expect(rig.Image(t, sim.Glibc), rig.Answers{
		"nodes /dev": "/dev/nvidia1 /dev/dri/card1 /dev/dri/renderD128 /dev/dri/card4 /dev/dri/renderD131 /dev/dri/card5 /dev/dri/renderD132 " +
			"/dev/kfd /dev/accel/accel1 /dev/davinci5 /dev/xpu19 /dev/vendor0 /dev/vendorctl" + nvidiaShared + ascendShared,
		"load libcuda.so.1": "libcuda.so.550.163.01", "load libascend_hal.so": "libascend_hal.so", "load libxpu.so.1": "libxpu.so.1",
		"link /dev/dri/by-path/pci-0000:21:00.0-render": "../renderD131", "link /dev/dri/by-path/pci-0000:1a:00.0-render": "../renderD128",
	}, "--device=nvidia.com/gpu=0", "--device=intel.com/gpu=1", "--device=intel.com/npu=0", "--device=amd.com/gpu=0",
		"--device=ascend.com/npu=5", "--device=example.com/xpu=1", "--device=vendor.com/gpu=0")
}

func TestAFaultyLibraryCostsOnlyItsKind(t *testing.T) {
	t.Parallel()
	const lacksSymbol = "-DSIM_LACKS_SYMBOL"
	for _, v := range []struct {
		driver, kind, library, symbol string
		cripple                       func(*sim.Host)
	}{
		{"nvidia", "nvidia.com/gpu", "libnvidia-ml.so.1", "nvmlDeviceGetCount_v2", func(h *sim.Host) {
			h.Library(sim.NVIDIA{}.LibraryDir()+"/libnvidia-ml.so.550.163.01", "libnvidia-ml.so.1", "nvml.c", `-DVERSION="550.163.01"`, "-DWITHOUT_COUNT")
		}},
		{"intel", "intel.com/gpu", "libze_loader.so.1", "zeDeviceGet", func(h *sim.Host) {
			h.Library("/usr/lib64/libze_loader.so.1.33.0", "libze_loader.so.1", "ze.c", lacksSymbol)
		}},
		{"ascend", "ascend.com/npu", "libdcmi.so", "dcmi_get_card_list", func(h *sim.Host) {
			h.Library("/usr/local/dcmi/libdcmi.so", "libdcmi.so", "ascend.c", lacksSymbol)
		}},
		{"provider", "example.com/xpu", "libaccelerator_xpu.so", "AccelGetAllDevices", func(h *sim.Host) {
			h.Library("/opt/xpu/libaccelerator_xpu.so", "libaccelerator_xpu.so", "provider.c", lacksSymbol)
		}},
	} {
		t.Run(v.driver, func(t *testing.T) {
			t.Parallel()
			host, dir := rig.Host(t, rig.Scenario(t, "mixed")), t.TempDir()
			generate := func() rig.Result { return rig.Davit(t, host, "generate", "--output-dir", dir) }
			generate().Want(t, 0)
			own, other := filepath.Join(dir, "davit-"+strings.Replace(v.kind, "/", "-", 1)+".json"), filepath.Join(dir, "davit-amd.com-gpu.json")
			good, err := os.ReadFile(own)
			rig.Check(t, err)
			costsOnlyItsKind := func(cause string) {
				t.Helper()
				rig.Check(t, os.Remove(other))
				generate().Want(t, 1, v.kind+": ", v.library, cause, "amd.com/gpu: wrote")
				kept, _ := os.ReadFile(own)
				equal(t, "the last good spec is kept", string(kept) == string(good), true)
			}
			// A library that only prints does no harm at all.
			host.Set(v.driver, "fault", "stdout")
			equal(t, "kinds", len(rig.Inventory(t, host).Kinds), 7)

			if v.driver != "intel" { // which falls back to sysfs
				host.Set(v.driver, "fault", "segfault")
				costsOnlyItsKind("crashed (SIGSEGV")
				host.Set(v.driver, "fault", "exit")
				costsOnlyItsKind("called exit")
			}
			host.Set(v.driver, "fault", "hang")
			host.Configure("timeout", `probe_timeout = "5s"`)
			costsOnlyItsKind("no answer within 5s")
			host.Set(v.driver, "fault", "")
			v.cripple(host)
			costsOnlyItsKind("lacks " + v.symbol)
		})
	}
}

func TestLibrariesWithoutHardwareAreNoError(t *testing.T) {
	t.Parallel()
	host := rig.Host(t, sim.Scenario{Intel: &sim.Intel{}, Ascend: &sim.Ascend{Libraries: []string{"dcmi", "cann"}}, Provider: &sim.Provider{}, AMD: &sim.AMD{}})
	sim.NVIDIA{}.InstallDriver(host, "550.163.01")
	host.Set("nvidia", "count", "0")
	rig.Davit(t, host, "generate", "--output-dir", t.TempDir()).Want(t, 0, "no accelerators")
}
