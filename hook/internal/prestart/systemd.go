package prestart

import (
	"cmp"
	"fmt"
	"os/exec"
	"path"
	"strings"

	"github.com/davit-project/davit/internal/sys/programs"
)

// scope is the cgroup directory of the unit that systemd keeps for a container. systemd builds a device filter from
// the unit's properties, and builds it again at a reload and at `docker update`. What it was not told is lost then.
type scope string

// allow adds the devices to whichever property restricts the scope.
func (s scope) allow(devices []cgroupRule) error {
	unit := path.Base(string(s))
	properties, err := systemctl("show", "--property=DevicePolicy,BPFProgram", "--", unit)
	if err != nil {
		return err
	}
	for line := range strings.Lines(properties) {
		line = strings.TrimSpace(line)
		// From 1.23, crun hands systemd a filter of its own, which systemd attaches from that path at each reload.
		if pinned, ok := strings.CutPrefix(line, "BPFProgram=device:"); ok {
			if err := widenPinned(pinned, devices); err != nil {
				return fmt.Errorf("widen %s: %w", pinned, err)
			}
			if err := extendFilters(string(s), devices); err != nil {
				return err
			}
		}
		// With the policy "auto" nothing is restricted, and a first entry would shut out every other device.
		if line == "DevicePolicy=strict" || line == "DevicePolicy=closed" {
			args := []string{"set-property", "--runtime", "--", unit}
			for _, device := range devices {
				args = append(args, deviceAllow(device))
			}
			if _, err := systemctl(args...); err != nil {
				return err
			}
		}
	}
	return nil
}

// deviceAllow spells a device as runtimes do for systemd. Setting the property adds to its list.
func deviceAllow(device cgroupRule) string {
	dir := "char"
	if device.Type == "b" {
		dir = "block"
	}
	return fmt.Sprintf("DeviceAllow=/dev/%s/%d:%d %s", dir, *device.Major, *device.Minor, device.Access)
}

// systemctl stands in for a D-Bus library, which every start of the hook would have to load, in every mode.
func systemctl(args ...string) (string, error) {
	output, err := exec.Command(cmp.Or(programs.Find("systemctl"), "systemctl"), args...).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("systemctl %s: %w: %s", args[0], err, strings.TrimSpace(string(output)))
	}
	return string(output), nil
}
