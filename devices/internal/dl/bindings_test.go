package dl_test

import (
	"fmt"
	"testing"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/internal/ascend"
	"github.com/davit-project/davit/devices/internal/host"
	"github.com/davit-project/davit/devices/internal/intel"
	"github.com/davit-project/davit/devices/internal/nvidia"
	"github.com/davit-project/davit/devices/internal/provider"
	"github.com/davit-project/davit/internal/config"
	"github.com/davit-project/davit/internal/sys/hostfs"
	"github.com/davit-project/davit/tests/rig"
)

// TestBindings calls every simulated library through its binding in this one process,
// which makes it the test to run under emulation on another architecture.
func TestBindings(t *testing.T) {
	scenario := rig.Scenario(t, "mixed")
	scenario.NVIDIA.Layout = "rhel"
	root := hostfs.FS(rig.Host(t, scenario).Root)
	h := host.Host{System: root, Driver: root, Dev: root, StateDir: t.TempDir(), Repair: true}
	xpu := config.Provider{Kind: "example.com/xpu", Library: "/opt/xpu/libaccelerator_xpu.so"}
	for name, c := range map[string]struct {
		backend        devices.Backend
		want, template string
	}{
		"nvidia":   {nvidia.New(h), "NVIDIA H100 80GB HBM3, 81559 MiB, 132 units, 71.5 W, 33 °C, NVLink", "3g.40gb"},
		"intel":    {intel.NewGPU(h), "Intel(R) Data Center GPU Max 1550, 131072 MiB, 1024 units, 280 W, 47 °C, ", ""},
		"ascend":   {ascend.New(h), "Ascend910B3, 65536 MiB, 20 units, 93.5 W, 42 °C, HCCS", "vir05_1c_16g"},
		"provider": {provider.New(h, xpu), "Example XPU, 32768 MiB, 96 units, 75.5 W, 51 °C, ", "half"},
	} {
		t.Run(name, func(t *testing.T) {
			found, err := c.backend.Discover()
			rig.Check(t, err)
			first, last := found.Devices[0], found.Devices[len(found.Devices)-1]
			got := fmt.Sprintf("%s, %d MiB, %d units", first.Model, first.MemoryBytes>>20, first.ComputeUnits)
			if measurer, ok := c.backend.(devices.Measurer); ok {
				readings, err := measurer.Measure([]devices.Device{first})
				rig.Check(t, err)
				got += fmt.Sprintf(", %g W, %g °C", *readings[0].PowerWatts, *readings[0].TemperatureCelsius)
			}
			if linker, ok := c.backend.(devices.Linker); ok {
				links, err := linker.Links([]devices.Device{first, last})
				rig.Check(t, err)
				got += ", " + links[0].Fabric
			}
			if got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
			if c.template == "" {
				return
			}
			rig.Check(t, c.backend.(devices.Partitioner).CreatePartitions(last, c.template, 1))
			found, err = c.backend.Discover()
			rig.Check(t, err)
			made := found.Devices[len(found.Devices)-1]
			if made.Partition == nil || made.Partition.Template != c.template || made.Lost() {
				t.Fatalf("it made %+v", made)
			}
			rig.Check(t, c.backend.(devices.PartitionDeleter).DeletePartition(last, made))
		})
	}
}
