package nvidia

import (
	"log/slog"
	"os"
	"os/exec"
	"path"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/sys/files"
)

const (
	gpuNodePrefix = "/dev/nvidia"
	driverMajor   = 195
	controlMinor  = 255
	modesetMinor  = 254
)

// controlNodes returns the nodes that come with every GPU. The driver does not make them by itself.
func (b *backend) controlNodes() []string {
	b.ensureNode("/dev/nvidiactl", driverMajor, controlMinor, 0o666)
	if b.host.System.Exists("/sys/module/nvidia_modeset") {
		b.ensureNode("/dev/nvidia-modeset", driverMajor, modesetMinor, 0o666)
	}
	major, loaded := b.majors()["nvidia-uvm"]
	if !loaded && b.host.Repair && b.host.System == "/" {
		if output, err := exec.Command("modprobe", "nvidia-uvm").CombinedOutput(); err != nil {
			slog.Info("modprobe nvidia-uvm: " + err.Error() + ": " + string(output))
		}
		major, loaded = b.majors()["nvidia-uvm"]
	}
	if loaded {
		b.ensureNode("/dev/nvidia-uvm", major, 0, 0o666)
		b.ensureNode("/dev/nvidia-uvm-tools", major, 1, 0o666)
	}
	if !b.host.Dev.Exists("/dev/nvidia-uvm") {
		slog.Warn("/dev/nvidia-uvm is missing, and CUDA needs it; run `modprobe nvidia-uvm` and `davit generate` as root")
	}
	return b.host.Dev.Nodes("/dev/nvidiactl", "/dev/nvidia-uvm", "/dev/nvidia-uvm-tools", "/dev/nvidia-modeset")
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
	caps := b.capabilityMinors()
	if node, ok := b.capabilityNode(caps, "config", 0o400); ok {
		add("mig-config", node)
	}
	if node, ok := b.capabilityNode(caps, "monitor", 0o444); ok {
		add("mig-monitor", node)
	}
	return all
}

// ensureNode reports whether a node is there. In a repair it makes one that is missing,
// and replaces one that is left from before the module got another major.
func (b *backend) ensureNode(name string, major, minor uint32, mode os.FileMode) bool {
	node, exists := b.host.Dev.Node(name)
	stale := exists && major != driverMajor && node.Major != major
	if !b.host.Repair || exists && !stale {
		return exists
	}
	uid, gid, mode := b.nodeOwner(mode)
	file := b.host.Dev.LinkPath(name)
	temp := path.Join(path.Dir(file), ".davit-node")
	err := files.MkdirAll(path.Dir(file))
	for _, step := range []func() error{
		func() error { return files.Remove(temp) },
		func() error { return unix.Mknod(temp, unix.S_IFCHR, int(unix.Mkdev(major, minor))) },
		func() error { return os.Chown(temp, uid, gid) },
		func() error { return os.Chmod(temp, mode) },
		func() error { return os.Rename(temp, file) },
	} {
		if err == nil {
			err = step()
		}
	}
	if err != nil {
		slog.Warn("cannot make " + name + ": " + err.Error())
	}
	return err == nil || exists
}

// nodeOwner follows the module's parameters, by which an administrator keeps GPUs to one group.
func (b *backend) nodeOwner(widest os.FileMode) (uid, gid int, mode os.FileMode) {
	params := numberedLines(b.host.System.Text("/proc/driver/nvidia/params"))
	if allowed, ok := params["DeviceFileMode:"]; ok && widest == 0o666 {
		return int(params["DeviceFileUID:"]), int(params["DeviceFileGID:"]), os.FileMode(allowed) & widest
	}
	return 0, 0, widest
}

func (b *backend) capabilityMinors() map[string]uint32 {
	return numberedLines(b.host.System.Text("/proc/driver/nvidia-caps/mig-minors"))
}

func (b *backend) capabilityNode(minors map[string]uint32, capability string, mode os.FileMode) (string, bool) {
	minor, known := minors[capability]
	node := "/dev/nvidia-caps/nvidia-cap" + strconv.Itoa(int(minor))
	if major, loaded := b.majors()["nvidia-caps"]; known && loaded {
		return node, b.ensureNode(node, major, minor, mode)
	}
	return node, known && b.host.Dev.Exists(node)
}

// majors returns the character devices' majors by driver name.
func (b *backend) majors() map[string]uint32 {
	characters, _, _ := strings.Cut(b.host.System.Text("/proc/devices"), "Block devices")
	return numberedLines(characters)
}

// numberedLines reads lines of a name and a number, in either order.
func numberedLines(content string) map[string]uint32 {
	numbers := map[string]uint32{}
	for line := range strings.Lines(content) {
		fields := strings.Fields(line)
		for i := 0; len(fields) == 2 && i < 2; i++ {
			if n, err := strconv.ParseUint(fields[i], 10, 32); err == nil {
				numbers[fields[1-i]] = uint32(n)
			}
		}
	}
	return numbers
}
