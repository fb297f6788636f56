package config

import (
	"io/fs"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// Declared is a kind that the config describes in full. Each row of the built-in table is one too.
type Declared struct {
	Kind string `toml:"kind"`
	// Model is a SysfsText if the block has Matchers.
	Model string `toml:"model"`
	// Nodes are the devices or, beside Matchers, narrow them.
	Nodes []string `toml:"nodes"`
	Matchers
	SysfsDetails
	// RunFlags are what an engine needs beside the device, because CDI cannot give it. `davit doctor` shows them.
	RunFlags []string `toml:"run_flags"`
	// WritableDirs are directories of the host that containers get if they exist.
	WritableDirs []string `toml:"writable_dirs"`
	// OptionalFiles are files of the host that containers get if they exist and are not empty.
	OptionalFiles []string `toml:"optional_files"`
	Additions
	Origin Origin `toml:"-"`
}

// Matchers find devices in sysfs. They are patterns. A device has to match one of each list that is not empty.
type Matchers struct {
	// Drivers are named as in /sys/bus/*/drivers.
	Drivers []string `toml:"drivers"`
	// Classes are directories of /sys/class, such as accel, or entries in them, such as drm/renderD*.
	Classes []string `toml:"classes"`
	// PCIIDs are spelled vendor:device, as `lspci -n` does.
	PCIIDs []string `toml:"pci_ids"`
}

// UsesSysfs reports whether there is any matcher.
func (m Matchers) UsesSysfs() bool { return len(m.Drivers)+len(m.Classes)+len(m.PCIIDs) > 0 }

// SysfsDetails say how to describe a device that Matchers found.
type SysfsDetails struct {
	// Modules are the kernel modules that a boot waits for, if the host has both the module and a card for it.
	Modules []string `toml:"modules"`
	// BusOrder numbers the devices from 0 by their place on the bus, and not as their nodes are numbered.
	BusOrder bool `toml:"bus_order"`
	// MoreClasses, spelled like Classes, add the nodes that the same hardware has there.
	MoreClasses []string    `toml:"more_classes"`
	MoreNodes   []SysfsText `toml:"more_nodes"`
	// Address gives the PCI address of a device that sysfs does not show below its hardware.
	Address  SysfsText `toml:"address"`
	UUID     SysfsText `toml:"uuid"`
	Firmware SysfsText `toml:"firmware"`
	// Temperature gives thousandths of a degree Celsius, where the hardware has no hwmon directory.
	Temperature SysfsText `toml:"temperature"`
	// A device is unhealthy if Status gives a text that is not in Healthy.
	Status     SysfsText            `toml:"status"`
	Healthy    []string             `toml:"healthy"`
	Properties map[string]SysfsText `toml:"properties"`
	// Links gives the numbers of the devices that Fabric joins this one to, with commas or spaces between them.
	Links  SysfsText `toml:"links"`
	Fabric string    `toml:"fabric"`
	// ListEnv gives the device's entry in each variable that lists all of a container's devices.
	ListEnv map[string]SysfsText `toml:"list_env"`
}

// SysfsText is text in which {number} stands for the device's number, {node} for its node, and any other {FILE}
// for the content of a file in the device's directory in /sys/class. There, device/ leads to its hardware.
type SysfsText string

// placeholder is compiled at its first use, because the hook starts with this package.
var placeholder = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\{[\w-][\w.-]*(/[\w-][\w.-]*)*\}`)
})

// Expand replaces each placeholder with its value. The result is empty if one of them has none.
func (t SysfsText) Expand(valueOf func(name string) string) string {
	isComplete := true
	expanded := placeholder().ReplaceAllStringFunc(string(t), func(match string) string {
		value := valueOf(strings.Trim(match, "{}"))
		isComplete = isComplete && value != ""
		return value
	})
	if !isComplete {
		return ""
	}
	return expanded
}

func (c *checker) declared(at key, d *Declared) {
	d.Origin = c.kindName(at.with("kind"), &d.Kind)
	c.pathPatterns(at.with("nodes"), d.Nodes)
	c.pathPatterns(at.with("writable_dirs"), d.WritableDirs)
	c.pathPatterns(at.with("optional_files"), d.OptionalFiles)
	c.additions(at, &d.Additions)
	switch {
	case d.UsesSysfs():
		c.matchers(at, &d.Matchers)
		c.sysfsDetails(at, &d.SysfsDetails)
		c.sysfsText(at.with("model"), (*SysfsText)(&d.Model))
	case len(d.Nodes) == 0:
		c.failf(at.with("nodes"),
			`[[declared]] needs nodes, like nodes = ["/dev/vendor[0-9]*"], or one of drivers, classes and pci_ids`)
	default:
		for field, value := range reflect.ValueOf(d.SysfsDetails).Fields() {
			if name := field.Tag.Get("toml"); !value.IsZero() {
				c.failf(at.with(name), "%s is for devices that are found in sysfs; add drivers, classes or pci_ids", name)
			}
		}
	}
}

func (c *checker) matchers(at key, m *Matchers) {
	c.patterns(at.with("drivers"), m.Drivers)
	for i, driver := range m.Drivers {
		if strings.Contains(driver, "/") {
			c.failf(at.with("drivers", strconv.Itoa(i)), "%q is not a driver's name; `lspci -k` shows those", driver)
		}
	}
	c.classes(at.with("classes"), m.Classes)
	idForm := regexp.MustCompile(`^[0-9a-f]{4}:([0-9a-f]{4}|.*[*?[].*)$`)
	for i, id := range m.PCIIDs {
		m.PCIIDs[i] = strings.ReplaceAll(strings.ToLower(strings.TrimSpace(id)), "0x", "")
		if !idForm.MatchString(m.PCIIDs[i]) {
			c.failf(at.with("pci_ids", strconv.Itoa(i)),
				"%q is not a PCI ID; write it as `lspci -n` does, like \"1ac1:089a\" or \"1ac1:*\"", id)
		}
	}
	c.patterns(at.with("pci_ids"), m.PCIIDs)
}

func (c *checker) classes(at key, classes []string) {
	c.patterns(at, classes)
	for i, class := range classes {
		if !fs.ValidPath(class) || class == "." || strings.Count(class, "/") > 1 {
			c.failf(at.with(strconv.Itoa(i)),
				`%q is not a class; name a directory of /sys/class, like "accel", or its entries, like "drm/renderD*"`, class)
		}
	}
}

func (c *checker) sysfsDetails(at key, d *SysfsDetails) {
	c.classes(at.with("more_classes"), d.MoreClasses)
	for i, module := range d.Modules {
		d.Modules[i] = strings.ReplaceAll(strings.TrimSpace(module), "-", "_") // as the kernel spells it
	}
	for i := range d.MoreNodes {
		c.path(at.with("more_nodes", strconv.Itoa(i)), (*string)(&d.MoreNodes[i]))
		c.sysfsText(at.with("more_nodes", strconv.Itoa(i)), &d.MoreNodes[i])
	}
	c.sysfsText(at.with("address"), &d.Address)
	c.sysfsText(at.with("uuid"), &d.UUID)
	c.sysfsText(at.with("firmware"), &d.Firmware)
	c.sysfsText(at.with("temperature"), &d.Temperature)
	c.sysfsText(at.with("status"), &d.Status)
	if (d.Status == "") != (len(d.Healthy) == 0) {
		c.failf(at.with("status"), `status and healthy go together, like status = "{status}" and healthy = ["ALIVE"]`)
	}
	c.sysfsText(at.with("links"), &d.Links)
	if d.Fabric = strings.TrimSpace(d.Fabric); (d.Links == "") != (d.Fabric == "") {
		c.failf(at.with("links"), `links and fabric go together, like links = "{connected_devices}" and fabric = "NeuronLink"`)
	}
	c.sysfsTexts(at.with("properties"), d.Properties)
	c.sysfsTexts(at.with("list_env"), d.ListEnv)
	for _, name := range slices.Sorted(maps.Keys(d.ListEnv)) {
		c.variable(at.with("list_env", name), name)
	}
}

func (c *checker) sysfsTexts(at key, byName map[string]SysfsText) {
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		value := byName[name]
		c.sysfsText(at.with(name), &value)
		byName[name] = value
	}
}

func (c *checker) sysfsText(at key, t *SysfsText) {
	*t = SysfsText(strings.TrimSpace(string(*t)))
	if strings.ContainsAny(placeholder().ReplaceAllString(string(*t), ""), "{}\x00") {
		c.failf(at, "%q has a wrong placeholder; write {number}, {node} or a file in sysfs, like {device/serial}", *t)
	}
}
