package memlimit

import (
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	oci "github.com/opencontainers/runtime-spec/specs-go"

	"github.com/davit-project/davit/hook/internal/devcgroup"
	"github.com/davit-project/davit/hook/internal/ociconfig"
	"github.com/davit-project/davit/internal/sys/hostfs"
)

// placement is where a container is in the hierarchy.
type placement struct {
	// leaf has the container's first process, and is the root of its cgroup namespace if it has one.
	leaf string
	// scope is the systemd unit that is named for it, or "".
	scope string
	// runtime is the cgroup of the process that started it.
	runtime string
	// processes counts those in leaf.
	processes int
	// protectsRoots says that a process may not change the limits of its cgroup namespace's root.
	protectsRoots bool
}

// cgroups returns the cgroup that gets the limit, and the runtime's. The processes are directories of /proc.
func (c Container) cgroups(first, runtime string) (own, outside string, err error) {
	var at placement
	scopeName := devcgroup.ScopeName(c.ID, c.Config.Linux.CgroupsPath)
	if at.leaf, at.scope, err = devcgroup.Unified(first, scopeName); err != nil {
		return "", "", err
	}
	if at.runtime, _, err = devcgroup.Unified(runtime, scopeName); err != nil {
		return "", "", err
	}
	members, err := os.ReadFile(path.Join(hostfs.CgroupDir, at.leaf, "cgroup.procs"))
	if err != nil {
		return "", "", err
	}
	at.processes = strings.Count(string(members), "\n")
	mounts, _ := os.ReadFile("/proc/self/mounts")
	at.protectsRoots = hasNSDelegate(string(mounts))
	own, err = at.limited(c.Config)
	return own, at.runtime, err
}

func hasNSDelegate(mounts string) bool {
	for line := range strings.Lines(mounts) {
		// The option belongs to the hierarchy, so every mount of it shows the same.
		if fields := strings.Fields(line); len(fields) > 3 && fields[2] == "cgroup2" {
			return slices.Contains(strings.Split(fields[3], ","), "nsdelegate")
		}
	}
	return false
}

// limited returns the outermost cgroup that is the container's alone, and which the container cannot get out of.
func (at placement) limited(config *ociconfig.Container) (string, error) {
	const firstProcessAndHook = 2
	if isWithin(at.runtime, at.leaf) || at.processes > firstProcessAndHook {
		return "", fmt.Errorf("the container shares the cgroup %s with other processes; "+
			"give it its own, as without --cgroups=disabled", at.leaf)
	}
	own := at.leaf
	// With systemd, crun puts the container one level below its scope, which is then out of the container's reach.
	if at.scope == path.Dir(at.leaf) && !isWithin(at.runtime, at.scope) {
		own = at.scope
	}
	// A container with CAP_SYS_ADMIN could lift any limit, and whoever gave it that trusts it not to.
	if !writesCgroups(config) || slices.Contains(config.Process.Capabilities.Bounding, "CAP_SYS_ADMIN") {
		return own, nil
	}
	switch {
	case !seesOnlyItsCgroups(config):
		return "", errors.New("the container may write the host's cgroups, so it could leave its own; " +
			"give it --cgroupns=private, and no writable volume at " + hostfs.CgroupDir)
	case own == at.leaf && !at.protectsRoots:
		return "", errors.New("the container may write its own cgroup, so it could lift the limit; " +
			"run `mount -o remount,nsdelegate " + hostfs.CgroupDir + "`, or use --systemd=false")
	}
	return own, nil
}

func isWithin(cgroup, outer string) bool {
	return strings.HasPrefix(cgroup+"/", strings.TrimSuffix(outer, "/")+"/")
}

func isCgroupMount(m oci.Mount) bool { return m.Type == "cgroup" || m.Type == "cgroup2" }

func isWritableHostCgroups(m oci.Mount) bool {
	return isWithin(path.Clean(m.Source), hostfs.CgroupDir) && !slices.Contains(m.Options, "ro")
}

// writesCgroups is true under podman for any image whose command is an init.
func writesCgroups(config *ociconfig.Container) bool {
	return slices.ContainsFunc(config.Mounts, func(m oci.Mount) bool {
		return isCgroupMount(m) && !slices.Contains(m.Options, "ro") || isWritableHostCgroups(m)
	})
}

func seesOnlyItsCgroups(config *ociconfig.Container) bool {
	isNew := func(n oci.LinuxNamespace) bool { return n.Type == oci.CgroupNamespace && n.Path == "" }
	return slices.ContainsFunc(config.Linux.Namespaces, isNew) &&
		!slices.ContainsFunc(config.Mounts, isWritableHostCgroups)
}
