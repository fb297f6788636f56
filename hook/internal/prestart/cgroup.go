package prestart

import (
	"errors"
	"fmt"
	"os"
	"path"

	ocispec "github.com/opencontainers/runtime-spec/specs-go"

	"github.com/davit-project/davit/hook/internal/oci"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/sys/hostfs"
	"github.com/davit-project/davit/internal/sys/procs"
)

const (
	mountPoint   = hostfs.CgroupDir
	mountPointV1 = mountPoint + "/devices"
)

// cgroupRule allows one device. It has both numbers.
type cgroupRule = ocispec.LinuxDeviceCgroup

// allowDevices widens the device cgroup of a running container, under cgroup v1 or v2. If the runtime has had systemd
// make a scope for the container, it tells systemd too, which would otherwise take the devices away at its next reload.
func allowDevices(state oci.State, config *oci.Container, devices []cgroupRule) error {
	devices = lists.Filter(devices, func(device cgroupRule) bool { return device.Access != "" })
	cgroups := procs.Host.Cgroups(state.PID)
	v1, v2 := cgroups["devices"], cgroups[procs.Unified]
	if len(devices) == 0 || v1 == "" && v2 == "" {
		return nil // nothing to allow, or nothing restricts devices
	}
	dir := path.Join(mountPoint, v2)
	if v1 != "" {
		dir = path.Join(mountPointV1, v1)
	}
	// The scope comes first, because version 1 gives a cgroup nothing that its parent lacks.
	if inScope := config.Scope(state.ID, dir); inScope != "" {
		if err := scope(inScope).allow(devices); err != nil {
			return err
		}
	}
	if v1 != "" {
		return allowV1(dir, devices)
	}
	return extendFilters(dir, devices)
}

func allowV1(dir string, devices []cgroupRule) error {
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
