package kept

import (
	"os"
	"path"
	"strings"

	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/internal/driver/resolve"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/sys/hostfs"
)

// A module asks the kernel for the firmware of its own version each time that it starts a GPU, which without
// persistence mode is at each first open. So once the host has lost that firmware, the kernel gets the kept one.

const (
	firmwarePrefix = "/lib/firmware/"
	// firmwareParameter names one directory, which the kernel searches before its usual ones.
	firmwareParameter = "/sys/module/firmware_class/parameters/path"
)

func firmwareOf(driver *resolve.Driver) []resolve.File {
	return lists.Filter(driver.Files, func(f resolve.File) bool { return !f.Live && strings.HasPrefix(f.Destination, firmwarePrefix) })
}

// lostFirmware returns the files that only the kept driver still has.
func lostFirmware(r rules.Rules, driver *resolve.Driver) []resolve.File {
	return lists.Filter(firmwareOf(driver), func(f resolve.File) bool { return !hostfs.FS(r.Root).Exists(f.Source) })
}

// LendFirmware points the kernel at the kept firmware while the host lacks it, and away from it afterwards.
// It needs only the rules' roots, Keep and Version.
func LendFirmware(r rules.Rules) {
	if current, _ := openRunning(r); current != nil {
		defer current.close()
		setFirmwarePath(r, len(lostFirmware(r, &current.Driver)) > 0)
	}
}

// LendFirmware is the function of that name for a start, which it costs nothing while the host has all the files.
func (d *Driver) LendFirmware() {
	if hasKeptFiles(d.Driver) && len(lostFirmware(d.rules, d.Driver)) > 0 {
		setFirmwarePath(d.rules, true)
	}
}

// FirmwareOutOfReach returns the kept firmware's directory and the kernel's search path, if the kernel needs
// a file of the first and finds it in neither.
func (d *Driver) FirmwareOutOfReach() (kept, searched string) {
	kept, searched = firmwarePaths(d.rules)
	for _, file := range lostFirmware(d.rules, d.Driver) {
		name := strings.TrimPrefix(file.Destination, firmwarePrefix)
		if searched != kept && (searched == "" || !hostfs.FS(d.rules.SysRoot).Exists(path.Join(searched, name))) {
			return kept, searched
		}
	}
	return "", ""
}

// firmwarePaths returns the kept firmware's directory as the kernel sees it, and the one that the kernel searches.
func firmwarePaths(r rules.Rules) (kept, searched string) {
	kept = path.Join("/", strings.TrimPrefix(r.Keep, r.SysRoot), currentLink, firmwareDir)
	return kept, strings.Trim(hostfs.FS(r.SysRoot).Text(firmwareParameter), "\x00")
}

// setFirmwarePath leaves alone a path that someone else has set. That, and any failure, is for doctor to report.
func setFirmwarePath(r rules.Rules, isNeeded bool) {
	parameter := hostfs.FS(r.SysRoot).Path(firmwareParameter)
	switch kept, searched := firmwarePaths(r); {
	case isNeeded && searched == "":
		_ = os.WriteFile(parameter, []byte(kept), 0o644)
	case !isNeeded && searched == kept:
		_ = os.WriteFile(parameter, []byte{0}, 0o644) // an empty write would not reach the kernel
	}
}
