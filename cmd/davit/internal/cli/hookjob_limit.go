package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/probe"
	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/internal/config"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/text/devicename"
)

// limitTimeout ends before the hook's own, so that the message can name the driver.
const limitTimeout = (hookcall.TimeoutSeconds - 3) * time.Second

// setMemoryLimits fails unless every device that the job names has its limit.
func setMemoryLimits(ctx context.Context, job hookcall.LimitJob) error {
	kind := job.Rules.Kind
	switch {
	case !probe.LimitsMemory(kind):
		return fmt.Errorf("%s lacks the ability %q; remove the limit, or use a partition", kind, devices.CanLimit)
	case slices.ContainsFunc(job.Limits, lacksUnit):
		return errors.New("it is less than 1MiB; write it with a unit, like 8GiB")
	case job.Cgroup == "":
		return errors.New("the host has cgroup v1; boot it with cgroup v2, or use a partition")
	}
	prober, err := proberFor(job.Rules)
	if err != nil {
		return err
	}
	defer prober.Close()
	ctx, cancel := context.WithTimeoutCause(ctx, limitTimeout,
		fmt.Errorf("gave no answer within %s; check the driver with dmesg, and turn on its persistence mode", limitTimeout))
	defer cancel()
	all, err := prober.Devices(ctx, kind)
	if err != nil {
		return err
	}
	for _, limit := range job.Limits {
		given, err := devicesWith(all, limit.Nodes)
		if err != nil {
			return err
		}
		for _, device := range given {
			if err := prober.LimitMemory(ctx, device, job.Cgroup, limit.MemoryLimit); err != nil {
				return fmt.Errorf("%s: %w", device.QualifiedName(), err)
			}
		}
	}
	return nil
}

// lacksUnit passes zero, which only a vendor's variable can ask for, and which means no memory there.
func lacksUnit(l hookcall.Limit) bool { return l.Bytes > 0 && l.Bytes < config.LeastMemoryLimit }

// proberFor reads no config. The host's may not be the one that the rules came from,
// and a device that it hides is still one that the container may have.
func proberFor(r rules.Rules) (*probe.Prober, error) {
	root := cmp.Or(r.SysRoot, "/")
	driverRoot, driverErr := filepath.Rel(root, cmp.Or(r.Root, "/"))
	devRoot, devErr := filepath.Rel(root, cmp.Or(r.DevRoot, "/"))
	if err := cmp.Or(driverErr, devErr); err != nil {
		return nil, err
	}
	kind := config.KindSettings{DriverRoot: driverRoot, DevRoot: devRoot}
	for _, search := range r.Libraries {
		kind.DriverDirs = append(kind.DriverDirs, search.Dirs...)
	}
	settings := &config.Config{Kinds: map[devicename.Kind]config.KindSettings{devicename.KindOf(r.Kind): kind}}
	return probe.New(probe.Options{Config: settings, Root: root, Kinds: []string{r.Kind}})
}

// devicesWith returns the devices that the nodes open. A partition that comes with its parent's node counts as that.
func devicesWith(all []devices.Device, nodes []string) ([]devices.Device, error) {
	opened := lists.Filter(all, func(d devices.Device) bool {
		return slices.ContainsFunc(d.Nodes, func(node string) bool { return slices.Contains(nodes, d.ContainerPath(node)) })
	})
	// A container may have the driver without a device. But it may also have one that was not found.
	if len(opened) == 0 && (len(all) == 0 || slices.ContainsFunc(all, devices.Device.Lost)) {
		return nil, errors.New("the driver does not answer for the container's devices; see `davit list`")
	}
	return lists.Filter(opened, func(d devices.Device) bool {
		isParent := func(other devices.Device) bool { return other.Name == d.Partition.Parent }
		return d.Partition == nil || !slices.ContainsFunc(opened, isParent)
	}), nil
}
