package prestart

import (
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

// cgroupRule allows or denies one device. It has both numbers.
type cgroupRule = ocispec.LinuxDeviceCgroup

// ChangeCgroup opens a running container's device cgroup for some nodes, and shuts it for others.
// A rootless container has none that it could be held to.
func ChangeCgroup(state oci.State, config *oci.Container, allowed, denied []oci.Node) error {
	if len(allowed)+len(denied) == 0 || procs.IsRootless() {
		return nil
	}
	rules := oci.CgroupRules(denied)
	for i := range rules {
		rules[i].Allow = false
	}
	if err := applyRules(state, config, append(rules, oci.CgroupRules(allowed)...)); err != nil {
		return fmt.Errorf("cannot change the container's device cgroup: %w", err)
	}
	return nil
}

// applyRules changes the device cgroup of a running container, under cgroup v1 or v2. If the runtime has had systemd
// make a scope for the container, it tells systemd too, which would otherwise take the devices away at its next reload.
func applyRules(state oci.State, config *oci.Container, devices []cgroupRule) error {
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
	if inScope := config.Scope(state.ID, dir); inScope != "" && devices[0].Allow {
		if err := scope(inScope).allow(devices); err != nil {
			return err
		}
	}
	if v1 != "" {
		return applyV1(dir, devices)
	}
	return extendFilters(dir, devices)
}

func applyV1(dir string, devices []cgroupRule) error {
	for _, device := range devices {
		file := dir + "/devices.deny"
		if device.Allow {
			file = dir + "/devices.allow"
		}
		if err := os.WriteFile(file, fmt.Appendf(nil, "%s %d:%d %s", device.Type, *device.Major, *device.Minor, device.Access), 0); err != nil {
			return err
		}
	}
	return nil
}
