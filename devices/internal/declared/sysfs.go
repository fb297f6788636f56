package declared

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/internal/host"
	"github.com/davit-project/davit/internal/config"
	"github.com/davit-project/davit/internal/lists"
)

// bySysfs is the back end of a block with matchers: each piece of hardware that matches is a device.
type bySysfs struct{ common }

func (b bySysfs) Absent() bool { return len(b.offered()) == 0 }

func (b bySysfs) Claims() (nodes []string) {
	for _, u := range b.units() {
		nodes = slices.Concat(nodes, lists.Map(u.entries, func(e entry) string { return e.name }), b.moreNodes(u))
	}
	return nodes
}

func (b bySysfs) Footprint() host.Footprint {
	return host.Footprint{
		Cards: b.host.CardsOfModules(b.block.Modules), Drivers: b.block.Modules,
		Nodes: b.Claims(), Names: b.block.WritableDirs, Files: b.block.OptionalFiles,
	}
}

func (b bySysfs) Discover() (devices.Found, error) {
	found := devices.Found{Kind: b.kind()}
	for _, u := range b.offered() {
		device, err := b.describe(u)
		if err != nil {
			return found, err
		}
		found.Devices = append(found.Devices, device)
		if u.class == vfioClass {
			found.Kind.Shared.Nodes = b.host.Dev.Nodes("/dev/vfio/vfio")
		}
	}
	if b.host.Repair && b.block.Links != "" {
		b.keepLinks()
	}
	return found, nil
}

// number gives each unit the number of its node or, failing that, its place in bus order.
// There, a card with one of the PCI IDs keeps its place without a driver.
func (b bySysfs) number(units []unit) {
	numbers, ok := ownNumbers(lists.Map(units, func(u unit) string { return u.name }))
	if !ok || b.block.BusOrder {
		places := lists.Map(units, unit.place)
		if len(b.block.PCIIDs) > 0 {
			functions := lists.Map(b.host.System.Glob(host.PCIDir("*")), b.host.System.Resolve)
			places = append(places, lists.Filter(functions, b.hasPCIID)...)
		}
		places = slices.Compact(slices.SortedFunc(slices.Values(places), compareOnBus))
		numbers = lists.Map(units, func(u unit) int { return slices.Index(places, u.place()) })
	}
	for i := range units {
		units[i].number = numbers[i]
	}
}

// offered leaves out the hardware whose node /dev lacks. In a container, sysfs shows the whole machine.
func (b bySysfs) offered() []unit {
	return lists.Filter(b.units(), func(u unit) bool { return u.node != "" })
}

// moreNodes also returns those that /dev lacks.
func (b bySysfs) moreNodes(u unit) (nodes []string) {
	for _, source := range b.block.MoreNodes {
		if node := b.expand(source, u); node != "" {
			nodes = append(nodes, path.Clean(node))
		}
	}
	return nodes
}

func (b bySysfs) describe(u unit) (devices.Device, error) {
	read := func(t config.SysfsText) string { return b.expand(t, u) }
	device := host.NewDevice(u.number)
	driver := b.host.DriverOf(u.hardware)
	device.Model = cmp.Or(read(config.SysfsText(b.block.Model)), driver)
	device.UUID = read(b.block.UUID)
	device.FirmwareVersion = read(b.block.Firmware)
	device.DriverVersion = b.driverVersion(u.entry)
	b.host.PlaceOnBus(&device, path.Base(u.hardware))
	if name := path.Base(u.name); strings.Trim(name, "0123456789") != "" {
		device.Aliases = []string{devices.SafeName(name)}
	}
	device.Properties["driver"] = driver
	for name, source := range b.block.Properties {
		device.Properties[name] = read(source)
	}
	maps.DeleteFunc(device.Properties, func(_, value string) bool { return value == "" })
	hasSensors := b.block.Temperature != "" || u.hardware != "" && b.host.System.Exists(u.hardware+"/hwmon")
	device.Abilities = host.Abilities(map[devices.Ability]bool{devices.CanMeasure: hasSensors, devices.CanLink: b.block.Links != ""})

	for _, e := range lists.Filter(u.entries, func(e entry) bool { return e.node != "" }) {
		b.host.AddNode(&device.Access, e.node, e.node)
	}
	for _, node := range b.moreNodes(u) {
		// A block may name a symlink, or a node of its own making. But accel1 under the name accel0 is another card's.
		name := b.host.KernelName(node)
		isAnothers := name != node && stemOf(name) == stemOf(node)
		if _, exists := b.host.Dev.Node(node); exists && !isAnothers {
			b.host.AddNode(&device.Access, node, node)
		}
	}
	device.Health = b.health(read(b.block.Status))
	for _, variable := range slices.Sorted(maps.Keys(b.block.ListEnv)) {
		source := b.block.ListEnv[variable]
		value := read(source)
		// A list that lacks a device, or has one too many, would send the workload to the wrong ones.
		if value == "" || strings.ContainsAny(value, ",\n\x00") {
			return device, fmt.Errorf("%s needs one entry in %s, but %s gives %q in %s; see dmesg, or check list_env",
				u.node, variable, source, value, u.dir)
		}
		device.ListItems = append(device.ListItems, devices.ListItem{Variable: variable, Value: value})
	}
	return device, nil
}

func (b bySysfs) health(status string) *devices.Health {
	isStatus := func(healthy string) bool { return strings.EqualFold(strings.TrimSpace(healthy), status) }
	switch {
	case status == "":
		return nil
	case slices.ContainsFunc(b.block.Healthy, isStatus):
		return devices.HealthOf(nil)
	}
	return devices.HealthOf([]string{"its status is " + status})
}

func (b bySysfs) driverVersion(e entry) string {
	if e.hardware != "" {
		return b.host.System.Text(e.hardware + "/driver/module/version")
	}
	versions := lists.Map(b.block.Modules, func(module string) string {
		return b.host.System.Text("/sys/module/" + module + "/version")
	})
	return cmp.Or(versions...)
}

func (b bySysfs) Measure(of []devices.Device) (readings []devices.Reading, err error) {
	for _, u := range b.units() {
		device, isWanted := lists.Find(of, func(d devices.Device) bool { return *d.Index == u.number })
		if !isWanted {
			continue
		}
		reading := devices.Reading{Device: device.Name}
		b.host.ReadSensors(u.place(), &reading)
		if thousandths, err := strconv.Atoi(b.expand(b.block.Temperature, u)); err == nil {
			reading.TemperatureCelsius = new(float64(thousandths) / 1000)
		}
		readings = append(readings, reading)
	}
	return readings, nil
}

func (b bySysfs) expand(t config.SysfsText, u unit) string {
	return t.Expand(func(name string) string {
		switch file, isParents := strings.CutPrefix(name, "device/"); {
		case name == "number":
			return strconv.Itoa(u.number)
		case name == "node":
			return cmp.Or(u.node, u.name)
		case isParents && u.parent != "":
			return b.host.System.Text(u.parent + "/" + file)
		}
		return b.host.System.Text(u.dir + "/" + name)
	})
}
