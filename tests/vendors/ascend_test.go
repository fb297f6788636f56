package vendors

import (
	"fmt"
	"strings"
	"testing"

	"github.com/davit-project/davit/tests/rig"
	"github.com/davit-project/davit/tests/sim"
)

func TestAscendLibrariesAloneAndMerged(t *testing.T) {
	t.Setenv("ASCEND_RT_VISIBLE_DEVICES", "0")
	const uuid, die = "a5a5a5a5-a5a5-a5a5-a5a5-a5a5a5a5a503", "5A4C0E64-00A0D1E2-00000001-1C280A40-00000003"
	for libraries, want := range map[string]string{
		"dcmi":      "[3 " + die + " 0000:c6:00.0] 64 map[aiCores:20 cardID:10 chipID:0 logicID:6 physicalID:3 vectorCores:40] [partition metrics]",
		"cann":      "[3 " + uuid + " 0000:c6:00.0] 64 map[aiCPUs:6 aiCores:20 cubeCores:20 logicID:6 physicalID:3 vectorCores:40] [links]",
		"old-cann":  "[3 0000:c6:00.0] 0 map[aiCPUs:6 aiCores:20 cubeCores:20 logicID:6 physicalID:3 vectorCores:40] [links]",
		"dcmi cann": "[3 " + uuid + " 0000:c6:00.0 " + die + "] 64 map[aiCPUs:6 aiCores:20 cardID:10 chipID:0 cubeCores:20 logicID:6 physicalID:3 vectorCores:40] [partition links metrics]",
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
			r := rig.New(t, sim.Scenario{Ascend: &sim.Ascend{Chip: chip, Physical: []int{5, 2}, Libraries: []string{"dcmi"}}}).Generate()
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
