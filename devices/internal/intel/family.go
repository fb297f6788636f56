package intel

import (
	"fmt"
	"strconv"

	"github.com/davit-project/davit/devices/internal/dl"
	"github.com/davit-project/davit/devices/internal/host"
	"github.com/davit-project/davit/devices/rules"
)

// family is what differs between GPUs and NPUs.
type family struct {
	// functions lists the family's PCI functions in bus order, virtual ones included.
	functions    func(host.Host) []host.PCIFunction
	class        uint8
	modules      []string
	initFlag     uint32
	spellVersion func(uint32) string
	// drivers stand behind the loader, and libraries behind those.
	drivers, libraries []string
	programs           []string
	nodeLinks          []string
}

var gpus = family{
	functions:    func(h host.Host) []host.PCIFunction { return h.Cards(pciVendor, host.DisplayClass) },
	class:        host.DisplayClass,
	modules:      []string{"i915", "xe"},
	initFlag:     initGPU,
	spellVersion: func(v uint32) string { return fmt.Sprintf("%d.%d.%d", v>>24, v>>16&0xff, v&0xffff) },
	drivers:      []string{"libze_intel_gpu.so.1", "libze_intel_gpu_legacy1.so.1"},
	libraries:    []string{"libigc.so.*", "libiga64.so.*", "libigdfcl.so.*", "libopencl-clang*.so.*"},
	programs:     []string{"xpu-smi"},
	nodeLinks:    []string{host.DRMLinks},
}

var npus = family{
	// Other Intel accelerators have the same class.
	functions:    func(h host.Host) []host.PCIFunction { return h.BoundTo("intel_vpu") },
	class:        host.AcceleratorClass,
	modules:      []string{"intel_vpu"},
	initFlag:     initNPU,
	spellVersion: func(v uint32) string { return strconv.FormatUint(uint64(v), 10) },
	drivers:      []string{"libze_intel_npu.so.1", "libze_intel_vpu.so.1"},
	libraries:    []string{"libnpu_driver_compiler.so*"},
	nodeLinks:    []string{"/dev/accel/by-path"},
}

// rules leave the user-space driver to the image, unless the config asks for the host's.
func (f family) rules(h host.Host) rules.Rules {
	r := rules.Rules{NodeLinks: f.nodeLinks}
	if !h.HostLibraries {
		return r
	}
	dirs := append(h.LibraryPatterns(), dl.UsualDirs()...)
	r.Libraries = []rules.Search{
		{Dirs: dirs, Names: []string{loaderName}, Required: true},
		{Dirs: dirs, Names: f.drivers, Required: true},
		{Dirs: dirs, Names: append([]string{"libze_*_layer.so.1"}, f.libraries...)},
	}
	r.NeededDirs = dirs
	if len(f.programs) > 0 {
		r.Programs = []rules.Search{{Dirs: append(h.ProgramPatterns(), "/usr/bin", "/usr/local/bin"), Names: f.programs}}
	}
	return r
}
