package nvidia

import (
	"errors"
	"log/slog"
	"os"
	"os/exec"
	"path"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/internal/host"
	"github.com/davit-project/davit/internal/sys/files"
	"github.com/davit-project/davit/internal/sys/hostfs"
	"github.com/davit-project/davit/internal/text"
)

const (
	gpuNodePrefix = "/dev/nvidia"
	uvmModule     = "nvidia-uvm"
	uvmNode       = "/dev/" + uvmModule
	driverMajor   = 195
	controlMinor  = 255
	modesetMinor  = 254
)

var errNoNode = errors.New("is missing; `davit generate` makes it when run as root")

// controlNodes returns the nodes that come with every GPU. The driver does not make them by itself.
func (b *backend) controlNodes() []string {
	b.ensureNode("/dev/nvidiactl", driverMajor, controlMinor, 0o666)
	mayLoad := b.host.Repair && !b.host.KeepModules
	// Vulkan needs this one to present, and on a host without a display nothing else loads it.
	const modesetDir = "/sys/module/nvidia_modeset"
	if mayLoad && !b.host.System.Exists(modesetDir) {
		b.loadModule("nvidia-modeset")
	}
	if b.host.System.Exists(modesetDir) {
		b.ensureNode("/dev/nvidia-modeset", driverMajor, modesetMinor, 0o666)
	}
	major, loaded := b.majors()[uvmModule]
	if !loaded && mayLoad {
		b.loadModule(uvmModule)
		major, loaded = b.majors()[uvmModule]
	}
	if loaded {
		b.ensureNode(uvmNode, major, 0, 0o666)
		b.ensureNode("/dev/nvidia-uvm-tools", major, 1, 0o666)
	}
	if !b.host.Dev.Exists(uvmNode) {
		slog.Warn("/dev/nvidia-uvm is missing, and CUDA needs it; " +
			"run `modprobe nvidia-uvm` and `davit generate` as root")
	}
	return b.host.Dev.Nodes("/dev/nvidiactl", uvmNode, "/dev/nvidia-uvm-tools", "/dev/nvidia-modeset")
}

// loadModule runs modprobe inside the root that has the modules: a driver container's, or the host's.
func (b *backend) loadModule(name string) {
	for _, root := range slices.Compact([]hostfs.FS{b.host.Driver, b.host.System}) {
		found := root.Glob(text.JoinEach(words("/usr/sbin /sbin /usr/bin /bin "+nixSystem+"/sw/bin"), "modprobe")...)
		if len(found) == 0 {
			continue
		}
		cmd := exec.Command(found[0], name)
		if root != "/" {
			cmd.SysProcAttr = &syscall.SysProcAttr{Chroot: string(root)}
			cmd.Dir = "/"
		}
		output, err := cmd.CombinedOutput()
		if err == nil {
			return
		}
		slog.Info(root.LinkPath(found[0]) + " " + name + ": " + err.Error() + ": " + string(output))
	}
}

func (b *backend) optionalNodes() []devices.Optional {
	var all []devices.Optional
	add := func(name string, nodes ...string) {
		all = append(all, devices.Optional{Name: name, Access: devices.Access{Nodes: nodes}})
	}
	dev := b.host.Dev
	add("nvswitch", dev.Nodes("/dev/nvidia-nvswitch*")...)
	add("gds", dev.Nodes("/dev/nvidia-fs*")...)
	add("gdrcopy", dev.Nodes("/dev/gdrdrv")...)
	add("infiniband", dev.Nodes("/dev/infiniband/uverbs*", "/dev/infiniband/rdma_cm")...)
	const channelPrefix = "/dev/nvidia-caps-imex-channels/channel"
	channels := dev.Nodes(channelPrefix + "[0-9]*")
	add("imex", channels...)
	for _, channel := range channels {
		add("imex-"+strings.TrimPrefix(channel, channelPrefix), channel)
	}
	caps := b.capabilities()
	if node, ok := b.capabilityNode(caps, "config", 0o400); ok {
		add("mig-config", node)
	}
	if node, ok := b.capabilityNode(caps, "monitor", 0o444); ok {
		add("mig-monitor", node)
	}
	return all
}

// ensureNode reports whether a node is there. In a repair it makes one that is missing,
// and replaces one that is left from before the module got another major, or that is another device under this name.
func (b *backend) ensureNode(name string, major, minor uint64, mode os.FileMode) bool {
	node, exists := b.host.Dev.Node(name)
	exists = exists && !node.Block && (uint64(node.Major) != major || uint64(node.Minor) == minor)
	stale := exists && major != driverMajor && uint64(node.Major) != major
	if !b.host.Repair || exists && !stale {
		return exists
	}
	err := b.makeNode(b.host.Dev.LinkPath(name), unix.Mkdev(uint32(major), uint32(minor)), mode)
	if err != nil {
		slog.Warn("cannot make " + name + ": " + err.Error())
	}
	return err == nil || exists
}

// makeNode prepares the node under another name, so that nobody sees it with the wrong owner or mode.
func (b *backend) makeNode(file string, number uint64, mode os.FileMode) error {
	// The module's DeviceFile* parameters let an administrator restrict GPUs to one group.
	// They apply only to the nodes that would otherwise be open to everyone.
	var uid, gid int
	params := host.ParseNumbers(b.host.System.Text("/proc/driver/nvidia/params"))
	if allowed, ok := params["DeviceFileMode:"]; ok && mode == 0o666 {
		uid = int(params["DeviceFileUID:"])
		gid = int(params["DeviceFileGID:"])
		mode &= os.FileMode(allowed)
	}
	temp := path.Join(path.Dir(file), ".davit-node")
	if err := files.MkdirAll(path.Dir(file)); err != nil {
		return err
	}
	if err := files.Remove(temp); err != nil {
		return err
	}
	if err := unix.Mknod(temp, unix.S_IFCHR, int(number)); err != nil {
		return err
	}
	if err := os.Chown(temp, uid, gid); err != nil {
		return err
	}
	if err := os.Chmod(temp, mode); err != nil {
		return err
	}
	if err := os.Rename(temp, file); err != nil {
		return err
	}
	b.relabel(file)
	return nil
}

// relabel gives a new node the label that the SELinux policy has for its name, as udev does for those that it knows.
func (b *backend) relabel(file string) {
	if b.host.Dev != "/" || !b.host.System.Exists("/sys/fs/selinux/enforce") {
		return
	}
	if output, err := exec.Command("restorecon", path.Dir(file), file).CombinedOutput(); err != nil {
		slog.Warn("cannot label " + file + " for SELinux: " + err.Error() + ": " + string(output))
	}
}

// capabilities are the numbers of the nodes in /dev/nvidia-caps.
type capabilities struct {
	// major is zero while the driver has none.
	major uint64
	// minors are by the access that the node grants.
	minors map[string]uint64
}

func (b *backend) capabilities() capabilities {
	return capabilities{b.majors()["nvidia-caps"], host.ParseNumbers(b.host.System.Text("/proc/driver/nvidia-caps/mig-minors"))}
}

func (b *backend) capabilityNode(caps capabilities, capability string, mode os.FileMode) (string, bool) {
	minor, known := caps.minors[capability]
	node := "/dev/nvidia-caps/nvidia-cap" + strconv.FormatUint(minor, 10)
	if known && caps.major != 0 {
		return node, b.ensureNode(node, caps.major, minor, mode)
	}
	return node, known && b.host.Dev.Exists(node)
}

// majors returns the character devices' majors by driver name.
func (b *backend) majors() map[string]uint64 {
	characters, _, _ := strings.Cut(b.host.System.Text("/proc/devices"), "Block devices")
	return host.ParseNumbers(characters)
}
