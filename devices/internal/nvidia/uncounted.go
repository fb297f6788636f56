package nvidia

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/internal/host"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/text"
)

const (
	// gpuInfoDir has a directory for each GPU that the kernel driver has taken. A container may see only its own.
	gpuInfoDir  = "/proc/driver/nvidia/gpus"
	didNotStart = "it failed to start; look for RmInitAdapter in dmesg"
)

// Keys of kernelInfo.
const (
	infoMinor = "Device Minor"
	infoUUID  = "GPU UUID"
	infoModel = "Model"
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

// withUncounted adds, as lost, the GPUs that the kernel driver has and NVML leaves out. NVML numbers the GPUs
// that started, in bus order, so each GPU gets the number that it has when all have started.
func (b *backend) withUncounted(counted []*card) []*card {
	addresses := lists.Filter(lists.Without(b.boundCards(), lists.Map(counted, (*card).address)), b.shouldBeCounted)
	// If a working GPU has no PCI address, any of the remaining addresses could be its own.
	isAmbiguous := false
	for i, gpu := range counted {
		at := slices.IndexFunc(addresses, func(address string) bool { return i == 0 || address > counted[i-1].address() })
		if at < 0 || gpu.PCI != nil || isNVGPU(gpu.Model) {
			continue
		}
		// NVML tells nothing of a GPU that has fallen off the bus, but it lies between its neighbours.
		isAmbiguous = isAmbiguous || !gpu.Lost()
		if !isAmbiguous {
			b.describeLost(gpu, addresses[at])
		}
		addresses = slices.Delete(addresses, at, at+1)
	}
	all := slices.Clone(counted)
	for _, address := range addresses {
		gpu := &card{Device: devices.Device{Health: host.Lost(didNotStart)}}
		gpu.Health.Remedy = devices.Reset
		at := slices.IndexFunc(all, func(other *card) bool { return other.address() > address })
		if at < 0 || isAmbiguous {
			at = len(all)
		}
		if !isAmbiguous {
			b.describeLost(gpu, address)
		}
		all = slices.Insert(all, at, gpu)
	}
	for number, gpu := range all {
		gpu.Name = strconv.Itoa(number)
	}
	return all
}

func (gpu *card) address() string { return cmp.Or(gpu.PCI, &devices.PCI{}).Address }

// describeLost adds what the kernel driver still knows. It has placeholders for what it never learned.
func (b *backend) describeLost(gpu *card, address string) {
	b.host.PlaceOnBus(&gpu.Device, address)
	info := b.kernelInfo(address)
	if uuid := info[infoUUID]; !strings.Contains(uuid, "?") {
		gpu.UUID = cmp.Or(gpu.UUID, uuid)
	}
	if model := info[infoModel]; model != "Unknown" {
		gpu.Model = model
	}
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
	// NVML makes the node of each GPU that it tries, so one is missing only where this host was not given it.
	return len(info) > 0 && info["GPU Excluded"] != "Yes" && denied == nil
}
