// Package intel is the back end for Intel GPUs and NPUs. Sysfs finds them, and Level Zero
// describes them where the host has it.
package intel

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/internal/dl"
	"github.com/davit-project/davit/devices/internal/host"
	"github.com/davit-project/davit/internal/text"
)

// The kinds that this back end serves.
const (
	GPUKind = "intel.com/gpu"
	NPUKind = "intel.com/npu"
)

const (
	loaderName        = "libze_loader.so.1"
	pciVendor         = 0x8086
	maskVariable      = "ZE_AFFINITY_MASK"
	hierarchyVariable = "ZE_FLAT_DEVICE_HIERARCHY"
	sysmanVariable    = "ZES_ENABLE_SYSMAN"
	orderVariable     = "ZE_ENABLE_PCI_ID_DEVICE_ORDER"
)

type backend struct {
	host.DMem
	host   host.Host
	family family
	ze     *levelZero
	// earlier holds the counters of the last measurement, from which rates follow.
	earlier map[handle]sample
}

// NewGPU returns the back end of intel.com/gpu.
func NewGPU(h host.Host) devices.Backend { return newBackend(h, gpus) }

// NewNPU returns the back end of intel.com/npu.
func NewNPU(h host.Host) devices.Backend { return newBackend(h, npus) }

func newBackend(h host.Host, f family) *backend {
	return &backend{DMem: host.NewDMem(h), host: h, family: f}
}

func (b *backend) open() (err error) {
	if b.ze == nil {
		b.ze, err = openLevelZero(b.host, b.family)
	}
	return err
}

func (b *backend) Libraries() []string { return append([]string{loaderName}, b.family.drivers...) }

func (b *backend) functions() []host.PCIFunction { return b.family.functions(b.host) }

// ListsOnce says that Level Zero lists its devices only when it starts.
func (*backend) ListsOnce() {}

// LibraryIsOptional says that sysfs alone can describe the devices if Level Zero crashes.
func (*backend) LibraryIsOptional() {}

func (b *backend) Examine() []devices.Concern {
	if !b.host.WithoutLibrary {
		return nil
	}
	return []devices.Concern{{
		ID: "level-zero", Minor: true,
		Problem: "Level Zero crashes, so the devices have no UUID, health or links; reinstall its loader and driver",
		Fixes:   [][]string{{"davit", "--verbose", "list"}},
	}}
}

func (b *backend) Absent() bool { return len(b.functions()) == 0 }

func (b *backend) Claims() []string { return b.host.NodesOfCards(b.functions()) }

func (b *backend) Footprint() host.Footprint {
	return host.Footprint{
		Cards:   b.host.Cards(pciVendor, b.family.class),
		Drivers: b.family.modules,
		Files:   dl.InDirs(b.host.LibraryPatterns(), "libze_*"),
	}
}

func (b *backend) Discover() (devices.Found, error) {
	found := devices.Found{Kind: devices.Kind{Rules: b.family.rules(b.host)}}
	functions := b.functions()
	// A card that another driver has, or that is lost, keeps its number.
	index := -1
	for _, function := range functions {
		dir := host.PCIDir(function.Address)
		if b.host.System.Exists(dir + "/physfn") {
			continue // a virtual function, which is listed with its card
		}
		index++
		if len(b.host.DRMNodes(dir)) == 0 {
			continue
		}
		if err := b.open(); err != nil {
			return found, err
		}
		found.Devices = append(found.Devices, b.describeCard(index, function.Address)...)
	}
	rankForMask(found.Devices, functions)
	return found, nil
}

// describeCard returns a card, its tiles and its SR-IOV functions.
func (b *backend) describeCard(index int, address string) []devices.Device {
	dir := host.PCIDir(address)
	known := b.ze.byAddress[address]
	card := b.describeFunction(strconv.Itoa(index), address)
	card.Index = new(index)
	mostFunctions, _ := b.host.System.Int(dir + "/sriov_totalvfs")
	card.Abilities = host.Abilities(map[devices.Ability]bool{
		devices.CanPartition: mostFunctions > 0,
		devices.CanLink:      known.core != 0 && b.ze.p2p != nil,
		devices.CanMeasure:   known.management != 0 || b.host.System.Exists(dir+"/hwmon"),
		devices.CanLimit:     b.CanLimit(card),
	})
	all := []devices.Device{card}

	tiles := b.ze.tiles.of(known.core)
	if known.core == 0 {
		tiles = make([]handle, len(b.host.System.Glob(dir+"/tile[0-9]*")))
	}
	if len(tiles) == 1 {
		tiles = nil // the only tile is the card itself
	}
	for i, tile := range tiles {
		part := devices.Device{
			Name: fmt.Sprintf("%d:%d", index, i), NUMANode: card.NUMANode, Health: card.Health,
			Partition:  &devices.Partition{Parent: card.Name, Type: "tile"},
			ListItems:  []devices.ListItem{{Part: new(i)}},
			Properties: map[string]string{},
		}
		part.Nodes = card.Nodes
		// Under another hierarchy or order, the same mask would mean another tile.
		part.Env = map[string]string{hierarchyVariable: "COMPOSITE", orderVariable: "1"}
		b.ze.describe(&part, tile)
		all = append(all, part)
	}

	for _, link := range b.host.System.Glob(dir + "/virtfn[0-9]*") {
		vfAddress, isFunction := text.ParsePCIAddress(path.Base(b.host.System.Resolve(link)))
		if !isFunction {
			continue // it has been removed since the link was listed
		}
		vf := b.describeFunction(card.Name+":vf"+strings.TrimPrefix(path.Base(link), "virtfn"), vfAddress)
		vf.Partition = &devices.Partition{Parent: card.Name, Type: "sriov", Template: vfTemplate, ID: vfAddress}
		vf.Abilities = host.Abilities(map[devices.Ability]bool{devices.CanLimit: b.CanLimit(vf)})
		if len(vf.Nodes) == 0 {
			// It still counts, or deleting its siblings would take it from a virtual machine unasked.
			vf.Partition.Busy = b.host.KernelDriver(vfAddress) != ""
			vf.Health = host.Lost("it has no DRM node: no graphics driver of the host has it")
		}
		all = append(all, vf)
	}
	return all
}

func (b *backend) describeFunction(name, address string) devices.Device {
	dir := host.PCIDir(address)
	device := devices.Device{Name: name, Properties: map[string]string{
		"deviceID": b.host.System.Text(dir + "/device"), "kernelDriver": b.host.KernelDriver(address),
	}}
	maps.DeleteFunc(device.Properties, func(_, value string) bool { return value == "" })
	device.Nodes = b.host.DRMNodes(dir)
	b.host.PlaceOnBus(&device, address)
	known, ok := b.ze.byAddress[address]
	if !ok {
		return device
	}
	flags := b.ze.describe(&device, known.core)
	device.Properties[devices.Integrated] = strconv.FormatBool(flags&flagIntegrated != 0)
	device.Properties["ecc"] = strconv.FormatBool(flags&flagECC != 0)
	if p, ok := b.ze.driverProperties.of(known.driver); ok && p.Version > 0 {
		device.DriverVersion = b.family.spellVersion(p.Version)
	}
	device.Health = b.ze.health(known)
	return device
}

// describe fills in what cards and tiles both have, and returns the property flags.
func (z *levelZero) describe(device *devices.Device, object handle) uint32 {
	p, ok := z.properties.of(object)
	if !ok {
		return 0
	}
	z.addCapabilities(device.Properties, object)
	device.Model = dl.String(p.Name[:])
	device.UUID = dl.UUID(p.UUID)
	device.ComputeUnits = int(p.UnitsPerSubslice * p.SubslicesPerSlice * p.Slices)
	for _, memory := range z.memories.of(object) {
		device.MemoryBytes += memory.TotalSize
	}
	return p.Flags
}

// rankForMask gives every device its entry in the affinity mask, if there are tiles. A mask
// hides whatever it does not name, so whole cards beside a tile must be in it too.
func rankForMask(all []devices.Device, bus []host.PCIFunction) {
	if !slices.ContainsFunc(all, func(d devices.Device) bool { return len(d.ListItems) > 0 }) {
		return
	}
	order := 0
	for i, device := range all {
		item := devices.ListItem{Variable: maskVariable, Ranked: true}
		if device.PCI != nil {
			order = slices.IndexFunc(bus, func(f host.PCIFunction) bool { return f.Address == device.PCI.Address })
		} else {
			item.Part = device.ListItems[0].Part // a tile, which follows its card
		}
		item.Order = order
		all[i].ListItems = []devices.ListItem{item}
	}
}
