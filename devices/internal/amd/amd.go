// Package amd is the back end for AMD GPUs and APUs. It reads KFD's sysfs tree and loads no library.
package amd

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/internal/dl"
	"github.com/davit-project/davit/devices/internal/host"
	"github.com/davit-project/davit/devices/rules"
)

// Kind is what this back end serves.
const Kind = "amd.com/gpu"

const pciVendor = 0x1002

type backend struct{ host host.Host }

// New returns the back end of amd.com/gpu.
func New(h host.Host) devices.Backend { return backend{h} }

// card is one PCI function with its KFD nodes: one, several in a partition mode, or none if KFD lacks it.
type card struct {
	address string
	nodes   []node
}

// cards lists every AMD GPU in bus order, whichever driver has it, so that numbers stay put.
func (b backend) cards() []card {
	byAddress := map[string][]node{}
	for _, function := range b.host.PCIFunctions(pciVendor) {
		const displayClass, acceleratorClass = 0x03, 0x12
		if class := function.Class >> 8; class == displayClass || class == acceleratorClass {
			byAddress[function.Address] = nil
		}
	}
	for _, n := range gpuNodes(b.host.System) {
		// The render node of a card, or of an SR-IOV function, leads to its PCI function. A partition's does not.
		address, isFunction := host.ParsePCIAddress(path.Base(b.sysfsDir(n)))
		if !isFunction {
			address = n.cardAddress()
		}
		byAddress[address] = append(byAddress[address], n)
	}
	var cards []card
	for _, address := range slices.Sorted(maps.Keys(byAddress)) {
		cards = append(cards, card{address, byAddress[address]})
	}
	return cards
}

func (b backend) sysfsDir(n node) string {
	return b.host.System.Resolve("/sys/class/drm/" + n.renderName() + "/device")
}

func (b backend) Absent() bool {
	return !b.host.System.Exists("/sys/class/kfd") && len(b.host.PCIFunctions(pciVendor)) == 0
}

func (b backend) Discover() (devices.Found, error) {
	var found devices.Found
	for index, c := range b.cards() {
		found.Devices = append(found.Devices, b.describe(index, c)...)
	}
	found.Kind.Shared.Nodes = b.host.Dev.Nodes("/dev/kfd")
	found.Kind.Rules = rules.Rules{RequestEnv: "AMD_VISIBLE_DEVICES", NodeLinks: []string{host.DRMLinks}}
	if b.host.HostLibraries {
		const rocm = "/opt/rocm"
		dirs := append([]string{rocm + "/lib", "/opt/amdgpu/lib64", "/opt/amdgpu/lib/*-linux-gnu"}, dl.UsualDirs()...)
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
		found.Kind.Rules.Programs = []rules.Search{{Dirs: []string{rocm + "/bin", "/usr/bin"}, Names: []string{"rocminfo"}}}
	}
	return found, nil
}

// describe returns a card and its partitions, or nothing if no driver of the host has it.
func (b backend) describe(index int, c card) []devices.Device {
	system, dir := b.host.System, host.PCIDir(c.address)
	gpu := devices.Device{
		Name: strconv.Itoa(index), Index: new(index),
		Model:           system.Text(dir + "/product_name"),
		DriverVersion:   system.Text("/sys/module/amdgpu/version"),
		FirmwareVersion: system.Text(dir + "/vbios_version"),
		Properties:      map[string]string{},
		Abilities:       []devices.Ability{devices.CanLink, devices.CanMeasure},
		Health:          b.health(dir),
	}
	b.host.PlaceOnBus(&gpu, c.address)
	gpu.Nodes = b.host.DRMNodes(dir)
	if size, ok := system.Int(dir + "/mem_info_vram_total"); ok {
		gpu.MemoryBytes = uint64(size)
	}
	if len(c.nodes) == 0 {
		if len(gpu.Nodes) == 0 {
			return nil
		}
		gpu.Properties["compute"] = "none: KFD does not list it"
		return []devices.Device{gpu}
	}
	first, mode := c.nodes[0], system.Text(dir+"/current_compute_partition")
	gpu.UUID, gpu.Model = first.uuid(), cmp.Or(gpu.Model, first.target(), system.Text(first.dir+"/name"))
	gpu.Properties["target"], gpu.Properties["computePartition"] = first.target(), mode
	gpu.Properties["memoryPartition"] = system.Text(dir + "/current_memory_partition")
	if hive := first.properties["hive_id"]; hive != 0 {
		gpu.Properties["hive"] = fmt.Sprintf("%016x", hive)
	}
	if first.properties["cpu_cores_count"] > 0 {
		gpu.Properties["integrated"] = "true"
	}
	maps.DeleteFunc(gpu.Properties, func(_, value string) bool { return value == "" })
	if len(b.modes(c)) > 0 {
		gpu.Abilities = append([]devices.Ability{devices.CanPartition}, gpu.Abilities...)
	}

	var parts []devices.Device
	var memory uint64
	for i, n := range c.nodes {
		part := devices.Device{
			Name: fmt.Sprintf("%d:%d", index, i), Model: gpu.Model, NUMANode: gpu.NUMANode,
			MemoryBytes: n.memoryBytes(system), ComputeUnits: n.computeUnits(),
			Partition: &devices.Partition{Parent: gpu.Name, Type: "xcp", Template: mode, ID: fmt.Sprint(mode, "/", i), Busy: len(b.processes(n)) > 0},
		}
		// Only newer kernels give each partition an ID of its own.
		if n.uuid() != gpu.UUID {
			part.UUID = n.uuid()
		}
		if part.Nodes = b.nodesOf(n); len(part.Nodes) == 0 {
			part.Health = &devices.Health{State: devices.Lost, Problems: []string{"/dev/dri/" + n.renderName() + " is missing"}}
		}
		for _, name := range part.Nodes {
			if !slices.Contains(gpu.Nodes, name) {
				gpu.Nodes = append(gpu.Nodes, name)
			}
		}
		gpu.ComputeUnits += part.ComputeUnits
		memory += part.MemoryBytes
		parts = append(parts, part)
	}
	gpu.MemoryBytes = cmp.Or(gpu.MemoryBytes, memory)
	if len(gpu.Nodes) == 0 {
		gpu.Health = parts[0].Health
	}
	if gpu.Split = len(parts) > 1; !gpu.Split {
		parts = nil
	}
	return append([]devices.Device{gpu}, parts...)
}

func (b backend) nodesOf(n node) []string {
	if dir := b.sysfsDir(n); dir != "" {
		return b.host.DRMNodes(dir)
	}
	return b.host.Dev.Nodes("/dev/dri/" + n.renderName())
}

// health is known only for cards with error reporting, whose files have lines like "ue: 0".
func (b backend) health(dir string) *devices.Health {
	files := b.host.System.Glob(dir + "/ras/*_err_count")
	if len(files) == 0 {
		return nil
	}
	var problems []string
	for _, file := range files {
		if count := parseProperties(b.host.System.Text(file))["ue:"]; count > 0 {
			problems = append(problems, fmt.Sprintf("%d uncorrectable errors in %s", count, strings.TrimSuffix(path.Base(file), "_err_count")))
		}
	}
	return devices.HealthOf(problems)
}
