package nvidia

import (
	"fmt"
	"strconv"
	"sync"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/internal/dl"
	"github.com/davit-project/davit/devices/internal/host"
	"github.com/davit-project/davit/internal/limits"
)

// Keys of a device's Properties.
const (
	propertyBrand = "brand"
	propertyArch  = "computeCapability"
	propertyCUDA  = "cudaVersion"
)

func (b *backend) gpus() ([]devices.Device, error) {
	var count uint32
	if r := b.nvml.count(&count); r != success {
		return nil, fmt.Errorf("%s cannot count the GPUs: %s; see dmesg", b.nvml.Path, b.nvml.describe(r))
	}
	if err := limits.CheckDevices(int(count)); err != nil {
		return nil, err
	}
	version, cuda, caps := b.nvml.version(), b.nvml.cuda(), sync.OnceValue(b.capabilityMinors)
	var all []devices.Device
	for index := range count {
		gpu := devices.Device{Name: strconv.Itoa(int(index)), Index: new(int(index)), DriverVersion: version, Properties: map[string]string{}}
		h, minor, problem := b.identify(&gpu)
		if problem != "" {
			gpu.Health = &devices.Health{State: devices.Lost, Problems: []string{problem}}
			all = append(all, gpu)
			continue
		}
		if cuda != "" {
			gpu.Properties[propertyCUDA] = cuda
		}
		b.describeGPU(&gpu, h)
		if b.isWSL() && count > 1 {
			gpu.ListItems = []devices.ListItem{{Variable: "CUDA_VISIBLE_DEVICES", Value: gpu.UUID}}
		}
		gpu.Split = b.inMIGMode(h)
		all = append(all, gpu)
		if gpu.Split {
			all = append(all, b.migDevices(gpu, h, minor, caps())...)
		}
	}
	return all, nil
}

// identify finds what a container cannot do without, or says why the GPU is lost.
func (b *backend) identify(gpu *devices.Device) (h handle, minor uint32, problem string) {
	r := b.nvml.handleByIndex(uint32(*gpu.Index), &h)
	if r == success {
		gpu.UUID, r = b.nvml.uuid.of(h, uuidBytes)
	}
	if r == success && b.isWSL() {
		gpu.Nodes = []string{wslNode}
		return h, 0, ""
	}
	if r == success {
		r = b.nvml.minorNumber(h, &minor)
	}
	if r != success {
		return 0, 0, b.nvml.describe(r)
	}
	// The minor is not the index.
	node := gpuNodePrefix + strconv.Itoa(int(minor))
	if !b.ensureNode(node, driverMajor, minor, 0o666) {
		return 0, 0, node + " is missing; `davit generate` makes it when run as root"
	}
	gpu.Nodes = []string{node}
	return h, minor, ""
}

func (b *backend) describeGPU(gpu *devices.Device, h handle) {
	n := b.nvml
	gpu.Model, _ = n.name.of(h, nameBytes)
	gpu.FirmwareVersion, _ = n.vbios.of(h, vbiosBytes)
	b.describeSize(gpu, h)
	if cores, ok := n.cores.of(h); ok {
		gpu.Properties["cudaCores"] = strconv.Itoa(int(cores))
	}
	if brand, ok := n.brand.of(h); ok && int(brand) < len(brands) {
		gpu.Properties[propertyBrand] = brands[brand]
	}
	var major, minor int32
	if n.computeCapability != nil && n.computeCapability(h, &major, &minor) == success {
		gpu.Properties[propertyArch] = fmt.Sprintf("%d.%d", major, minor)
		if cores, ok := n.cores.of(h); ok && gpu.ComputeUnits == 0 {
			gpu.ComputeUnits = multiprocessors(int(cores), major, minor)
		}
	}
	info, _ := n.pci.of(h)
	address, ok := host.ParsePCIAddress(dl.String(info.BusID[:]))
	if !ok {
		return
	}
	b.host.PlaceOnBus(gpu, address)
	if generation, ok := n.pcieGeneration.of(h); ok {
		gpu.PCI.Generation = int(generation)
	}
	if width, ok := n.pcieWidth.of(h); ok {
		gpu.PCI.Width = int(width)
	}
	gpu.Nodes = append(gpu.Nodes, b.host.DRMNodes(host.PCIDir(address))...)
}

func (b *backend) describeSize(device *devices.Device, h handle) {
	if m, ok := b.nvml.memory.of(h); ok {
		device.MemoryBytes = m.Total
	}
	if a, ok := b.nvml.attributes.of(h); ok {
		device.ComputeUnits = int(a.MultiprocessorCount)
		if device.MemoryBytes == 0 {
			// Without the capability nodes, a MIG device's memory cannot be asked for directly.
			device.MemoryBytes = a.MemorySizeMB << 20
		}
	}
}

// multiprocessors works out a whole GPU's count, which NVML gives only for MIG devices.
// It is 0 for an architecture whose cores per multiprocessor are not known here.
func multiprocessors(cores int, major, minor int32) int {
	each := 0
	switch version := major*10 + minor; {
	case version == 60, major == 7, version == 80:
		each = 64
	case major >= 5 && major <= 12:
		each = 128
	}
	if each == 0 || cores%each != 0 {
		return 0
	}
	return cores / each
}
