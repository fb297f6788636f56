package memlimit

import (
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/sys/mountinfo"
	ocispec "github.com/opencontainers/runtime-spec/specs-go"

	"github.com/davit-project/davit/hook/internal/oci"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/sys/hostfs"
	"github.com/davit-project/davit/internal/sys/procs"
)

// placement is where a container is in the hierarchy.
type placement struct {
	// leaf has the container's first process, and is the root of its cgroup namespace if it has one.
	leaf string
	// scope is the systemd unit that is named for it, or "".
	scope string
	// runtime is the cgroup of the process that started it.
	runtime string
	// processes counts those in leaf, except the hook.
	processes int
	// protectsRoots says that a process may not change the limits of its cgroup namespace's root.
	protectsRoots bool
}

// cgroups returns the cgroup that gets the limit, and the runtime's.
func (c container) cgroups(first, runtime int) (own, outside string, err error) {
	at := placement{leaf: procs.Host.Cgroups(first)[procs.Unified], runtime: procs.Host.Cgroups(runtime)[procs.Unified]}
	for _, cgroup := range []string{at.leaf, at.runtime} {
		if !path.IsAbs(cgroup) || path.Clean(cgroup) != cgroup {
			return "", "", fmt.Errorf("the cgroup %q is outside this cgroup namespace", cgroup)
		}
	}
	at.scope = c.Config.Scope(c.State.ID, at.leaf)
	members, err := os.ReadFile(path.Join(hostfs.CgroupDir, at.leaf, "cgroup.procs"))
	if err != nil {
		return "", "", err
	}
	at.processes = len(lists.Without(strings.Fields(string(members)), []string{strconv.Itoa(os.Getpid())}))
	// The option belongs to the hierarchy, so every mount of it shows the same.
	mounts, _ := mountinfo.GetMounts(mountinfo.FSTypeFilter("cgroup2"))
	at.protectsRoots = len(mounts) > 0 && slices.Contains(strings.Split(mounts[0].VFSOptions, ","), "nsdelegate")
	own, err = at.limited(c.Config)
	return own, at.runtime, err
}

// limited returns the outermost cgroup that is the container's alone, and which the container cannot get out of.
func (at placement) limited(config *oci.Container) (string, error) {
	if isWithin(at.runtime, at.leaf) || at.processes > 1 {
		return "", fmt.Errorf("the container shares the cgroup %s with other processes; "+
			"give it its own, as without --cgroups=disabled", at.leaf)
	}
	own := at.leaf
	// With systemd, crun puts the container one level below its scope, which is then out of the container's reach.
	if at.scope == path.Dir(at.leaf) && !isWithin(at.runtime, at.scope) {
		own = at.scope
	}
	// A container with CAP_SYS_ADMIN could lift any limit, and whoever gave it that trusts it not to.
	if !writesCgroups(config) || config.IsAdmin() {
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

func isCgroupMount(m ocispec.Mount) bool { return m.Type == "cgroup" || m.Type == "cgroup2" }

func isWritableHostCgroups(m ocispec.Mount) bool {
	return isWithin(path.Clean(m.Source), hostfs.CgroupDir) && !slices.Contains(m.Options, "ro")
}

// writesCgroups is true under podman for any image whose command is an init.
func writesCgroups(config *oci.Container) bool {
	return slices.ContainsFunc(config.Mounts, func(m ocispec.Mount) bool {
		return isCgroupMount(m) && !slices.Contains(m.Options, "ro") || isWritableHostCgroups(m)
	})
}

func seesOnlyItsCgroups(config *oci.Container) bool {
	isNew := func(n ocispec.LinuxNamespace) bool { return n.Type == ocispec.CgroupNamespace && n.Path == "" }
	return slices.ContainsFunc(config.Linux.Namespaces, isNew) &&
		!slices.ContainsFunc(config.Mounts, isWritableHostCgroups)
}
