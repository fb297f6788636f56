package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/davit-project/davit/cmd/internal/generate"
	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/probe"
	"github.com/davit-project/davit/internal/config"
	"github.com/davit-project/davit/internal/lists"
)

func (c *checker) checkDrivers(ctx context.Context) {
	var prober *probe.Prober
	var err error
	c.Probe.Config, err = config.Load(c.Probe.ConfigFile)
	if err == nil {
		prober, err = probe.New(c.Probe)
	}
	if err != nil {
		mistake, _ := errors.AsType[config.Error](err)
		c.report(Broken, "config", "config", err.Error()+". No spec is renewed and requests are refused until then",
			command("sudoedit", cmp.Or(mistake.Origin.File, c.Probe.ConfigFile, config.DefaultPath)))
		return
	}
	defer prober.Close()
	if blocked := c.Probe.Config.Requests.Blocked; blocked != nil {
		c.report(Broken, "config", "config", "requests are refused: "+blocked.Error(), command("sudoedit", config.ToolkitPath()))
	}
	c.probed = true
	c.inventory = prober.Inventory(ctx)
	for _, failure := range c.inventory.Failures {
		c.reportDriver("probe-failed", failure)
	}
	for _, warning := range c.inventory.Warnings {
		c.report(Warning, "config-no-effect", "config", warning.String(), command("sudoedit", warning.File))
	}
	if len(c.inventory.Devices)+len(c.inventory.Hidden)+len(c.inventory.Failures) == 0 {
		c.report(Warning, "no-devices", "host",
			"no driver reports a device; load the driver, or declare the device in the config",
			command("lspci", "-k").withNote("shows which driver has each card"))
	}
	for _, kind := range c.inventory.Kinds {
		c.checkDriverFiles(kind)
		c.checkNumberLinks(kind)
		concerns, err := prober.Examine(ctx, kind.Name)
		if err != nil {
			c.reportDriver("probe-failed", devices.FailureOf(kind.Name, err))
		}
		for _, concern := range concerns {
			c.reportConcern(kind.Name, concern)
		}
	}
	c.checkDevices(func(card devices.Device) bool {
		_, _, err := prober.PlanReset(ctx, card)
		return err == nil
	})
	c.checkState(ctx, prober)
}

func (c *checker) reportConcern(kind string, concern devices.Concern) {
	fixes := lists.Map(concern.Fixes, func(args []string) Fix { return sudo(args...) })
	switch {
	case len(concern.RunFlags) > 0:
		c.report(OK, concern.ID, kind, concern.Problem+"; start containers with "+command(concern.RunFlags...).Command)
	case concern.Minor:
		c.report(Warning, concern.ID, kind, concern.Problem, fixes...)
	default:
		c.report(Broken, concern.ID, kind, concern.Problem, fixes...)
	}
}

// reportDriver reports a back end's failure, whose message already says how to fix it.
func (c *checker) reportDriver(id string, failure devices.Failure) {
	fix := c.davit("--verbose", "generate", "--stdout", "--kind", failure.Kind).
		withNote("shows the driver's own log; then do as the message says")
	if failure.Cause == devices.UpgradePending || failure.Cause == devices.DriverNotLoaded {
		fix = sudo("reboot")
	}
	c.report(Broken, id, failure.Kind, failure.Message, fix)
}

func (c *checker) checkDriverFiles(kind devices.Kind) {
	driver, err := generate.CheckDriver(kind)
	if err != nil {
		c.reportDriver("driver-files", devices.FailureOf(kind.Name, err))
		return
	}
	summary := fmt.Sprintf("devices: %d, libraries: %d", len(c.inventory.OfKind(kind.Name)), len(driver.Libraries))
	if driver.Version != "" {
		summary += ", at the kernel driver's version " + driver.Version
	}
	c.report(OK, "driver", kind.Name, summary)
	if kind.Roots.Kept != "" {
		c.checkKeptDriver(kind, driver)
	}
}

func (c *checker) checkNumberLinks(kind devices.Kind) {
	unlinked := slices.Sorted(maps.Keys(generate.Unlinked(kind, c.inventory.OfKind(kind.Name))))
	if len(unlinked) > 0 {
		c.report(Warning, "node-links", kind.Name, "/dev/char has no link to "+firstOf(unlinked)+
			", so running containers may lose the device at `systemctl daemon-reload`", c.generate())
	}
}

func (c *checker) checkKernel() {
	release := c.system.Text("/proc/sys/kernel/osrelease")
	installed := c.system.List("/lib/modules")
	if release != "" && len(installed) > 0 && !slices.Contains(installed, release) {
		c.report(Warning, "kernel-modules", "kernel", "the modules of the running kernel "+release+
			" are no longer installed, so a driver cannot load a further one", sudo("reboot"))
	}
}
