// Package devcgroup lets a running container's cgroup use further devices, and keeps systemd from taking them away.
package devcgroup

import (
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	oci "github.com/opencontainers/runtime-spec/specs-go"

	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/sys/hostfs"
)

const (
	mountPoint   = hostfs.CgroupDir
	mountPointV1 = mountPoint + "/devices"
)

// Device is one that may be used. It has both numbers.
type Device = oci.LinuxDeviceCgroup

// Allow widens the device cgroup of a process, under cgroup v1 or v2. If the runtime has had systemd make a scope
// for the container, whose name then ends in scopeName, it tells systemd too.
func Allow(pid int, scopeName string, devices []Device) error {
	devices = lists.Filter(devices, func(device Device) bool { return device.Access != "" })
	membership, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/cgroup")
	if err != nil || len(devices) == 0 {
		return err
	}
	v1, v2 := parseMembership(string(membership))
	if v1 == "" && v2 == "" {
		return nil // nothing restricts devices
	}
	dir := path.Join(mountPoint, v2)
	if v1 != "" {
		dir = path.Join(mountPointV1, v1)
	}
	// The scope comes first, because version 1 gives a cgroup nothing that its parent lacks.
	inScope := scopeOf(dir, scopeName)
	if inScope != "" {
		if err := inScope.allow(devices); err != nil {
			return err
		}
	}
	if v1 != "" {
		return allowV1(dir, devices)
	}
	return ExtendFilters(dir, devices)
}

// Unified returns a process's cgroup in version 2's hierarchy, as the calling thread's cgroup namespace names it.
// The process is a directory of /proc. inScope is the scope around it whose name ends in scopeName, or "".
func Unified(process, scopeName string) (cgroup, inScope string, err error) {
	membership, err := os.ReadFile(process + "/cgroup")
	if err != nil {
		return "", "", err
	}
	_, cgroup = parseMembership(string(membership))
	if !path.IsAbs(cgroup) || path.Clean(cgroup) != cgroup {
		return "", "", fmt.Errorf("%s is in the cgroup %q, which is outside this cgroup namespace", process, cgroup)
	}
	return cgroup, string(scopeOf(cgroup, scopeName)), nil
}

// parseMembership returns the process's cgroup in the devices hierarchy and in the unified one.
func parseMembership(content string) (v1, v2 string) {
	for line := range strings.Lines(content) {
		fields := strings.SplitN(strings.TrimSuffix(line, "\n"), ":", 3)
		switch {
		case len(fields) < 3:
		case slices.Contains(strings.Split(fields[1], ","), "devices"):
			v1 = fields[2]
		case fields[0] == "0":
			v2 = fields[2]
		}
	}
	return v1, v2
}

func allowV1(dir string, devices []Device) error {
	f, err := os.OpenFile(dir+"/devices.allow", os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	for _, device := range devices {
		_, err = fmt.Fprintf(f, "%s %d:%d %s", device.Type, *device.Major, *device.Minor, device.Access)
		if err != nil {
			break
		}
	}
	return errors.Join(err, f.Close())
}
