package vendors

import (
	"fmt"
	"strings"
	"testing"

	"github.com/davit-project/davit/tests/rig"
	"github.com/davit-project/davit/tests/sim"
)

const xpu = "example.com/xpu"

func TestProviderDevicesAndMounts(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Scenario(t, "provider")).Generate()
	d := find(t, r.Host, xpu, "5")
	equal(t, "device", fmt.Sprintln(d.UUID, d.Model, d.DriverVersion, d.FirmwareVersion, d.MemoryBytes>>30, d.ComputeUnits, *d.NUMANode, d.Properties),
		"XPU-0005 Example XPU 3.1.4 2.7 32 96 1 map[cooling:air hardIsolation:true maxPartitions:4 pcieGeneration:4 pcieWidth:16 tflops:120.5 vendor:Example]\n")
	root := rig.Image(t, sim.Musl)
	r.Expect(root, rig.Answers{
		"load libxpu.so.1": "libxpu.so.1", "load /usr/local/xpu/libxpu.so.1": "libxpu.so.1", "read /etc/xpu.conf": "xpu settings", "env XPU_VISIBLE_DEVICES": "XPU-0005",
	}, "--device="+xpu+"=5")
	two := []string{"--device=" + xpu + "=5", "--device=" + xpu + "=6"}
	r.Refused(root, []string{"XPU_VISIBLE_DEVICES=XPU-0005,XPU-0006"}, two...)
	r.Expect(root, rig.Answers{"env XPU_VISIBLE_DEVICES": "XPU-0005,XPU-0006"}, append(two, r.Precreate())...)
}

func TestProviderIsNotTrusted(t *testing.T) {
	t.Parallel()
	host := rig.Host(t, sim.Scenario{Provider: &sim.Provider{Indexes: []int{0, 1}}})
	host.Configure("xpu", "[[provider]]\nkind = \"example.com/xpu\"\nlibrary = \"/opt/xpu/libaccelerator_xpu.so\"\n")
	for garbage, want := range map[string]struct {
		status int
		words  string
	}{
		"unterminated": {0, `"name": "` + strings.Repeat("u", 64) + `"`},
		"name":         {0, `"name": "a_b_c"`},
		"log":          {0, `example.com/xpu: fan \x1b[31mstuck`},
		"twins":        {1, "two devices have"},
		"node":         {1, `"dev/../xpu0" is not a plain absolute path`},
		"mount":        {1, `"libxpu.so.1" is not a plain absolute path`},
		"properties":   {1, "65 properties where 64 fit"},
		"count":        {1, "3 devices where 2 fit"},
	} {
		host.Set("provider", "garbage", garbage)
		rig.Davit(t, host, "generate", "--stdout").Want(t, want.status, want.words)
	}
	host.Set("provider", "garbage", "peers")
	rig.Davit(t, host, "topo").Want(t, 1, "1000 peers where 64 fit")
	rig.Davit(t, host, "--verbose", "list").Want(t, 0, "example.com/xpu: listing devices")

	host.Set("provider", "garbage", "variable")
	rig.Davit(t, host, "partition", "create", xpu+"=0", "half", "--output-dir", t.TempDir()).Want(t, 1, "is not NAME=value")
	equal(t, "the partition that was rolled back", host.Get("provider", "partition.0.0"), "")

	host.Remove("/opt/xpu/libaccelerator_xpu.so")
	rig.Davit(t, host, "list").Want(t, 1, "/opt/xpu/libaccelerator_xpu.so is not installed", "[[provider]]")
}
