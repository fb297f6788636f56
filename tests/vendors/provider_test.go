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

func TestProviderFailedStartCarriesItsLog(t *testing.T) {
	t.Parallel()
	host := rig.Host(t, rig.Scenario(t, "provider"))
	host.Set("provider", "init_error", "5")
	report := rig.Davit(t, host, "list", "--json").Want(t, 1).Stdout
	for _, words := range []string{"AccelInit", "operation failed", "opening /dev/xpuctl", "firmware 2.7 is too old"} {
		equal(t, "the failure has "+words, strings.Contains(report, words), true)
	}
}

func TestProviderProcessFigures(t *testing.T) {
	t.Parallel()
	host := rig.Host(t, rig.Scenario(t, "provider"))
	host.Process(4242, "python", "")
	host.Set("provider", "pid.1", "4242")
	const labels = `{container_id="",device="1",kind="example.com/xpu",pid="4242",process="python"} `
	rig.Davit(t, host, "metrics").Want(t, 0, "davit_process_utilization_ratio"+labels+"0.375",
		"davit_process_active_compute_units"+labels+"24", "davit_process_memory_reserved_bytes"+labels+"8.05306368e+08")
	top := strings.Join(strings.Fields(rig.Davit(t, host, "top").Want(t, 0).Stdout), " ")
	_, users, _ := strings.Cut(top, "PID ")
	equal(t, "top", users, "PROCESS BUSY UNITS USED RESERVED example.com/xpu=1 4242 python 38% 24 512 MiB 768 MiB")

	host.Set("provider", "garbage", "process")
	metrics := rig.Davit(t, host, "metrics").Want(t, 0).Stdout
	equal(t, "series of a process that has only its memory", strings.Count(metrics, labels), 1)
}

func TestProviderPCIeTrafficIsARate(t *testing.T) {
	t.Parallel()
	metrics := rig.Davit(t, rig.Host(t, rig.Scenario(t, "provider")), "metrics").
		Want(t, 0, `davit_pcie_bytes_per_second{device="1",direction="receive",kind="example.com/xpu"} 1000`).Stdout
	equal(t, "a counter", strings.Contains(metrics, "pcie_bytes_total"), false)
}

func TestProviderPartitionTypesAndTheirNodes(t *testing.T) {
	t.Parallel()
	const block = "[[provider]]\nkind = \"example.com/xpu\"\nlibrary = \"/opt/xpu/libaccelerator_xpu.so\"\n"
	for _, c := range []struct {
		byVariable    bool
		setting, want string
	}{
		{false, "", "device-node [/dev/xpu0p0]"},
		{false, "share_parent_node = true", "device-node [/dev/xpu0p0]"},
		{true, "", "environment []"},
		{true, "share_parent_node = true", "environment [/dev/xpu20]"},
	} {
		host := rig.Host(t, sim.Scenario{Provider: &sim.Provider{Indexes: []int{0}, Old: c.byVariable}})
		host.Configure("xpu", block+c.setting)
		rig.Davit(t, host, "partition", "create", xpu+"=0", "half", "--output-dir", t.TempDir()).Want(t, 0)
		partition := find(t, host, xpu, "0:0")
		equal(t, fmt.Sprint(c), fmt.Sprint(partition.Properties["partitionType"], " ", partition.Nodes), c.want)
	}
}

// The first release recorded no type, and its containers were given the parent's node.
func TestProviderPartitionOfTheFirstReleaseKeepsItsParentsNode(t *testing.T) {
	t.Parallel()
	host := rig.Host(t, sim.Scenario{Provider: &sim.Provider{Indexes: []int{0}}})
	host.Write("/proc/sys/kernel/random/boot_id", "boot\n")
	host.Write("/var/lib/davit/providers/example.com-xpu.json", `{"version": 1, "boot": "boot", "partitions": [
		{"parent": "XPU-0000", "id": "A", "uuid": "XPU-0000-P0", "template": "half", "env": ["XPU_PARTITIONED=1"]}]}`)
	equal(t, "nodes", fmt.Sprint(find(t, host, xpu, "0:0").Nodes), "[/dev/xpu20]")
}

func TestAPartitionsListHidesNoWholeDevice(t *testing.T) {
	t.Parallel()
	r := rig.New(t, sim.Scenario{Provider: &sim.Provider{Indexes: []int{0, 1}}})
	r.Host.Configure("xpu", "[[provider]]\nkind = \"example.com/xpu\"\nlibrary = \"/opt/xpu/libaccelerator_xpu.so\"\n")
	r.Generate().Davit("partition", "create", xpu+"=1", "quarter").Want(t, 0)
	root := rig.Image(t, sim.Musl)
	r.Expect(root, rig.Answers{"env XPU_VISIBLE_DEVICES": "XPU-0001-P0"}, "--device="+xpu+"=1:0")
	hidden := []string{"XPU_VISIBLE_DEVICES would hide " + xpu + "=0", "list_env"}
	r.Refused(root, hidden, "--device="+xpu+"=0", "--device="+xpu+"=1:0")
	r.Refused(root, hidden, r.Precreate(), "--env=DAVIT_DEVICES="+xpu+"=0,"+xpu+"=1:0")
}
