package nvidia

import (
	"errors"
	"fmt"
	"log/slog"
	"path"
	"slices"
	"strings"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/internal/dl"
	"github.com/davit-project/davit/devices/internal/host"
)

// This file tells a Jetson from other hosts, and finds its GPU where NVML cannot.

const (
	releaseFile = "/etc/nv_tegra_release"
	// nvgpuModule drives the GPU of the boards before Thor.
	nvgpuModule = "nvgpu"
)

// nvgpuNodes are the nodes of such a GPU, in their present and their older places.
var nvgpuNodes = []string{"/dev/nvgpu/*/*", "/dev/nvhost-*gpu"}

func isNVGPU(model string) bool { return strings.Contains(model, "(nvgpu)") }

// isIntegrated goes by the name, as NVIDIA's toolkit does.
func isIntegrated(gpu devices.Device) bool {
	return isNVGPU(gpu.Model) || strings.Contains(gpu.Model, "NVIDIA Thor") || gpu.Properties[devices.Integrated] != ""
}

func (b *backend) hasNVGPU() bool {
	return b.host.Dev.Exists("/dev/nvgpu") || b.host.Dev.Exists("/dev/nvhost-gpu")
}

func (b *backend) isTegra() bool {
	family := strings.ToLower(b.host.System.Text("/sys/devices/soc0/family"))
	return b.hasNVGPU() || b.host.Driver.Exists(releaseFile) || strings.HasPrefix(family, "tegra")
}

// hasListedDriver reports whether the driver of NVML's GPUs is a Jetson's. A Tegra may also run on a card alone,
// with the usual driver. NVML's file name tells the two apart where the board's own GPU is lost, and has no name.
func (b *backend) hasListedDriver(all []devices.Device) bool {
	return slices.ContainsFunc(all, isIntegrated) || b.isTegra() && !b.nvmlHasVersion()
}

// nvmlHasVersion reports whether the loaded NVML's file is named for its version, which a Jetson's is not.
func (b *backend) nvmlHasVersion() bool {
	return path.Base(b.host.Driver.Resolve(b.nvml.Path)) != libraryName
}

// worksWithoutNVML reports whether the host has a GPU though NVML gave none, and no card that would be overlooked.
func (b *backend) worksWithoutNVML(counted []devices.Device) bool {
	return len(counted) == 0 && b.hasNVGPU() && len(b.boundCards()) == 0
}

// nvmlTrouble describes a failure of NVML for the user. It is empty where NVML is simply absent, as on JetPack 5.
func nvmlTrouble(err error) string {
	if err == nil || errors.Is(err, errNoGPU) || errors.Is(err, dl.ErrNotFound) {
		return ""
	}
	return "the GPU is offered without its UUID and metrics, because " + err.Error()
}

func (b *backend) discoverWithoutNVML(nvmlErr error) (devices.Found, error) {
	if trouble := nvmlTrouble(nvmlErr); trouble != "" {
		slog.Warn(trouble)
	}
	gpu := host.NewDevice(0)
	gpu.Model = strings.TrimRight(b.host.System.Text("/sys/firmware/devicetree/base/model"), "\x00")
	gpu.DriverVersion = releaseOf(b.host.Driver.Text(releaseFile))
	gpu.Properties[devices.Integrated] = "true"
	return b.jetson([]devices.Device{gpu})
}

// releaseOf takes 35.4.1 from "# R35 (release), REVISION: 4.1, GCID: …".
func releaseOf(text string) string {
	var major, minor, patch int
	if _, err := fmt.Sscanf(text, "# R%d (release), REVISION: %d.%d", &major, &minor, &patch); err != nil {
		return ""
	}
	return fmt.Sprintf("%d.%d.%d", major, minor, patch)
}

// checkNVGPU fails on a Jetson whose GPU has no driver yet, so that its spec stays and a boot waits for it.
func (b *backend) checkNVGPU() error {
	// If the board has a GPU on the PCI bus, NVML's start has already decided whether its driver is missing.
	if !b.isTegra() || !b.host.Driver.Exists(manifestDir) || len(b.host.Cards(pciVendor, host.DisplayClass)) > 0 {
		return nil
	}
	return fmt.Errorf("this is a Jetson, but neither %s nor %s has its GPU; %w", nvgpuModule, module, devices.DriverNotLoaded)
}
