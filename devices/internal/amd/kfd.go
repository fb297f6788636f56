package amd

import (
	"fmt"
	"path"
	"strconv"
	"strings"

	"github.com/davit-project/davit/devices/internal/host"
	"github.com/davit-project/davit/internal/sys/hostfs"
)

const kfdDir = "/sys/class/kfd/kfd"

// properties is a KFD file of "name number" lines. IDs use all 64 bits.
type properties map[string]uint64

func parseProperties(text string) properties {
	found := properties{}
	for line := range strings.Lines(text) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		if n, err := strconv.ParseUint(value, 10, 64); err == nil {
			found[name] = n
		}
	}
	return found
}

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
		if n := (node{id, dir, parseProperties(system.Text(dir + "/properties"))}); n.properties["simd_count"] > 0 {
			nodes = append(nodes, n)
		}
	}
	return nodes
}

// cardAddress leaves out the function, in which partitions count up.
func (n node) cardAddress() string {
	location := n.properties["location_id"]
	return host.PCIAddress(uint32(n.properties["domain"]), uint32(location>>8&0xff), uint32(location>>3&0x1f), 0)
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

func (n node) children(system hostfs.FS, folder string) []properties {
	var all []properties
	for _, name := range system.List(n.dir + "/" + folder) {
		all = append(all, parseProperties(system.Text(path.Join(n.dir, folder, name, "properties"))))
	}
	return all
}
