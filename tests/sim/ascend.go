package sim

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Ascend is a host with Ascend chips, two on a card.
type Ascend struct {
	// Chip is its name as DCMI gives it. A 310B makes an embedded board, and Ascend950 brings dcmiv2 and UnifiedBus.
	Chip string `toml:"chip"`
	// Physical has the physical IDs, in the order of the logic IDs.
	Physical []int `toml:"physical"`
	// Libraries are those of "dcmi", "cann" and "old-cann" that the host has.
	Libraries []string `toml:"libraries"`
	// VNPUs gives the template of each by its ID, which is 100 + 16 × physical ID and up.
	VNPUs map[string]string `toml:"vnpus"`
	// Flags go to the compiler.
	Flags []string `toml:"flags"`
}

func (a Ascend) build(h *Host) {
	const driver, major, vnpuMajor, firstBus = "/usr/local/Ascend/driver", 236, 237, 0xc0
	chip := cmp.Or(a.Chip, "910B3")
	h.Set("ascend", "chip", chip)
	h.Set("ascend", "chips", fmt.Sprint(len(a.Physical)))
	h.Set("ascend", "vnpu_major", fmt.Sprint(vnpuMajor))
	for logic, physical := range a.Physical {
		h.Set("ascend", fmt.Sprint("physical.", logic), fmt.Sprint(physical))
		h.Set("ascend", fmt.Sprint("bus.", logic), fmt.Sprint(firstBus+logic))
		h.PCI(PCIFunction{Address: fmt.Sprintf("0000:%02x:00.0", firstBus+logic), Vendor: 0x19e5, Device: 0xd802,
			Class: 0x120000, Driver: "devdrv_device_driver", NUMANode: logic / 4 % 2})
		// A node's minor is the physical ID. So is its number, but on the 950.
		number := physical
		if strings.HasPrefix(chip, "Ascend950") {
			number = logic
		}
		h.Node(fmt.Sprint("/dev/davinci", number), major, physical)
	}
	for id, template := range a.VNPUs {
		var minor int
		_, err := fmt.Sscan(id, &minor)
		h.check(err)
		h.Set("ascend", "vnpu."+id, template)
		h.Node("/dev/vdavinci"+id, vnpuMajor, minor)
	}

	nodes, flags := "davinci_manager devmm_svm hisi_hdc dvpp_cmdlist", a.Flags
	files := []string{driver + "/include/dcmi_interface_api.h", driver + "/topo/ring.json",
		"/etc/ascend_install.info", "/etc/hccn.conf", "/etc/hccl_rootinfo.json", "/var/queue_schedule"}
	smi := "/usr/local/bin/npu-smi"
	switch {
	case strings.HasPrefix(chip, "310B"):
		nodes = "davinci_manager davinci_manager_docker dvpp_cmdlist " +
			"svm0 ts_aisle upgrade sys vdec vpc pngd venc log_drv acodec ai ao vo hdmi"
		files = append(files, "/etc/hdcBasic.cfg", "/etc/sys_version.conf", "/var/slogd", "/var/dmp_daemon",
			"/usr/lib64/aicpu_kernels/kernel", driver+"/tools/tool")
		smi = "/usr/local/sbin/npu-smi"
		h.Stub("/usr/lib64/libaicpu_scheduler.so", "libaicpu_scheduler.so")
	case strings.HasPrefix(chip, "Ascend950"):
		nodes, flags = "davinci_manager hisi_hdc uburma/udma0 uburma/udma1 ummu/tid", append([]string{"-DSIM_FLAT"},
			flags...)
		files = append(files, "/usr/lib64/urma/liburma-udma.so")
		h.Stub("/usr/lib64/liburma.so.0.9", "liburma.so.0")
		h.Program("/usr/bin/urma_admin", "urma_admin")
	default:
		h.Node("/dev/sys", 238, 99) // not the driver's on this host
	}
	for minor, name := range strings.Fields(nodes) {
		h.Node("/dev/"+name, 238, minor)
	}
	for _, file := range files {
		h.Write(file, file+"\n")
	}
	h.Write(driver+"/version.info", "Version=25.2.0\nascendhal_version=7.35.23\n")
	h.Program(smi, "npu-smi 25.2.0")
	h.Stub(driver+"/lib64/common/libc_sec.so", "libc_sec.so")
	h.Stub(driver+"/lib64/driver/libascend_hal.so", "libascend_hal.so")

	// Like the real ones, these need a library from another of the driver's directories.
	common, err := Compile("stub.c", "-shared", "-fPIC", "-nostdlib", "-Wl,-soname,libc_sec.so", `-DSIM_IDENTITY=""`)
	h.check(err)
	flags = slices.Concat(flags, []string{"-Wl,--no-as-needed", common})
	const runtime = "/usr/local/Ascend/ascend-toolkit/latest/lib64/libruntime.so"
	for _, library := range a.Libraries {
		switch library {
		case "dcmi":
			h.Library(driver+"/lib64/driver/libdcmi.so", "libdcmi.so", "ascend.c", flags...)
			h.Library("/usr/local/dcmi/libdcmi.so", "libdcmi.so", "ascend.c", flags...)
		case "cann":
			h.Library(runtime, "libruntime.so", "ascend.c", append([]string{"-DSIM_CANN"}, flags...)...)
		case "old-cann":
			h.Library(runtime, "libruntime.so", "ascend.c", append([]string{"-DSIM_CANN", "-DSIM_OLD"}, flags...)...)
		default:
			h.check(fmt.Errorf("unknown Ascend library %q", library))
		}
	}
}
