package amd

import (
	"fmt"
	"path"
	"strconv"

	"github.com/davit-project/davit/devices/internal/host"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/sys/hostfs"
	"github.com/davit-project/davit/internal/text"
)

// kfdDir is where KFD, the compute half of the amdgpu kernel driver, shows its nodes and processes.
const kfdDir = "/sys/class/kfd/kfd"

// properties is a KFD file of "name number" lines. IDs use all 64 bits.
type properties map[string]uint64

// node is a GPU, or one compute partition, in KFD's topology.
type node struct {
	id  uint64
	dir string
	properties
}

func gpuNodes(system hostfs.FS) []node {
	var nodes []node
	for _, dir := range system.Glob(kfdDir + "/topology/nodes/[0-9]*") {
		id, _ := strconv.ParseUint(path.Base(dir), 10, 64)
		n := node{id, dir, host.ParseNumbers(system.Text(dir + "/properties"))}
		if n.properties["simd_count"] > 0 {
			nodes = append(nodes, n)
		}
	}
	return nodes
}

// cardAddress leaves out the function, in which partitions count up.
func (n node) cardAddress() string {
	const functionMask = 0x7
	return text.PCIAddressOfID(uint32(n.properties["domain"]), uint32(n.properties["location_id"]&^functionMask))
}

func (n node) renderName() string { return fmt.Sprint("renderD", n.properties["drm_render_minor"]) }

// uuid is spelled as ROCR_VISIBLE_DEVICES takes it.
func (n node) uuid() string {
	if id := n.properties["unique_id"]; id != 0 {
		return fmt.Sprintf("GPU-%016x", id)
	}
	return ""
}

func (n node) computeUnits() int {
	if perUnit := n.properties["simd_per_cu"]; perUnit > 0 {
		return int(n.properties["simd_count"] / perUnit)
	}
	return 0
}

// target is the compiler's name for the chip: 90010 is gfx90a.
func (n node) target() string {
	if v := n.properties["gfx_target_version"]; v > 0 {
		return fmt.Sprintf("gfx%d%x%x", v/10000, v/100%100, v%100)
	}
	return ""
}

func (n node) memoryBytes(system hostfs.FS) uint64 {
	const publicVRAM, privateVRAM = 1, 2
	var total uint64
	for _, bank := range n.children(system, "mem_banks") {
		if heap := bank["heap_type"]; heap == publicVRAM || heap == privateVRAM {
			total += bank["size_in_bytes"]
		}
	}
	return total
}

func (n node) children(system hostfs.FS, directory string) []properties {
	return lists.Map(system.List(n.dir+"/"+directory), func(name string) properties {
		return host.ParseNumbers(system.Text(path.Join(n.dir, directory, name, "properties")))
	})
}
