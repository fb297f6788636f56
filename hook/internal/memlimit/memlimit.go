// Package memlimit puts a container's memory limit in force where the driver or the kernel enforces it.
// It finds the container's cgroup, and leaves the driver to davit. Without a limit it reads no file.
package memlimit

import (
	"errors"
	"fmt"
	"os"
	"runtime"

	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/hook/internal/plan"
	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/sys/hostfs"
	"github.com/davit-project/davit/internal/sys/procs"
)

type container struct{ plan.Start }

// Enforce sets the limits on one kind's devices, or says why the container must not start.
func Enforce(start plan.Start, r rules.Rules) error {
	limit, err := start.Limit(r)
	if err != nil {
		return fmt.Errorf("%s: %w", r.Kind, err)
	}
	if len(limit.ForDriver) == 0 {
		return nil
	}
	if err := (container{start}).set(hookcall.LimitJob{Rules: r, Limits: limit.ForDriver}); err != nil {
		return fmt.Errorf("%s: %s cannot be enforced: %w", r.Kind, limit.Source, err)
	}
	return nil
}

func (c container) set(job hookcall.LimitJob) (err error) {
	var hierarchy unix.Statfs_t
	switch {
	case procs.IsRootless():
		return plan.ErrUserNamespace
	case c.Config == nil:
		return errors.New("the hook cannot read the container's config, which names its devices; use another runtime")
	case unix.Statfs(hostfs.CgroupDir, &hierarchy) != nil || hierarchy.Type != unix.CGROUP2_SUPER_MAGIC:
		return runDavit(job, nil) // which knows whether cgroup v2 would help this kind
	case c.State.PID == 0:
		return c.setFromInside(job)
	}
	if job.Cgroup, _, err = c.cgroups(c.State.PID, procs.Host.Self()); err != nil {
		return err
	}
	return runDavit(job, nil)
}

// setFromInside runs davit where the runtime is. The container's cgroup namespace hides the cgroup's real path, and its
// cgroup has a device filter that hides GPUs from the vendor's library, and limits that are not meant for davit.
func (c container) setFromInside(job hookcall.LimitJob) error {
	first := procs.Host.Parent(procs.Host.Self())
	starter := procs.Host.Parent(first)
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
		job.Cgroup = own
		return runDavit(job, dir)
	})
}

// inCgroupNamespace does work on a thread that has joined that of a process. The thread ends with the work.
func inCgroupNamespace(pid int, work func() error) error {
	namespace, err := os.Open(procs.Host.Path(pid, "ns/cgroup"))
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

func runDavit(job hookcall.LimitJob, cgroup *os.File) error {
	_, err := hookcall.Job{Limit: &job}.Run(cgroup)
	return err
}
