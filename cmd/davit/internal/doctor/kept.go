package doctor

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/config"
	"github.com/davit-project/davit/internal/driver/kept"
)

// checkKeptDriver says whether containers would outlast an upgrade of the driver's packages, or do so now.
func (c *checker) checkKeptDriver(kind devices.Kind, driver *kept.Driver) {
	if driver.Outdated != "" {
		c.report(Warning, "reboot-due", kind.Name, fmt.Sprintf("a reboot is due, and until then containers get the kept driver %s (%s)",
			driver.Version, driver.Outdated), sudo("reboot"))
	}
	if own, searched := driver.FirmwareOutOfReach(); own != "" {
		fix := c.generate()
		if searched != "" {
			fix = sudo("cp", "-rL", own+"/.", searched)
		}
		c.report(Warning, "kept-firmware", kind.Name, "the kernel no longer finds the firmware of driver "+driver.Version+
			", so a GPU that nobody holds open may not start again", fix)
	}
	const loss = "containers will not start between an upgrade of the driver and the next reboot"
	switch err := kept.Check(kind.LocalRules(), driver); {
	case err == nil:
		c.report(OK, "kept-driver", kind.Name, "driver "+driver.Version+" is kept in "+kind.Roots.Kept)
	case errors.Is(err, kept.ErrNotKept):
		c.report(Warning, "kept-driver", kind.Name, "the running driver has not been kept yet, so "+loss, c.generate())
	default:
		c.report(Warning, "kept-driver", kind.Name,
			fmt.Sprintf("the running driver cannot be kept in %s (%s), so %s", kind.Roots.Kept, err, loss),
			command("sudoedit", cmp.Or(c.Probe.ConfigFile, config.DefaultPath)).withNote("set another state_dir, or keep_driver = false"))
	}
}
