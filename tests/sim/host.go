package sim

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

const configFile = "/etc/davit/config.toml"

// StateDir is the state_dir of a host's config.
const StateDir = "/var/lib/davit"

// Host is a simulated host. Its methods take paths below Root, and keep the first error for Err.
type Host struct {
	Root string
	err  error
	// cards counts DRM devices, which all vendors number together.
	cards int
	// entries counts the nodes that ClassEntry made, and rdmaDevices the cards that RDMA did.
	entries, rdmaDevices int
	attributes           []*attribute
}

// Err returns the first error of any method.
func (h *Host) Err() error { return h.err }

func (h *Host) check(err error) {
	if h.err == nil {
		h.err = err
	}
}

// Path returns where a file of the host really is.
func (h *Host) Path(name string) string { return filepath.Join(h.Root, name) }

// ConfigFile is the path to give to --config.
func (h *Host) ConfigFile() string { return h.Path(configFile) }

// Configure adds a file to the host's config.d.
func (h *Host) Configure(name, content string) {
	h.Write("/etc/davit/config.d/"+name+".toml", content)
}

// vacate makes room for a new file, which leaves mounts of the old one alone, as a package manager does.
func (h *Host) vacate(name string) string {
	h.Mkdir(path.Dir(name))
	h.Remove(name)
	return h.Path(name)
}

func (h *Host) has(name string) bool {
	_, err := os.Lstat(h.Path(name))
	return err == nil
}

// Mkdir makes a directory with its parents.
func (h *Host) Mkdir(name string) { h.check(os.MkdirAll(h.Path(name), 0o755)) }

// Remove deletes a file or a tree.
func (h *Host) Remove(name string) { h.check(os.RemoveAll(h.Path(name))) }

// Write makes a file.
func (h *Host) Write(name, content string) {
	h.check(os.WriteFile(h.vacate(name), []byte(content), 0o644))
}

// Program makes a script that prints a line.
func (h *Host) Program(name, says string) {
	h.check(os.WriteFile(h.vacate(name), fmt.Appendf(nil, "#!/bin/sh\necho '%s'\n", says), 0o755))
}

// Symlink makes a link with exactly this target.
func (h *Host) Symlink(target, name string) { h.check(os.Symlink(target, h.vacate(name))) }

// RelativeLink makes a relative link to an absolute target, as sysfs has them.
func (h *Host) RelativeLink(target, name string) {
	relative, err := filepath.Rel(path.Dir(name), target)
	h.check(err)
	h.Symlink(relative, name)
}

// Node makes a character device. No driver is behind it, so opening it gives ENXIO
// where the device cgroup allows it, and EPERM where it does not.
func (h *Host) Node(name string, major, minor int) {
	file := h.vacate(name)
	h.check(unix.Mknod(file, unix.S_IFCHR, int(unix.Mkdev(uint32(major), uint32(minor)))))
	h.check(os.Chmod(file, 0o666))
}

// Set changes one key of a simulated driver's state. See csrc/sim.h.
func (h *Host) Set(driver, key, value string) { h.Write("/sim/"+driver+"/"+key, value) }

// PCIFunction is a device on the simulated bus.
type PCIFunction struct {
	Address        string
	Vendor, Device uint16
	Class          uint32
	Driver         string
	NUMANode       int
	// Bridges lead from the host bridge of the NUMA node to the device.
	Bridges []string
}

// PCI makes a function's sysfs directory, and returns it.
func (h *Host) PCI(f PCIFunction) string {
	dir := path.Join(fmt.Sprintf("/sys/devices/pci0000:%02x", f.NUMANode*0x80), strings.Join(f.Bridges, "/"), f.Address)
	for name, value := range map[string]string{
		"vendor":         fmt.Sprintf("0x%04x", f.Vendor),
		"device":         fmt.Sprintf("0x%04x", f.Device),
		"class":          fmt.Sprintf("0x%06x", f.Class),
		"numa_node":      fmt.Sprint(f.NUMANode),
		"local_cpulist":  fmt.Sprintf("%d-%d", f.NUMANode*32, f.NUMANode*32+31),
		"max_link_speed": "32.0 GT/s PCIe",
		"max_link_width": "16",
		"reset":          "",
	} {
		h.Write(dir+"/"+name, value+"\n")
	}
	h.RelativeLink(dir, "/sys/bus/pci/devices/"+f.Address)
	if f.Driver != "" {
		h.Bind(dir, "pci", f.Driver)
	}
	return dir
}

// Bind gives the device with this sysfs directory to a driver, and takes it from the one that had it.
func (h *Host) Bind(dir, bus, driver string) {
	if earlier, err := os.Readlink(h.Path(dir + "/driver")); err == nil {
		h.Remove(path.Join(dir, earlier, path.Base(dir)))
	}
	driverDir := "/sys/bus/" + bus + "/drivers/" + driver
	h.RelativeLink(dir, driverDir+"/"+path.Base(dir))
	h.RelativeLink(driverDir, dir+"/driver")
}

// DRM gives the device with this sysfs directory the next card and render node, with their
// by-path links under the name pathID, such as pci-0000:3b:00.0. It returns the render minor.
func (h *Host) DRM(sysfsDir, pathID string) int {
	const drmMajor, firstRenderMinor = 226, 128
	// card0 is the server's management controller, so card and render numbers differ.
	card, render := h.cards+1, firstRenderMinor+h.cards
	h.cards++
	for _, node := range []struct {
		prefix, link string
		minor        int
	}{{"card", "card", card}, {"renderD", "render", render}} {
		name := fmt.Sprint(node.prefix, node.minor)
		h.RelativeLink(sysfsDir, sysfsDir+"/drm/"+name+"/device")
		h.RelativeLink(sysfsDir+"/drm/"+name, "/sys/class/drm/"+name)
		h.RelativeLink(sysfsDir+"/drm/"+name, fmt.Sprintf("/sys/dev/char/%d:%d", drmMajor, node.minor))
		h.Write(sysfsDir+"/drm/"+name+"/uevent", fmt.Sprintf("MAJOR=%d\nMINOR=%d\nDEVNAME=dri/%s\n", drmMajor, node.minor, name))
		h.Node("/dev/dri/"+name, drmMajor, node.minor)
		h.Symlink("../"+name, "/dev/dri/by-path/"+pathID+"-"+node.link)
	}
	return render
}

// Process adds one to the host's /proc, in a container if it has an ID. From then on Davit
// sees only such processes, and none of the real machine's.
func (h *Host) Process(pid int, name, containerID string) {
	dir, cgroup := fmt.Sprint("/proc/", pid), "0::/user.slice\n"
	if containerID != "" {
		cgroup = "0::/machine.slice/libpod-" + containerID + ".scope/container\n"
	}
	stat := func(pid int, name string) string {
		return fmt.Sprintf("%d (%s) S%s 4711%s\n", pid, name, strings.Repeat(" 0", 18), strings.Repeat(" 0", 30))
	}
	// Whoever reads this /proc takes itself for its first process.
	h.Write("/proc/1/stat", stat(1, "init"))
	h.Symlink("1", "/proc/self")
	h.Write(dir+"/comm", name+"\n")
	h.Write(dir+"/cgroup", cgroup)
	h.Write(dir+"/stat", stat(pid, name))
}

// Get reads one key of a simulated driver's state.
func (h *Host) Get(driver, key string) string {
	value, _ := os.ReadFile(h.Path("/sim/" + driver + "/" + key))
	return string(value)
}

// KeepNoDriver switches off the copy of NVIDIA's running driver.
func (h *Host) KeepNoDriver() {
	h.Configure("keep", "[kind.\"nvidia.com/gpu\"]\nkeep_driver = false\n")
}
