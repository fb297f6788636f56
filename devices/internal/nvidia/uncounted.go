package nvidia

import (
	"errors"
	"io/fs"

	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/internal/host"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/text"
)

const (
	// gpuInfoDir has a directory for each GPU that the kernel driver has taken. A container may see only its own.
	gpuInfoDir  = "/proc/driver/nvidia/gpus"
	didNotStart = "it failed to start; look for RmInitAdapter in dmesg, and reset it or reboot"
)

// Keys of kernelInfo.
const (
	infoMinor = "Device Minor"
	infoUUID  = "GPU UUID"
)

// kernelInfo is what the kernel driver says of the GPU at a PCI address.
func (b *backend) kernelInfo(address string) map[string]string {
	return text.Pairs(b.host.System.Text(gpuInfoDir+"/"+address+"/information"), ":")
}

// boundCards returns the addresses of the GPUs that sysfs shows with NVIDIA's driver.
func (b *backend) boundCards() (addresses []string) {
	for _, f := range b.host.BoundTo(module) {
		if f.Class == host.DisplayClass {
			addresses = append(addresses, f.Address)
		}
	}
	return addresses
}

// uncounted returns, as lost, the GPUs that the kernel driver has and NVML leaves out. They get the next numbers.
func (b *backend) uncounted(counted []*card) []devices.Device {
	addresses := b.boundCards()
	unplaced := 0
	for _, gpu := range counted {
		if gpu.PCI != nil {
			addresses = lists.Filter(addresses, func(address string) bool { return address != gpu.PCI.Address })
		} else if !isNVGPU(gpu.Model) {
			unplaced++
		}
	}
	addresses = lists.Filter(addresses, b.shouldBeCounted)
	var lost []devices.Device
	for i := range len(addresses) - unplaced {
		gpu := host.NewDevice(len(counted) + i)
		gpu.Health = host.Lost(didNotStart)
		// If a counted GPU has no PCI address, any of the remaining addresses could be its own. Then name none.
		if unplaced == 0 {
			b.host.PlaceOnBus(&gpu, addresses[i])
		}
		lost = append(lost, gpu)
	}
	return lost
}

// shouldBeCounted rules out the cards that NVML leaves out for a good reason: a virtual function,
// one that the administrator has excluded, and one that a container or a cgroup keeps from this process.
func (b *backend) shouldBeCounted(address string) bool {
	system := b.host.System
	if system.Exists(host.PCIDir(address) + "/physfn") {
		return false
	}
	if !system.Exists(gpuInfoDir) {
		return true
	}
	info := b.kernelInfo(address)
	// Unlike open, access does not make the driver try to start the GPU again.
	denied := unix.Access(b.host.Dev.Path(gpuNodePrefix+info[infoMinor]), unix.R_OK)
	return len(info) > 0 && info["GPU Excluded"] != "Yes" && !errors.Is(denied, fs.ErrPermission)
}
