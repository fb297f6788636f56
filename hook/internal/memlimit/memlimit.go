// Package memlimit puts a container's memory limit in force where the driver or the kernel enforces it.
// It works out the limit and the cgroup, and leaves the driver to davit. Without a limit it reads no file.
package memlimit

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"

	"github.com/moby/sys/userns"
	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/hook/internal/ancestry"
	"github.com/davit-project/davit/hook/internal/ociconfig"
	"github.com/davit-project/davit/hook/internal/rundavit"
	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/sys/hostfs"
)

// Container is one that has yet to run its first instruction.
type Container struct {
	ID string
	// PID is that of its first process. It is 0 for a hook inside the container, which is that one's child.
	PID int
	// Config is nil where the hook may not read it.
	Config *ociconfig.Container
	// State is what the runtime told the hook. It is read only where Config is nil.
	State []byte
	// Added is what a prestart hook is about to add to Config, if anything.
	Added   *ociconfig.Edits
	Options ociconfig.Options
}

// Enforce sets the limits on one kind's devices, or says why the container must not start.
func (c Container) Enforce(r rules.Rules) error {
	limits, err := c.known().DriverLimits(r, c.Added, c.Options)
	if err == nil && len(limits.All) > 0 {
		if err = c.set(hookcall.LimitCall{Rules: r, Limits: limits.All}); err != nil {
			err = fmt.Errorf("%s cannot be enforced: %w", limits.Source, err)
		}
	}
	if err != nil {
		return fmt.Errorf("%s: %w", r.Kind, err)
	}
	return nil
}

// known returns the config, or else the one part of it that the state repeats.
func (c Container) known() *ociconfig.Container {
	if c.Config != nil {
		return c.Config
	}
	var state struct{ Annotations map[string]string }
	_ = json.Unmarshal(c.State, &state) // the hook has read it once already
	return &ociconfig.Container{Annotations: state.Annotations}
}

func (c Container) set(call hookcall.LimitCall) error {
	var hierarchy unix.Statfs_t
	switch {
	case os.Geteuid() != 0 || userns.RunningInUserNS():
		return ociconfig.ErrUserNamespace
	case c.Config == nil:
		return errors.New("the hook cannot read the container's config, which names its devices; use another runtime")
	case unix.Statfs(hostfs.CgroupDir, &hierarchy) != nil || hierarchy.Type != unix.CGROUP2_SUPER_MAGIC:
		return runDavit(call, nil) // which knows whether cgroup v2 would help this kind
	case c.PID == 0:
		return c.setFromInside(call)
	}
	own, _, err := c.cgroups("/proc/"+strconv.Itoa(c.PID), ancestry.Self)
	if err != nil {
		return err
	}
	call.Cgroup = own
	return runDavit(call, nil)
}

// setFromInside runs davit where the runtime is. The container's cgroup namespace hides the cgroup's real path, and its
// cgroup has a device filter that hides GPUs from the vendor's library, and limits that are not meant for davit.
func (c Container) setFromInside(call hookcall.LimitCall) error {
	first := ancestry.Parent(ancestry.Self)
	starter := ancestry.Parent(first)
	return inCgroupNamespace(starter, func() error {
		own, outside, err := c.cgroups(first, starter)
		if err != nil {
			return err
		}
		dir, err := os.Open(hostfs.CgroupDir + outside)
		if err != nil {
			return err
		}
		defer dir.Close()
		call.Cgroup = own
		return runDavit(call, dir)
	})
}

// inCgroupNamespace does work on a thread that has joined that of a process. The thread ends with the work.
func inCgroupNamespace(process string, work func() error) error {
	namespace, err := os.Open(process + "/ns/cgroup")
	if err != nil {
		return fmt.Errorf("cannot find the runtime's cgroup namespace: %w", err)
	}
	defer namespace.Close()
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		if err := unix.Setns(int(namespace.Fd()), unix.CLONE_NEWCGROUP); err != nil {
			done <- fmt.Errorf("cannot join the runtime's cgroup namespace: %w", err)
			return
		}
		done <- work()
	}()
	return <-done
}

func runDavit(call hookcall.LimitCall, cgroup *os.File) error {
	input, err := json.Marshal(call)
	if err == nil {
		_, err = rundavit.Call{Args: []string{rundavit.Program, hookcall.LimitCommand}, Stdin: input, Cgroup: cgroup}.Run()
	}
	return err
}
