package sim

import (
	"fmt"
	"os"
	"path"
)

// Families are accelerators that only sysfs describes, each as its kernel driver lays it out.
type Families struct {
	// Names are keys of families. Each gets Count devices, and they take turns on the bus and in /dev/accel.
	Names []string `toml:"names"`
	Count int      `toml:"count"`
}

// card is one device of a family in the making.
type card struct {
	*Host
	// number counts within the family, which has count cards, and slot across all of them.
	number, count, slot int
}

var families = map[string]func(card){
	"gaudi": func(c card) {
		dir := c.function(0x1da3, 0x1020, "habanalabs")
		c.gaudi(dir, c.Accel(dir))
		c.RDMA(dir, fmt.Sprint("hlib_", c.number), false)
	},
	// Intel's own build of the driver, on a kernel without the accel subsystem.
	"gaudi-virtual": func(c card) {
		dir := c.function(0x1da3, 0x1020, "habanalabs")
		number := c.Accel("")
		c.gaudi(fmt.Sprintf("/sys/devices/virtual/accel/accel%d/device", number), number)
		c.RDMA(dir, fmt.Sprint("hlib_", c.number), false)
	},
	"xdna": func(c card) {
		dir := c.function(0x1022, 0x17f0, "amdxdna")
		c.Accel(dir)
		c.Attributes(dir, map[string]string{"vbnv": "RyzenAI-npu4", "fw_version": "1.0.0.63"})
	},
	"neuron": func(c card) {
		c.function(0x1d0f, 0x7264, "neuron-driver")
		name := fmt.Sprint("neuron", c.number)
		c.Attributes(c.ClassEntry("", "neuron_device", name, name), map[string]string{
			"core_count": "2", "info/architecture/device_name": "Inferentia2",
			"info/serial_number": fmt.Sprintf("%016x", 0xa0b1c2d3e4f500+c.number),
			// They form a ring.
			"connected_devices": fmt.Sprintf("%d, %d", (c.number+c.count-1)%c.count, (c.number+1)%c.count),
		})
		c.check(os.Chmod(c.Path("/sys/devices/virtual/neuron_device/"+name+"/connected_devices"), 0o400))
		c.Write("/sys/module/neuron/version", "2.24.7.0\n")
	},
	"tpu-v4": func(c card) {
		name := fmt.Sprint("accel", 40+c.number)
		c.ClassEntry(c.function(0x1ae0, 0x005e, "tpu_common"), "accel", name, name)
	},
	"tpu7x":  func(c card) { c.vfio(0x1ae0, 0x0076) },
	"tpu-v5": func(c card) { c.vfio(0x1ae0, 0x0063) },
	// Google's virtual network card, handed to a program by VFIO.
	"gvnic": func(c card) { c.vfio(0x1ae0, 0x0042) },
	"tenstorrent": func(c card) {
		dir := c.function(0x1e52, 0x401e, "tenstorrent")
		entry := c.ClassEntry(dir, "tenstorrent", fmt.Sprint("tenstorrent!", c.number), fmt.Sprint("tenstorrent/", c.number))
		c.Attributes(entry, map[string]string{
			"tt_card_type": "n150", "tt_fw_bundle_ver": "18.5.0.0",
			"tt_asic_id": fmt.Sprintf("%016X", 0xfedcba98765400+c.number),
		})
		c.Write(dir+"/hwmon/hwmon4/temp1_input", "51250\n")
		c.Mkdir("/dev/hugepages-1G")
	},
	"qaic": func(c card) { c.Accel(c.function(0x17cb, 0xa100, "qaic")) },
	"hailo8": func(c card) {
		name := fmt.Sprint("hailo", c.number)
		c.ClassEntry(c.function(0x1e60, 0x2864, "hailo"), "hailo_chardev", name, name)
	},
	"hailo10": func(c card) {
		name := fmt.Sprint("h1x-", c.number)
		c.ClassEntry(c.function(0x1e60, 0x45c4, "hailo1x"), "hailo1x", name, name)
	},
	"coral": func(c card) {
		name := fmt.Sprint("apex_", c.number)
		c.Attributes(c.ClassEntry(c.function(0x1ac1, 0x089a, "apex"), "apex", name, name), map[string]string{
			"temp": "48050", "status": "ALIVE", "unique_id": fmt.Sprintf("%032x", 0xc0de00+c.number),
		})
	},
	"rknpu": func(c card) { c.DRM(c.platform("npu", "RKNPU"), fmt.Sprint("platform-npu", c.number)) },
	"mali":  func(c card) { c.DRM(c.platform("gpu", "panthor"), fmt.Sprint("platform-gpu", c.number)) },
	// An accelerator that Davit has never heard of.
	"unknown": func(c card) { c.Accel(c.function(0x1f00, 0x0001, "newcomer")) },
}

func (f Families) build(h *Host) {
	for number := range f.Count {
		for i, name := range f.Names {
			build, ok := families[name]
			if !ok {
				h.check(fmt.Errorf("there is no family %q", name))
				return
			}
			build(card{h, number, f.Count, number*len(f.Names) + i})
		}
	}
}

func (c card) address() string { return fmt.Sprintf("0001:%02x:00.0", c.slot) }

func (c card) function(vendor, device uint16, driver string) string {
	return c.PCI(PCIFunction{
		Address: c.address(), Vendor: vendor, Device: device, Class: 0x120000, Driver: driver, NUMANode: c.number % 2,
	})
}

func (c card) platform(name, driver string) string {
	dir := fmt.Sprintf("/sys/devices/platform/%d.%s", c.number, name)
	c.Bind(dir, "platform", driver)
	return dir
}

// gaudi numbers the modules against the devices, as they often are on a real board.
func (c card) gaudi(dir string, number int) {
	c.Attributes(dir, map[string]string{
		"device_type": "GAUDI2", "status": "Operational", "module_id": fmt.Sprint(7 - c.number), "pci_addr": c.address(),
	})
	name := fmt.Sprint("accel_controlD", number)
	c.ClassEntry("", "accel", name, "accel/"+name)
}

func (c card) vfio(vendor, device uint16) {
	group := fmt.Sprint(30 + c.slot)
	dir := c.function(vendor, device, "vfio-pci")
	c.RelativeLink(dir, "/sys/kernel/iommu_groups/"+group+"/devices/"+path.Base(dir))
	c.ClassEntry("", "vfio", group, "vfio/"+group)
	c.Node("/dev/vfio/vfio", 10, 196)
}

// ClassEntry makes a device of a sysfs class below its hardware, if it has any, and returns its directory.
// It gets a node if devName, a path below /dev, is not empty.
func (h *Host) ClassEntry(hardware, class, name, devName string) string {
	const major = 234
	dir := "/sys/devices/virtual/" + class + "/" + name
	if hardware != "" {
		dir = hardware + "/" + class + "/" + name
		h.RelativeLink(hardware, dir+"/device")
	}
	h.RelativeLink(dir, "/sys/class/"+class+"/"+name)
	h.Write(dir+"/uevent", "")
	if devName != "" {
		h.entries++
		h.Write(dir+"/uevent", fmt.Sprintf("MAJOR=%d\nMINOR=%d\nDEVNAME=%s\n", major, h.entries, devName))
		h.Node("/dev/"+devName, major, h.entries)
		h.RelativeLink(dir, fmt.Sprintf("/sys/dev/char/%d:%d", major, h.entries))
	}
	return dir
}

// Accel gives hardware the first free node of /dev/accel, and returns its number.
func (h *Host) Accel(hardware string) int {
	for number := 0; ; number++ {
		if name := fmt.Sprint("accel", number); !h.has("/dev/accel/"+name) || h.err != nil {
			h.ClassEntry(hardware, "accel", name, "accel/"+name)
			return number
		}
	}
}

// Attributes writes files of sysfs.
func (h *Host) Attributes(dir string, values map[string]string) {
	for name, value := range values {
		h.Write(dir+"/"+name, value+"\n")
	}
}
