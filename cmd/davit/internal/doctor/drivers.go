package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/davit-project/davit/cmd/internal/generate"
	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/probe"
	"github.com/davit-project/davit/internal/config"
	"github.com/davit-project/davit/internal/lists"
)

func (e *examination) checkDrivers(ctx context.Context) {
	var prober *probe.Prober
	var err error
	e.Probe.Config, err = config.Load(e.Probe.ConfigFile)
	if err == nil {
		prober, err = probe.New(e.Probe)
	}
	if err != nil {
		mistake, _ := errors.AsType[config.Error](err)
		e.report(Broken, "config", "config", err.Error()+". No spec is renewed and requests are refused until then",
			command("sudoedit", cmp.Or(mistake.Origin.File, e.Probe.ConfigFile, config.DefaultPath)))
		return
	}
	defer prober.Close()
	e.probed = true
	e.inventory = prober.Inventory(ctx)
	for _, failure := range e.inventory.Failures {
		e.reportDriver("probe-failed", failure)
	}
	for _, warning := range e.inventory.Warnings {
		e.report(Warning, "config-no-effect", "config", warning.String(), command("sudoedit", warning.File))
	}
	if len(e.inventory.Devices)+len(e.inventory.Failures) == 0 {
		e.report(Warning, "no-devices", "host",
			"no driver reports a device; load the driver, or declare the device in the config",
			command("lspci", "-k").withNote("shows which driver has each card"))
	}
	for _, kind := range e.inventory.Kinds {
		e.checkDriverFiles(kind)
		e.checkNumberLinks(kind)
		concerns, err := prober.Examine(ctx, kind.Name)
		if err != nil {
			e.reportDriver("probe-failed", devices.FailureOf(kind.Name, err))
		}
		for _, concern := range concerns {
			e.reportConcern(kind.Name, concern)
		}
	}
	for _, device := range e.inventory.Devices {
		e.checkHealth(device)
	}
	e.checkState(ctx, prober)
}

func (e *examination) reportConcern(kind string, concern devices.Concern) {
	fixes := lists.Map(concern.Fixes, func(args []string) Fix { return sudo(args...) })
	switch {
	case len(concern.RunFlags) > 0:
		e.report(OK, concern.ID, kind, concern.Problem+"; start containers with "+command(concern.RunFlags...).Command)
	case concern.Minor:
		e.report(Warning, concern.ID, kind, concern.Problem, fixes...)
	default:
		e.report(Broken, concern.ID, kind, concern.Problem, fixes...)
	}
}

// reportDriver passes on a message that names its own cause and cure.
func (e *examination) reportDriver(id string, failure devices.Failure) {
	fix := e.davit("--verbose", "generate", "--stdout", "--kind", failure.Kind).
		withNote("shows the driver's own log; then do as the message says")
	if failure.Cause == devices.UpgradePending || failure.Cause == devices.DriverNotLoaded {
		fix = sudo("reboot")
	}
	e.report(Broken, id, failure.Kind, failure.Message, fix)
}

func (e *examination) checkDriverFiles(kind devices.Kind) {
	driver, err := generate.CheckDriver(kind)
	if err != nil {
		e.reportDriver("driver-files", devices.FailureOf(kind.Name, err))
		return
	}
	summary := fmt.Sprintf("devices: %d, libraries: %d", len(e.inventory.OfKind(kind.Name)), len(driver.Libraries))
	if driver.Version != "" {
		summary += ", at the kernel driver's version " + driver.Version
	}
	e.report(OK, "driver", kind.Name, summary)
}

func (e *examination) checkHealth(device devices.Device) {
	if device.Healthy() {
		return
	}
	if device.Partition != nil {
		// A partition shares its parent's trouble, which is reported once.
		parent, err := devices.Find(e.inventory.Devices, device.Kind, device.Partition.Parent)
		if err == nil && parent.Health != nil && parent.Health.State == device.Health.State {
			return
		}
	}
	var fixes []Fix
	if device.PCI != nil {
		if reset := "/sys/bus/pci/devices/" + device.PCI.Address + "/reset"; e.system.Exists(reset) {
			write := "echo 1 | " + sudo("tee", e.system.Path(reset)).Command
			fixes = append(fixes, Fix{write, "resets this device; stop its users first"})
		}
	}
	fixes = append(fixes, sudo("reboot").withNote("if it comes back, see dmesg and check the hardware"))
	problems := strings.Join(device.Health.Problems, "; ")
	if id := "device-" + string(device.Health.State); device.Lost() {
		e.report(Broken, id, device.QualifiedName(), "it is lost, so no spec has it: "+problems, fixes...)
	} else {
		e.report(Warning, id, device.QualifiedName(), "it is unhealthy: "+problems, fixes...)
	}
}

func (e *examination) checkNumberLinks(kind devices.Kind) {
	unlinked := slices.Sorted(maps.Keys(generate.Unlinked(kind, e.inventory.OfKind(kind.Name))))
	if len(unlinked) > 0 {
		e.report(Warning, "node-links", kind.Name, "/dev/char has no link to "+firstOf(unlinked)+
			", so running containers may lose the device at `systemctl daemon-reload`", e.generate())
	}
}

func (e *examination) checkKernel() {
	release := e.system.Text("/proc/sys/kernel/osrelease")
	installed := e.system.List("/lib/modules")
	if release != "" && len(installed) > 0 && !slices.Contains(installed, release) {
		e.report(Warning, "kernel-modules", "kernel", "the modules of the running kernel "+release+
			" are no longer installed, so a driver cannot load a further one", sudo("reboot"))
	}
}
