package nvidia

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"sync"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/internal/dl"
	"github.com/davit-project/davit/devices/internal/host"
	"github.com/davit-project/davit/internal/config"
)

// Keys of a device's Properties.
const (
	propertyBrand       = "brand"
	propertyArch        = "computeCapability"
	propertyCUDA        = "cudaVersion"
	propertyGPUInstance = "gpuInstance"
)

// card is a GPU, with what only discovery needs to know of it.
type card struct {
	devices.Device
	handle handle
	// minor is that of the GPU's node, and seldom its index.
	minor uint32
	// links are the working NVLinks, by the address at which they end.
	links  map[string][]uint32
	fabric fabricHealth
}

// gpus returns each GPU, followed by its MIG devices.
func (b *backend) gpus() ([]devices.Device, error) {
	if err := b.start(); err != nil {
		return nil, err
	}
	var count uint32
	if r := b.nvml.count(&count); r != success {
		return nil, fmt.Errorf("%s cannot count the GPUs: %s; see dmesg", b.nvml.Path, b.nvml.describe(r))
	}
	if err := config.CheckDeviceCount(int(count)); err != nil {
		return nil, err
	}
	cards := make([]*card, count)
	for index := range cards {
		cards[index] = b.describeGPU(index, len(cards))
	}
	if !b.host.WithoutHealth {
		b.nvml.checkHealth(cards)
	}
	cards = b.withUncounted(cards)
	capabilities := sync.OnceValue(b.capabilities)
	var all []devices.Device
	for _, gpu := range cards {
		if !gpu.Lost() && count > 1 && b.isWSL() {
			gpu.ListItems = []devices.ListItem{{Variable: "CUDA_VISIBLE_DEVICES", Value: gpu.UUID}}
		}
		all = append(all, gpu.Device)
		if gpu.Split {
			all = append(all, b.migDevices(gpu, capabilities())...)
		}
	}
	return all, nil
}

// identify fills in a GPU's UUID and device node, without which it is lost. count is the number of GPUs on the host.
func (b *backend) identify(gpu *card, count int) error {
	r := b.nvml.handleByIndex(uint32(*gpu.Index), &gpu.handle)
	if r == success {
		gpu.UUID, r = b.nvml.uuid.of(gpu.handle, uuidBytes)
	}
	if r == success && b.isWSL() {
		gpu.Nodes = []string{wslNode}
		return nil
	}
	// Under nvgpu there is no minor, and the host's lists name the nodes.
	if r == success && isNVGPU(b.modelOf(gpu.handle)) {
		return nil
	}
	if r == success {
		r = b.findMinor(gpu, count)
	}
	// A GPU that has fallen off the bus may keep its handle and its name.
	if r == success && b.nvml.memory.status(gpu.handle) == gpuIsLost {
		r = gpuIsLost
	}
	if r != success {
		return errors.New(b.nvml.describe(r))
	}
	node := fmt.Sprint(gpuNodePrefix, gpu.minor)
	if !b.ensureNode(node, driverMajor, uint64(gpu.minor), 0o666) {
		return fmt.Errorf("%s %w", node, errNoNode)
	}
	gpu.Nodes = []string{node}
	return nil
}

func (b *backend) modelOf(h handle) string {
	model, _ := b.nvml.name.of(h, nameBytes)
	return model
}

// findMinor turns to the kernel for a GPU whose minor NVML does not know.
func (b *backend) findMinor(gpu *card, count int) result {
	r := b.nvml.minorNumber(gpu.handle, &gpu.minor)
	if r != notSupported {
		return r
	}
	for _, address := range b.host.System.List(gpuInfoDir) {
		info := b.kernelInfo(address)
		if minor, err := strconv.ParseUint(info[infoMinor], 10, 32); err == nil && info[infoUUID] == gpu.UUID {
			gpu.minor = uint32(minor)
			return success
		}
	}
	if count == 1 && len(b.boundCards()) <= 1 {
		gpu.minor = 0
		return success
	}
	return r
}

func (b *backend) describeGPU(index, count int) *card {
	n := b.nvml
	gpu := &card{Device: host.NewDevice(index)}
	gpu.DriverVersion = n.version()
	if err := b.identify(gpu, count); err != nil {
		gpu.Health = host.Lost(err.Error())
		if !errors.Is(err, errNoNode) {
			gpu.Health.Remedy = devices.Reset
		}
		return gpu
	}
	h := gpu.handle
	gpu.Model = b.modelOf(h)
	if isIntegrated(gpu.Device) {
		gpu.Properties[devices.Integrated] = "true"
	}
	gpu.FirmwareVersion, _ = n.vbios.of(h, vbiosBytes)
	gpu.Split = b.inMIGMode(h)
	b.describeSize(&gpu.Device, h)
	_, hasLinks := n.linkState.of(h, 0)
	gpu.Abilities = host.Abilities(map[devices.Ability]bool{
		devices.CanPartition: n.mig != nil && n.migMode != nil && n.migMode(h, new(uint32), new(uint32)) == success,
		devices.CanLink:      hasLinks,
		devices.CanMeasure:   true,
		devices.CanLimit:     b.whyNoLimit(gpu.Device) == nil,
		devices.CanSnapshot:  hasCheckpoints(gpu.DriverVersion) && !b.isWSL() && !isIntegrated(gpu.Device),
	})
	b.describeChip(&gpu.Device, h)
	b.describeBus(&gpu.Device, h)
	b.describeFabric(gpu)
	return gpu
}

func (b *backend) describeChip(gpu *devices.Device, h handle) {
	n := b.nvml
	if cuda := n.cuda(); cuda != "" {
		gpu.Properties[propertyCUDA] = cuda
	}
	cores, ok := n.cores.of(h)
	if ok {
		gpu.Properties["cudaCores"] = fmt.Sprint(cores)
	}
	if brand, ok := n.brand.of(h); ok && int(brand) < len(brands) {
		gpu.Properties[propertyBrand] = brands[brand]
	}
	var major, minor int32
	if n.computeCapability != nil && n.computeCapability(h, &major, &minor) == success {
		gpu.Properties[propertyArch] = fmt.Sprintf("%d.%d", major, minor)
		gpu.ComputeUnits = cmp.Or(gpu.ComputeUnits, multiprocessors(int(cores), major, minor))
	}
}

func (b *backend) describeBus(gpu *devices.Device, h handle) {
	info, _ := b.nvml.pci.of(h)
	b.host.PlaceOnBus(gpu, dl.String(info.BusID[:]))
	if gpu.PCI == nil {
		return
	}
	if generation, ok := b.nvml.pcieGeneration.of(h); ok {
		gpu.PCI.Generation = int(generation)
	}
	if width, ok := b.nvml.pcieWidth.of(h); ok {
		gpu.PCI.Width = int(width)
	}
	gpu.Nodes = append(gpu.Nodes, b.host.DRMNodes(host.PCIDir(gpu.PCI.Address))...)
}

func (b *backend) describeSize(device *devices.Device, h handle) {
	device.MemoryBytes, _, _ = b.nvml.memoryOf(h)
	if a, ok := b.nvml.attributes.of(h); ok {
		device.ComputeUnits = int(a.MultiprocessorCount)
		// Without the capability nodes, a MIG device's memory cannot be asked for directly.
		device.MemoryBytes = cmp.Or(device.MemoryBytes, a.MemorySizeMB<<20)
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
