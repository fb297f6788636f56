// Package amd is the back end for AMD GPUs and APUs. It reads KFD's sysfs tree and loads no library.
package amd

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/internal/dl"
	"github.com/davit-project/davit/devices/internal/host"
	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/text"
)

// Kind is what this back end serves.
const Kind = "amd.com/gpu"

const pciVendor = 0x1002

type backend struct {
	host host.Host
	host.DMem
}

// New returns the back end of amd.com/gpu.
func New(h host.Host) devices.Backend { return backend{h, host.NewDMem(h)} }

// cards returns the KFD nodes of every AMD GPU, by its address: one node, several in a partition mode, or none.
// A card that another driver has is there too, so that the numbers of the others stay the same.
func (b backend) cards() map[string][]node {
	byAddress := map[string][]node{}
	for _, function := range b.host.Cards(pciVendor, host.DisplayClass, host.AcceleratorClass) {
		byAddress[function.Address] = nil
	}
	for _, n := range gpuNodes(b.host.System) {
		// The render node of a card, or of an SR-IOV function, leads to its PCI function. A partition's does not.
		address, isFunction := text.ParsePCIAddress(path.Base(b.sysfsDir(n)))
		if !isFunction {
			address = n.cardAddress()
		}
		byAddress[address] = append(byAddress[address], n)
	}
	return byAddress
}

func (b backend) sysfsDir(n node) string {
	return b.host.System.Resolve("/sys/class/drm/" + n.renderName() + "/device")
}

func (b backend) Absent() bool {
	return !b.host.System.Exists("/sys/class/kfd") && len(b.host.PCIFunctions(pciVendor)) == 0
}

func (b backend) Footprint() host.Footprint {
	footprint := host.Footprint{
		Cards:   b.host.Cards(pciVendor, host.DisplayClass, host.AcceleratorClass),
		Drivers: []string{"amdgpu"},
		Nodes:   []string{"/dev/kfd"},
		Files:   dl.InDirs(append(b.host.LibraryPatterns(), "/opt/rocm/lib"), "libhsa*", "libamd*"),
	}
	// A partition's render node is not below its card.
	for _, n := range gpuNodes(b.host.System) {
		footprint.Nodes = append(footprint.Nodes, "/dev/dri/"+n.renderName())
	}
	return footprint
}

// Claims has the nodes that amdgpu keeps ready for partitions too, whether or not there are any.
func (b backend) Claims() []string {
	cards := b.host.Cards(pciVendor, host.DisplayClass, host.AcceleratorClass)
	return append(b.host.NodesOfCards(cards), b.host.DRMNames("/sys/devices/platform/amdgpu_xcp*")...)
}

func (b backend) Discover() (devices.Found, error) {
	var found devices.Found
	cards := b.cards()
	for index, address := range slices.Sorted(maps.Keys(cards)) {
		found.Devices = append(found.Devices, b.describe(index, address, cards[address])...)
	}
	found.Kind.Shared.Nodes = b.host.Dev.Nodes("/dev/kfd")
	found.Kind.Rules = rules.Rules{RequestEnv: "AMD_VISIBLE_DEVICES", NodeLinks: []string{host.DRMLinks}}
	if b.host.HostLibraries {
		const rocm = "/opt/rocm"
		dirs := slices.Concat(b.host.LibraryPatterns(),
			[]string{rocm + "/lib", "/opt/amdgpu/lib64", "/opt/amdgpu/lib/*-linux-gnu"}, dl.UsualDirs())
		found.Kind.Rules.Libraries = []rules.Search{
			{Dirs: dirs, Names: []string{"libhsa-runtime64.so.*"}, Required: true},
			{Dirs: dirs, Names: []string{
				"libhsakmt.so.*", "libamdhip64.so.*", "libamd_comgr.so.*", "libamd_smi.so.*", "librocm_smi64.so.*",
				"librocprofiler-register.so.*",
			}},
			// The image's Mesa uses this too, and breaks on an older one.
			{Dirs: dirs, Names: []string{"libdrm_amdgpu.so.1"}, General: true},
		}
		found.Kind.Rules.NeededDirs = dirs
		programDirs := append(b.host.ProgramPatterns(), rocm+"/bin", "/usr/bin")
		found.Kind.Rules.Programs = []rules.Search{{Dirs: programDirs, Names: []string{"rocminfo"}}}
	}
	return found, nil
}

// describe returns a card and its partitions, or nothing if no driver of the host has it.
func (b backend) describe(index int, address string, nodes []node) []devices.Device {
	system := b.host.System
	dir := host.PCIDir(address)
	gpu := host.NewDevice(index)
	gpu.Model = system.Text(dir + "/product_name")
	gpu.DriverVersion = system.Text("/sys/module/amdgpu/version")
	gpu.FirmwareVersion = system.Text(dir + "/vbios_version")
	gpu.Health = b.health(address)
	gpu.Nodes = b.host.DRMNodes(dir)
	b.host.PlaceOnBus(&gpu, address)
	isNorthbridge := func(label string) bool { return system.Text(label) == "vddnb" }
	// KFD gives only older APUs CPU cores. amdgpu shows the northbridge's voltage only on an APU.
	hasCores := len(nodes) > 0 && nodes[0].properties["cpu_cores_count"] > 0
	if hasCores || slices.ContainsFunc(system.Glob(dir+"/hwmon/hwmon*/in1_label"), isNorthbridge) {
		gpu.Properties[devices.Integrated] = "true"
	}
	gpu.Abilities = host.Abilities(map[devices.Ability]bool{
		devices.CanPartition: len(nodes) > 0 && len(b.modes(address, nodes)) > 0,
		devices.CanLink:      true,
		devices.CanMeasure:   true,
		devices.CanLimit:     b.CanLimit(gpu),
	})
	size, _ := system.Int(dir + "/mem_info_vram_total")
	gpu.MemoryBytes = uint64(size)
	if len(nodes) == 0 {
		if len(gpu.Nodes) == 0 {
			return nil
		}
		gpu.Properties["compute"] = "none: KFD does not list it"
		return []devices.Device{gpu}
	}
	first := nodes[0]
	gpu.UUID = first.uuid()
	gpu.Model = cmp.Or(gpu.Model, first.target(), system.Text(first.dir+"/name"))
	gpu.Properties["target"] = first.target()
	gpu.Properties["computePartition"] = system.Text(dir + "/current_compute_partition")
	gpu.Properties["memoryPartition"] = system.Text(dir + "/current_memory_partition")
	if hive := first.properties["hive_id"]; hive != 0 {
		gpu.Properties["hive"] = fmt.Sprintf("%016x", hive)
	}
	maps.DeleteFunc(gpu.Properties, func(_, value string) bool { return value == "" })

	// A card has the sum of what its KFD nodes have. Only where it has several are they partitions.
	var parts []devices.Device
	for i, n := range nodes {
		part := b.describePartition(gpu, i, n)
		gpu.Nodes = lists.Union(gpu.Nodes, part.Nodes)
		gpu.ComputeUnits += part.ComputeUnits
		if size == 0 {
			gpu.MemoryBytes += part.MemoryBytes
		}
		parts = append(parts, part)
	}
	if len(gpu.Nodes) == 0 {
		gpu.Health = parts[0].Health
	}
	gpu.Split = len(parts) > 1
	if !gpu.Split {
		parts = nil
	}
	return append([]devices.Device{gpu}, parts...)
}

func (b backend) describePartition(gpu devices.Device, number int, n node) devices.Device {
	mode := gpu.Properties["computePartition"]
	part := devices.Device{
		Name: fmt.Sprintf("%s:%d", gpu.Name, number), Model: gpu.Model, NUMANode: gpu.NUMANode,
		MemoryBytes: n.memoryBytes(b.host.System), ComputeUnits: n.computeUnits(),
		Access: devices.Access{Nodes: b.nodesOf(n)},
		Partition: &devices.Partition{
			Parent: gpu.Name, Type: "xcp", Template: mode, ID: fmt.Sprint(mode, "/", number),
			Busy: len(b.processes(n)) > 0,
		},
	}
	// Only newer kernels give each partition an ID of its own.
	if n.uuid() != gpu.UUID {
		part.UUID = n.uuid()
	}
	if len(part.Nodes) == 0 {
		part.Health = host.Withheld("/dev/dri/" + n.renderName() + " is missing")
	}
	return part
}

func (b backend) nodesOf(n node) []string {
	if dir := b.sysfsDir(n); dir != "" {
		return b.host.DRMNodes(dir)
	}
	const drmMajor = 226
	node := b.host.FindNode("/dev/dri/"+n.renderName(), fmt.Sprint(drmMajor, ":", n.properties["drm_render_minor"]), false)
	if node == "" {
		return nil
	}
	return []string{node}
}
