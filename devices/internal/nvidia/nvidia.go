// Package nvidia is the back end for NVIDIA GPUs and their MIG devices. It owns the bindings to NVML and to CUDA's
// checkpoint calls, the device nodes that the driver does not make, and the rules for the driver's files,
// which on a Jetson come from the host's own lists.
package nvidia

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/internal/dl"
	"github.com/davit-project/davit/devices/internal/host"
	"github.com/davit-project/davit/internal/driver/kept"
)

// Kind is what this back end serves.
const Kind = "nvidia.com/gpu"

const (
	libraryName = "libnvidia-ml.so.1"
	pciVendor   = 0x10de
	module      = "nvidia"
	versionFile = "/sys/module/" + module + "/version"
)

type backend struct {
	host host.Host
	nvml *nvml
	// startTook is how long NVML took to start. It is zero until it has.
	startTook time.Duration
	// profiles has the MIG profiles of each GPU, by its UUID.
	profiles map[string][]gpuProfile
}

// New returns the back end.
func New(h host.Host) devices.Backend { return &backend{host: h, profiles: map[string][]gpuProfile{}} }

// errNoGPU is a host that has nothing for this back end, which is no failure.
var errNoGPU = errors.New("no NVIDIA GPU")

func (b *backend) Absent() bool {
	if b.host.System.Exists(versionFile) || b.isTegra() {
		return false
	}
	_, installed := b.findLibrary(libraryName)
	return !installed
}

func (b *backend) Discover() (devices.Found, error) {
	all, err := b.gpus()
	switch {
	case b.worksWithoutNVML(all):
		return b.discoverWithoutNVML(err)
	case errors.Is(err, errNoGPU):
		return devices.Found{}, b.checkNVGPU()
	case err != nil || len(all) == 0:
		return devices.Found{}, err
	case b.hasListedDriver(all):
		return b.jetson(all)
	default:
		return devices.Found{Kind: b.kind(all), Devices: all}, nil
	}
}

// start loads and starts NVML, unless that is done. It stays so until the process ends, because without persistence
// mode each start initialises every GPU again.
func (b *backend) start() error {
	if b.startTook > 0 {
		return nil
	}
	if b.nvml == nil {
		if err := b.load(); err != nil {
			return err
		}
	}
	// Do not start NVML without the kernel module. As root it would load the module,
	// which may have been unloaded for an upgrade or a hand-over to VFIO.
	if b.isUnloaded() && !b.hasNVGPU() {
		return b.initFailure(driverNotLoaded)
	}
	if b.awaitsFirstClient() {
		return errFirstClient
	}
	kept.LendFirmware(b.keptRules())
	began := time.Now()
	if r := b.nvml.init(); r != success {
		return b.initFailure(r)
	}
	b.startTook = max(time.Since(began), time.Nanosecond)
	return nil
}

// StartAllowance adds time for each GPU, with a margin: an A100 without persistence mode takes about 3 seconds.
func (b *backend) StartAllowance() time.Duration {
	const perGPU = 8 * time.Second
	return perGPU * time.Duration(len(b.boundCards()))
}

func (b *backend) withGPU(gpu devices.Device, work func(handle) error) error {
	if err := b.start(); err != nil {
		return err
	}
	h, err := b.nvml.handleOf(gpu)
	if err != nil {
		return err
	}
	return work(h)
}

func (b *backend) load() (err error) {
	n := new(nvml)
	from := b.having(libraryName).host
	n.Library, err = dl.Load(n, from.Driver, from.Configured(libraryName), libraryDirs...)
	switch {
	case errors.Is(err, dl.ErrNotFound) && !b.host.System.Exists(versionFile):
		return errNoGPU
	case errors.Is(err, dl.ErrNotFound):
		return fmt.Errorf("the kernel driver is loaded, but %w; "+
			"install it, add its place to driver_dirs, or set driver_root if the driver runs in a container", err)
	case err != nil:
		return err
	}
	if mig := new(migCalls); n.Bind(mig) == nil {
		n.mig = mig
	}
	if limits := new(limitCalls); n.Bind(limits) == nil {
		n.limits = limits
	}
	b.nvml = n
	return nil
}

func (b *backend) initFailure(r result) error {
	running := b.host.System.Text(versionFile)
	switch {
	case r == versionMismatch && !b.nvmlHasVersion():
		return fmt.Errorf("driver %s is running, but %s is another version; %w", running, b.nvml.Path, devices.UpgradePending)
	case r == versionMismatch:
		_, installed, _ := strings.Cut(path.Base(b.host.Driver.Resolve(b.nvml.Path)), ".so.")
		return fmt.Errorf("driver %s is running, but %s is version %s; %w",
			running, b.nvml.Path, installed, devices.UpgradePending)
	case running == "" && !b.awaitsDriver() && !b.hasNVGPU():
		return errNoGPU
	case r == driverNotLoaded && !b.hasNVGPU():
		return fmt.Errorf("%s finds no running driver, and dmesg says why if `modprobe nvidia` fails; %w",
			b.nvml.Path, devices.DriverNotLoaded)
	case r == noPermission:
		return fmt.Errorf("%s may not open /dev/nvidiactl; run as root, or join that node's group", b.nvml.Path)
	default:
		return fmt.Errorf("%s does not start: %s; see dmesg", b.nvml.Path, b.nvml.describe(r))
	}
}

// isUnloaded reports whether the kernel lacks NVIDIA's module. A sandbox may list no modules at all,
// and then only a card without a driver tells.
func (b *backend) isUnloaded() bool {
	return !b.host.System.Exists(versionFile) && !b.isWSL() &&
		(len(b.host.System.List("/sys/module")) > 0 || b.host.DriverlessCard(b.Footprint()) != "")
}

// awaitsDriver reports whether the bus has a GPU that is neither kept off nor meant for another driver.
func (b *backend) awaitsDriver() bool {
	footprint := b.Footprint()
	// Fedora loads nouveau in spite of its blacklist when NVIDIA's module has not loaded.
	isFallback := func(driver string) bool {
		return driver == "nouveau" && b.host.IsKeptOff(driver) && !b.host.IsKeptOff(module)
	}
	return b.host.AwaitedCard(footprint) != "" ||
		slices.ContainsFunc(footprint.Cards, func(f host.PCIFunction) bool { return f.Driver == module || isFallback(f.Driver) })
}

func (b *backend) Footprint() host.Footprint {
	var cards []host.PCIFunction
	if !b.Absent() { // a card whose driver is not installed has none to wait for
		cards = b.host.Cards(pciVendor, host.DisplayClass)
	}
	footprint := host.Footprint{
		Cards:   cards,
		Drivers: []string{module},
		Nodes: []string{
			gpuNodePrefix + "*", gpuNodePrefix + "-caps*/*", wslNode, "/dev/gdrdrv", "/dev/infiniband/*",
		},
		Names:      []string{"/sys/module/nvidia_*"},
		Partitions: []string{"/proc/driver/nvidia/capabilities/gpu*/mig/gi*/ci*"},
		Files: dl.InDirs(append(b.host.LibraryPatterns(), libraryDirs...),
			"*nvidia*", "libcuda*", "libnvcuvid*", "libnvoptix*"),
	}
	// Elsewhere a probe at the daemon's exit would be in the way of unloading the driver.
	if len(cards) > 0 && b.host.IsConfidentialGuest() {
		footprint.Files = append(footprint.Files, persistencedSocket)
	}
	b.addJetsonFootprint(&footprint)
	return footprint
}

func newKind() devices.Kind {
	// This keeps NVIDIA's own hook, if it is installed, from injecting a second time.
	return devices.Kind{Shared: devices.Access{Env: map[string]string{"NVIDIA_VISIBLE_DEVICES": "void"}}}
}

func (b *backend) kind(all []devices.Device) devices.Kind {
	kind := newKind()
	if b.isWSL() {
		kind.Rules = wslRules()
	} else {
		kind.Shared.Nodes = b.controlNodes()
		kind.Optional = b.optionalNodes()
		kind.Rules = b.having(libraryName).driverRules(all)
		kind.Rules.Needs = needs(kind, all, b.hasCUDA())
	}
	kind.Rules.Facts = facts(all)
	return kind
}
