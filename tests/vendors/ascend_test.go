package vendors

import (
	"fmt"
	"strings"
	"testing"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/tests/rig"
	"github.com/davit-project/davit/tests/sim"
)

func TestAscendLibrariesAloneAndMerged(t *testing.T) {
	t.Setenv("ASCEND_RT_VISIBLE_DEVICES", "0")
	const uuid, die = "a5a5a5a5-a5a5-a5a5-a5a5-a5a5a5a5a503", "5A4C0E64-00A0D1E2-00000001-1C280A40-00000003"
	for libraries, want := range map[string]string{
		"dcmi":      "[3 " + die + " 0000:c6:00.0] 64 map[aiCores:20 cardID:10 chipID:0 logicID:6 physicalID:3 vectorCores:40 vnpuMode:container] [partition metrics]",
		"cann":      "[3 " + uuid + " 0000:c6:00.0] 64 map[aiCPUs:6 aiCores:20 cubeCores:20 logicID:6 physicalID:3 vectorCores:40 virtual:false] [links]",
		"old-cann":  "[3 0000:c6:00.0] 0 map[aiCPUs:6 aiCores:20 cubeCores:20 logicID:6 physicalID:3 vectorCores:40] [links]",
		"dcmi cann": "[3 " + uuid + " 0000:c6:00.0 " + die + "] 64 map[aiCPUs:6 aiCores:20 cardID:10 chipID:0 cubeCores:20 logicID:6 physicalID:3 vectorCores:40 virtual:false vnpuMode:container] [partition links metrics]",
	} {
		scenario := rig.Scenario(t, "ascend")
		scenario.Ascend.Libraries = strings.Fields(libraries)
		chip := find(t, rig.Host(t, scenario), "ascend.com/npu", "3")
		equal(t, libraries, fmt.Sprint(chip.Names(), chip.MemoryBytes>>30, chip.Properties, chip.Abilities), want)
		equal(t, "model and driver", chip.Model+" "+chip.DriverVersion, "Ascend910B3 25.2.0")
	}
}

func TestAscendFailures(t *testing.T) {
	t.Parallel()
	host := rig.Host(t, rig.Scenario(t, "ascend"))
	host.Write("/usr/local/Ascend/ascend-toolkit/latest/lib64/libruntime.so", "damaged")
	rig.Davit(t, host, "list").Want(t, 0, "ascend.com/npu=2:132", "cannot load", "libruntime.so")
	host.Set("ascend", "init_error", "-8020")
	rig.Davit(t, host, "list").Want(t, 1, "libdcmi.so", "-8020", "a container may hold it")
	host.Remove("/usr/local")
	rig.Davit(t, host, "list").Want(t, 1, "neither libdcmi.so nor")
}

// The nodes and paths here are those that ascend-docker-runtime gives each sort of board.
func TestAscendContainerGetsTheWholeDriver(t *testing.T) {
	t.Parallel()
	const driver = "/usr/local/Ascend/driver"
	const common = driver + "/lib64/common/libc_sec.so " + driver + "/include/dcmi_interface_api.h " + driver + "/topo/ring.json " + driver +
		"/version.info /usr/local/dcmi/libdcmi.so /var/queue_schedule /etc/hccl_rootinfo.json /etc/ascend_install.info /etc/hccn.conf "
	for chip, want := range map[string]struct{ nodes, paths, library string }{
		"910B3": {ascendShared, common + "/usr/local/bin/npu-smi", "libascend_hal.so"},
		"310B1": {
			" /dev/davinci_manager /dev/dvpp_cmdlist /dev/svm0 /dev/ts_aisle /dev/upgrade /dev/sys /dev/vdec /dev/vpc /dev/pngd /dev/venc /dev/log_drv /dev/acodec /dev/ai /dev/ao /dev/vo /dev/hdmi",
			common + "/usr/local/sbin/npu-smi /etc/hdcBasic.cfg /etc/sys_version.conf /var/slogd /var/dmp_daemon /usr/lib64/aicpu_kernels/kernel " + driver + "/tools/tool",
			"libaicpu_scheduler.so",
		},
		"Ascend950PR": {
			" /dev/davinci_manager /dev/hisi_hdc /dev/uburma/udma0 /dev/uburma/udma1 /dev/ummu/tid",
			common + "/usr/local/bin/npu-smi /usr/bin/urma_admin /usr/lib64/urma/liburma-udma.so", "libascend_hal.so",
		},
	} {
		t.Run(chip, func(t *testing.T) {
			t.Parallel()
			r := rig.New(t, sim.Scenario{Ascend: &sim.Ascend{Chip: chip, Physical: []int{5, 0, 2}, Libraries: []string{"dcmi"}}}).Generate()
			answers := rig.Answers{
				"nodes /dev": "/dev/davinci2" + want.nodes, "run npu-smi": "npu-smi 25.2.0", "load libdcmi.so": "libc_sec.so", // which it needs
				"load " + want.library: want.library, "write " + driver + "/lib64/new": "read-only",
			}
			for path := range strings.FieldsSeq(want.paths) {
				answers["stat "+path] = "ok"
			}
			if chip == "310B1" {
				answers["numbers /dev/davinci_manager"] = "238:1" // the host's davinci_manager_docker
			}
			r.Expect(rig.Image(t, sim.Glibc), answers, "--device=ascend.com/npu=2")
			r.Expect(rig.Image(t, sim.Glibc), answers, r.Precreate(), "--read-only", "--env=ASCEND_VISIBLE_DEVICES=Ascend910-2")
		})
	}
}

func TestAscendVNPUByItsOwnID(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Scenario(t, "ascend")).Generate()
	r.Expect(rig.Image(t, sim.Glibc), rig.Answers{"nodes /dev": "/dev/davinci132" + ascendShared, "numbers /dev/davinci132": "237:132", "load libdcmi.so": "missing"},
		r.Wrapper(), "--env=ASCEND_VISIBLE_DEVICES=132", "--env=ASCEND_RUNTIME_OPTIONS=VIRTUAL,NODRV")
}

const ascendKind = "ascend.com/npu"

func TestAscend950NodesAreNumberedByLogicID(t *testing.T) {
	t.Parallel()
	for _, libraries := range []string{"dcmi", "cann", "dcmi cann"} {
		chips := sim.Ascend{Chip: "Ascend950PR", Physical: []int{1, 0, 6}, Libraries: strings.Fields(libraries)}
		host := rig.Host(t, sim.Scenario{Ascend: &chips})
		all := rig.Inventory(t, host).Devices
		equal(t, "names", namesOf(all), "0 1 2")
		for logic, chip := range all[:min(len(all), 3)] {
			// The simulated UUID and die ID end with the physical ID.
			physical := chips.Physical[logic]
			got := fmt.Sprint(chip.Nodes, chip.Properties["physicalID"], chip.UUID[max(len(chip.UUID)-1, 0):], chip.Healthy())
			equal(t, libraries, got, fmt.Sprintf("[/dev/davinci%d]%d%[2]dtrue", logic, physical))
		}
		host.Remove("/dev/davinci2")
		equal(t, "a chip without its node is lost", find(t, host, ascendKind, "2").Lost(), true)
	}
}

func TestAscend950FiguresAreThoseOfTheNodesChip(t *testing.T) {
	t.Parallel()
	chips := sim.Ascend{Chip: "Ascend950PR", Physical: []int{1, 0, 6}, Libraries: []string{"dcmi", "cann"}}
	host := rig.Host(t, sim.Scenario{Ascend: &chips})
	host.Set("ascend", "pid.1", "4242")
	host.Set("ascend", "fabric", "7")
	rig.Davit(t, host, "metrics").Want(t, 0, `davit_utilization_ratio{device="0",kind="ascend.com/npu"} 0.87`)
	equal(t, "link", fmt.Sprint(linkOf(t, host, "0", "2").Fabric, linkOf(t, host, "0", "2").Capabilities), "UB[p2p p2p-atomics]")
}

func linkOf(t *testing.T, host *sim.Host, from, to string) devices.Link {
	t.Helper()
	for _, link := range rig.JSON[struct{ Links []devices.Link }](t, rig.Davit(t, host, "topo", "--json")).Links {
		if strings.HasSuffix(link.From, "="+from) && strings.HasSuffix(link.To, "="+to) {
			return link
		}
	}
	t.Fatalf("no link from %s to %s", from, to)
	return devices.Link{}
}

func TestAscendPeerAccessAndAtomics(t *testing.T) {
	t.Parallel()
	for library, want := range map[string]string{"cann": "[p2p p2p-atomics]", "old-cann": "[p2p]"} {
		scenario := rig.Scenario(t, "ascend")
		scenario.Ascend.Libraries = []string{library}
		host := rig.Host(t, scenario)
		equal(t, "within a ring", fmt.Sprint(linkOf(t, host, "4", "7").Capabilities), want)
		equal(t, "between rings", fmt.Sprint(linkOf(t, host, "0", "4").Capabilities), "[]")
	}
}

func TestAscendFaultEvents(t *testing.T) {
	t.Parallel()
	host := rig.Host(t, rig.Scenario(t, "ascend"))
	health := func() string {
		h := find(t, host, ascendKind, "3").Health
		return fmt.Sprintf("{%s %s}", h.State, h.Problems)
	}
	host.Set("ascend", "event.3", "1")
	equal(t, "with a minor event", health(), "{healthy []}")
	host.Set("ascend", "event.3", "2")
	equal(t, "with a major one", health(), "{unhealthy [fault 80E01801: HBM multi-bit ECC error]}")
	host.Set("ascend", "ecc.3", "4")
	equal(t, "with DCMI's too", health(), "{unhealthy [fault 80E01801: HBM multi-bit ECC error 4 uncorrectable ECC errors]}")
	equal(t, "another chip is healthy", find(t, host, ascendKind, "6").Healthy(), true)
}

func TestAscendVirtualisationMode(t *testing.T) {
	t.Parallel()
	host := rig.Host(t, rig.Scenario(t, "ascend"))
	host.Set("ascend", "vnpu_mode", "1")
	host.Set("ascend", "virtual", "1")
	properties := find(t, host, ascendKind, "3").Properties
	equal(t, "mode", properties["vnpuMode"]+" "+properties["virtual"], "vm true")
}

func TestAscendLayoutThatCannotFitDeletesNothing(t *testing.T) {
	t.Parallel()
	host := rig.Host(t, rig.Scenario(t, "ascend"))
	host.Process(1, "init", "")
	apply := func(partitions string) rig.Result {
		host.Configure("layout", "[[layout]]\nkind = \"ascend.com/npu\"\ndevices = [\"2\"]\npartitions = { "+partitions+" }\n")
		return rig.Davit(t, host, "partition", "apply", "--output-dir", t.TempDir())
	}
	apply("vir05_1c_16g = 3, vir10_3c_32g = 1").Want(t, 1, "does not fit ascend.com/npu=2", "125%")
	equal(t, "changes", host.Get("ascend", "changes"), "")
	apply("vir05_1c_16g = 4").Want(t, 0)
	apply("vir10_3c_32g = 2").Want(t, 0)
}
