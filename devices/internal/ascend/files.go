package ascend

import (
	"slices"
	"strings"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/internal/text"
)

const (
	installDir = "/usr/local/Ascend"
	driverDir  = installDir + "/driver"
	// boardDriverDir is where the Atlas 500 keeps its driver.
	boardDriverDir = "/home/data/miniD/driver"
)

var driverLibraryDirs = []string{
	driverDir + "/lib64/driver", driverDir + "/lib64/common", driverDir + "/lib64", boardDriverDir + "/lib64",
}

// search looks for names in one directory.
func search(dir string, names ...string) rules.Search {
	return rules.Search{Dirs: []string{dir}, Names: names}
}

// kind is what comes with any chip. Each file goes in if the host has it.
func (b *backend) kind(model string) devices.Kind {
	r := rules.Rules{
		RequestEnv: "ASCEND_VISIBLE_DEVICES",
		Libraries:  []rules.Search{{Dirs: driverLibraryDirs, Names: []string{"*.so", "*.so.*"}}},
		Programs:   []rules.Search{{Dirs: []string{"/usr/local/bin", "/usr/local/sbin"}, Names: []string{"npu-smi"}}},
		Files: []rules.Search{
			search(driverDir, "lib64", "include", "topo", "version.info"),
			search(boardDriverDir, "lib64"),
			search("/usr/local", "dcmi", "bin/npu-smi", "sbin/npu-smi"),
			search("/etc", "ascend_install.info", "hccn.conf", "hccl_rootinfo.json"),
			search("/var", "queue_schedule"),
		},
	}

	// On an embedded board the chip is the host, and its driver is spread over the system's directories.
	if b.host.Driver.Exists("/etc/hdcBasic.cfg") {
		r.Libraries = append(r.Libraries, search("/usr/lib64", "libdcmi.so", "libdrvdsmi.so", "libmmpa.so",
			"libstackcore.so", "libadump.so", "libtsd_eventclient.so", "libmpi_dvpp_adapter.so", "libaicpu_*.so"))
		r.Files = append(r.Files,
			search("/etc", "hdcBasic.cfg", "sys_version.conf"),
			search("/var", "slogd", "dmp_daemon"),
			search("/usr/lib64", "aicpu_kernels"),
			search(driverDir, "tools"))
	}
	// The newest chips talk over UnifiedBus.
	if b.host.Dev.Exists("/dev/uburma") || b.host.Dev.Exists("/dev/ummu") {
		r.Libraries = append(r.Libraries, search("/usr/lib64", "libummu*.so*", "liburma*.so*", "libnl*.so*"))
		r.Programs = append(r.Programs, search("/usr/bin", "urma_admin", "urma_perftest", "urma_ping"))
		r.Files = append(r.Files, search("/usr/lib64", "urma"))
	}
	return devices.Kind{Shared: b.sharedNodes(model), Rules: r}
}

func (b *backend) sharedNodes(model string) devices.Access {
	const manager, forContainers = "/dev/davinci_manager", "/dev/davinci_manager_docker"
	dev := b.host.Dev
	nodes := dev.Nodes(manager, "/dev/devmm_svm", "/dev/hisi_hdc", "/dev/dvpp_cmdlist", "/dev/uburma/*", "/dev/ummu/*")
	if !strings.Contains(model, "310B") {
		return devices.Access{Nodes: nodes}
	}
	// These names are too plain to take on any other host.
	for name := range strings.FieldsSeq("svm0 ts_aisle upgrade sys vdec vpc pngd venc log_drv acodec ai ao vo hdmi") {
		nodes = append(nodes, dev.Nodes("/dev/"+name)...)
	}
	if !dev.Exists(forContainers) {
		return devices.Access{Nodes: nodes}
	}
	nodes = slices.DeleteFunc(nodes, func(node string) bool { return node == manager })
	nodes = append(nodes, forContainers)
	return devices.Access{Nodes: nodes, ContainerPaths: map[string]string{forContainers: manager}}
}

func (b *backend) driverVersion() string {
	return text.Pairs(b.host.Driver.Text(driverDir+"/version.info"), "=")["Version"]
}
