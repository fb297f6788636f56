package ascend

import (
	"slices"
	"strings"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/rules"
)

const (
	installDir = "/usr/local/Ascend"
	driverDir  = installDir + "/driver"
	// boardDriverDir is where the Atlas 500 keeps its driver.
	boardDriverDir = "/home/data/miniD/driver"
)

var (
	driverLibraryDirs = []string{driverDir + "/lib64/driver", driverDir + "/lib64/common", driverDir + "/lib64", boardDriverDir + "/lib64"}
	programDirs       = []string{"/usr/local/bin", "/usr/local/sbin"}
)

// kind is what comes with any chip. Each file goes in if the host has it.
func (b *backend) kind(model string) devices.Kind {
	r := rules.Rules{
		RequestEnv: "ASCEND_VISIBLE_DEVICES",
		Libraries:  []rules.Search{{Dirs: driverLibraryDirs, Names: []string{"*.so", "*.so.*"}}},
		Programs:   []rules.Search{{Dirs: programDirs, Names: []string{"npu-smi"}}},
		Files: []rules.Search{
			{Dirs: []string{driverDir}, Names: []string{"lib64", "include", "topo", "version.info"}},
			{Dirs: []string{boardDriverDir}, Names: []string{"lib64"}},
			{Dirs: []string{"/usr/local"}, Names: []string{"dcmi", "bin/npu-smi", "sbin/npu-smi"}},
			{Dirs: []string{"/etc"}, Names: []string{"ascend_install.info", "hccn.conf", "hccl_rootinfo.json"}},
			{Dirs: []string{"/var"}, Names: []string{"queue_schedule"}},
		},
	}
	nodes := []string{"/dev/davinci_manager", "/dev/devmm_svm", "/dev/hisi_hdc", "/dev/dvpp_cmdlist", "/dev/uburma/*", "/dev/ummu/*"}

	// On an embedded board the chip is the host, and its driver is spread over the system's folders.
	if b.host.Driver.Exists("/etc/hdcBasic.cfg") {
		r.Libraries = append(r.Libraries, rules.Search{Dirs: []string{"/usr/lib64"}, Names: []string{
			"libdcmi.so", "libdrvdsmi.so", "libmmpa.so", "libstackcore.so", "libadump.so", "libtsd_eventclient.so", "libmpi_dvpp_adapter.so", "libaicpu_*.so",
		}})
		r.Files = append(r.Files,
			rules.Search{Dirs: []string{"/etc"}, Names: []string{"hdcBasic.cfg", "sys_version.conf"}},
			rules.Search{Dirs: []string{"/var"}, Names: []string{"slogd", "dmp_daemon"}},
			rules.Search{Dirs: []string{"/usr/lib64"}, Names: []string{"aicpu_kernels"}},
			rules.Search{Dirs: []string{driverDir}, Names: []string{"tools"}})
	}
	// The newest chips talk over UnifiedBus.
	if b.host.Dev.Exists("/dev/uburma") || b.host.Dev.Exists("/dev/ummu") {
		r.Libraries = append(r.Libraries, rules.Search{Dirs: []string{"/usr/lib64"}, Names: []string{"libummu*.so*", "liburma*.so*", "libnl*.so*"}})
		r.Programs = append(r.Programs, rules.Search{Dirs: []string{"/usr/bin"}, Names: []string{"urma_admin", "urma_perftest", "urma_ping"}})
		r.Files = append(r.Files, rules.Search{Dirs: []string{"/usr/lib64"}, Names: []string{"urma"}})
	}
	// These names are too plain to take on any other host.
	is310B := strings.Contains(model, "310B")
	if is310B {
		for name := range strings.FieldsSeq("svm0 ts_aisle upgrade sys vdec vpc pngd venc log_drv acodec ai ao vo hdmi") {
			nodes = append(nodes, "/dev/"+name)
		}
	}
	shared := devices.Access{Nodes: b.host.Dev.Nodes(nodes...)}
	const manager, forContainers = "/dev/davinci_manager", "/dev/davinci_manager_docker"
	if is310B && b.host.Dev.Exists(forContainers) {
		shared.Nodes = append(slices.DeleteFunc(shared.Nodes, func(node string) bool { return node == manager }), forContainers)
		shared.ContainerPaths = map[string]string{forContainers: manager}
	}
	return devices.Kind{Shared: shared, Rules: r}
}

func (b *backend) driverVersion() string {
	for line := range strings.Lines(b.host.Driver.Text(driverDir + "/version.info")) {
		if version, ok := strings.CutPrefix(line, "Version="); ok {
			return strings.TrimSpace(version)
		}
	}
	return ""
}
