package host

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/text"
)

const pciDevices = "/sys/bus/pci/devices"

// Base classes of PCI functions.
const (
	DisplayClass     = 0x03
	MultimediaClass  = 0x04
	BridgeClass      = 0x06
	AcceleratorClass = 0x12
)

// PCIDir is a device's directory in sysfs.
func PCIDir(address string) string { return pciDevices + "/" + address }

// PCIFunction is one entry of the PCI bus.
type PCIFunction struct {
	Address string
	// Class is the base class, such as DisplayClass.
	Class uint8
	// Driver is the kernel driver that has it, or "".
	Driver string
}

// PCIFunctions lists one vendor's functions in bus order.
func (h Host) PCIFunctions(vendor uint16) []PCIFunction {
	return h.functionsIn(pciDevices, func(address string) bool {
		id, _ := h.System.Int(PCIDir(address) + "/vendor")
		return id == int64(vendor)
	})
}

// BoundTo lists the functions that a kernel driver has, in bus order. Unlike PCIFunctions, it reads no file
// of the others, of which a server has hundreds.
func (h Host) BoundTo(driver string) []PCIFunction {
	return h.functionsIn("/sys/bus/pci/drivers/"+driver, func(name string) bool {
		_, isAddress := text.ParsePCIAddress(name)
		return isAddress
	})
}

// functionsIn describes the wanted ones of the functions that a directory of sysfs names.
func (h Host) functionsIn(dir string, isWanted func(address string) bool) []PCIFunction {
	return lists.Map(lists.Filter(h.System.List(dir), isWanted), func(address string) PCIFunction {
		class, _ := h.System.Int(PCIDir(address) + "/class")
		// The subclass and the programming interface take the two lower bytes.
		return PCIFunction{Address: address, Class: uint8(class >> 16), Driver: h.KernelDriver(address)}
	})
}

// KernelDriver returns the name of the driver that has a function, or "".
func (h Host) KernelDriver(address string) string { return h.DriverOf(PCIDir(address)) }

// PCIID spells the IDs of the function with this sysfs directory as vendor:device. It is "" for other hardware.
func (h Host) PCIID(dir string) string {
	if _, isPCI := text.ParsePCIAddress(path.Base(dir)); !isPCI {
		return ""
	}
	vendor, _ := h.System.Int(dir + "/vendor")
	device, _ := h.System.Int(dir + "/device")
	return fmt.Sprintf("%04x:%04x", vendor, device)
}

// PlaceOnBus gives a device its PCI address, with what sysfs knows of that place.
// It takes any vendor's spelling, and leaves the device as it is for text that is no address.
func (h Host) PlaceOnBus(device *devices.Device, spelled string) {
	address, ok := text.ParsePCIAddress(spelled)
	if !ok {
		return
	}
	pci := &devices.PCI{Address: address}
	device.PCI = pci
	dir := h.System.Resolve(PCIDir(address))
	if dir == "" {
		return
	}
	if node, ok := h.System.Int(dir + "/numa_node"); ok && node >= 0 {
		device.NUMANode = new(int(node))
	}
	// The kernel says 255 for a width that it does not know.
	if width, ok := h.System.Int(dir + "/max_link_width"); ok && width > 0 && width <= 32 {
		pci.Width = int(width)
	}
	pci.Generation = generation(h.System.Text(dir + "/max_link_speed"))
	pci.CPUs = h.System.Text(dir + "/local_cpulist")
	for element := range strings.SplitSeq(path.Dir(dir), "/") {
		if _, isBridge := text.ParsePCIAddress(element); isBridge {
			pci.Bridges = append(pci.Bridges, element)
		} else if pci.Root == "" && strings.HasPrefix(element, "pci") && strings.Contains(element, ":") {
			pci.Root = element
		}
	}
}

// PlaceByNode is PlaceOnBus for the PCI function behind a character device, if there is one.
func (h Host) PlaceByNode(device *devices.Device, name string) {
	if node, ok := h.Dev.Node(name); ok && !node.Block {
		h.PlaceOnBus(device, path.Base(h.System.Resolve("/sys/dev/char/"+node.Numbers()+"/device")))
	}
}

// generation reads a speed such as "16.0 GT/s PCIe". It returns 0 for one that it does not know.
func generation(speed string) int {
	rate, _, _ := strings.Cut(speed, " ")
	return slices.Index([]string{"2.5", "5", "8", "16", "32", "64", "128"}, strings.TrimSuffix(rate, ".0")) + 1
}
