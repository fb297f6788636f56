package sim

import "fmt"

// Provider is an example.com/xpu that a provider library serves. Device N has the node /dev/xpu(20-N).
type Provider struct {
	Indexes []int `toml:"indexes"`
	// Old gives it the older partition result, and has it remove partitions by template.
	// Its partitions are chosen by a variable, and reached through their parent's node.
	Old bool `toml:"old"`
	// Flags go to the compiler.
	Flags []string `toml:"flags"`
}

func (p Provider) build(h *Host) {
	const major, partitionMajor = 241, 242
	h.Set("provider", "devices", fmt.Sprint(len(p.Indexes)))
	h.Set("provider", "partition_major", fmt.Sprint(partitionMajor))
	for i, index := range p.Indexes {
		h.Set("provider", fmt.Sprint("index.", i), fmt.Sprint(index))
		h.Node(fmt.Sprint("/dev/xpu", 20-index), major, 20-index)
	}
	flags := p.Flags
	parentNode := ""
	if p.Old {
		parentNode = "share_parent_node = true\n"
		flags = append([]string{"-DSIM_OLD"}, flags...)
	}
	h.Library("/opt/xpu/libaccelerator_xpu.so", "libaccelerator_xpu.so", "provider.c", flags...)
	h.Stub("/opt/xpu/lib/libxpu.so.1", "libxpu.so.1")
	h.Stub("/opt/xpu/libxpu_limiter.so", "libxpu_limiter.so")
	h.Write("/opt/xpu/host.conf", "xpu settings\n")
	h.Configure("xpu", `[[provider]]
kind = "example.com/xpu"
library = "/opt/xpu/libaccelerator_xpu.so"
request_env = "XPU_REQUEST"
list_env = "XPU_VISIBLE_DEVICES"
templates = ["quarter", "half"]
limiter = "/opt/xpu/libxpu_limiter.so"
memory_limit_env = "XPU_MEMORY_LIMIT"
memory_limit_unit = "MiB"
compute_limit_env = "XPU_COMPUTE_LIMIT"
`+parentNode)
}
