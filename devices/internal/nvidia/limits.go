package nvidia

import (
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/internal/host"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/sys/hostfs"
	"github.com/davit-project/davit/internal/text"
)

// limitControllers returns the cgroup controllers to enable for a limit. The kernel driver finds a process's cgroup
// through dmem, or through misc without that. If that controller is not enabled, it finds a parent cgroup instead.
func (b *backend) limitControllers() ([]string, error) {
	offered, err := b.host.Controllers()
	usable := lists.Filter([]string{host.DMemController, "misc"}, func(name string) bool {
		return slices.Contains(offered, name)
	})
	if err == nil && len(usable) == 0 {
		err = errors.New("the kernel has neither the dmem nor the misc cgroup controller; use one with CONFIG_CGROUP_MISC")
	}
	return usable, err
}

// whyNoLimit returns nil for a GPU whose memory can be limited.
func (b *backend) whyNoLimit(gpu devices.Device) error {
	switch {
	case gpu.Split || gpu.Partition != nil:
		return errors.New("it is in MIG mode, where the driver takes none; choose a MIG device of the right size instead")
	case isIntegrated(gpu) || gpu.MemoryBytes == 0:
		return host.ErrSharedMemory
	case b.isWSL():
		return errors.New("under WSL its memory belongs to Windows; remove the limit")
	case b.nvml == nil || b.nvml.limits == nil:
		return fmt.Errorf("driver %s is too old: its NVML lacks nvmlDeviceSetMemoryLimits_v1; upgrade it, or use a partition",
			gpu.DriverVersion)
	}
	_, err := b.limitControllers()
	return err
}

func (b *backend) LimitMemory(gpu devices.Device, cgroup string, limit devices.MemoryLimit) error {
	if err := b.whyNoLimit(gpu); err != nil {
		return err
	}
	if guarantee := limit.GuaranteedBytes; guarantee != nil && *guarantee > gpu.MemoryBytes {
		return fmt.Errorf("it has %s, and cannot guarantee %s; ask for less",
			text.SpellBytes(gpu.MemoryBytes), text.SpellBytes(*guarantee))
	}
	controllers, _ := b.limitControllers()
	for _, controller := range controllers {
		if err := b.host.EnableController(controller, cgroup); err != nil {
			return err
		}
	}
	return b.withGPU(gpu, func(h handle) error {
		wanted := limitsToSet{Cgroup: b.cgroupName(cgroup), Hard: limit.Bytes}
		// NVML refuses a limit above the GPU's size, which one default for unlike cards may well be.
		if wanted.Hard != devices.NoLimit {
			wanted.Hard = min(wanted.Hard, gpu.MemoryBytes)
		}
		if earlier, isSet := b.limitsOf(h, cgroup); isSet {
			wanted.Hard = min(wanted.Hard, earlier.Hard)
		}
		// As with NVIDIA's toolkit, all of the limit is guaranteed unless less is asked for.
		wanted.Soft = wanted.Hard
		if limit.GuaranteedBytes != nil {
			wanted.Soft = min(wanted.Hard, *limit.GuaranteedBytes)
		}
		r := b.nvml.limits.set(h, &wanted)
		if r == notSupported {
			return fmt.Errorf("the driver refuses: %s; remove the limit, or use a partition", b.nvml.describe(r))
		}
		return b.nvml.failure(r)
	})
}

func (b *backend) MemoryLimits(gpu devices.Device, cgroups []string) (found []devices.LimitedCgroup, err error) {
	err = b.withGPU(gpu, func(h handle) error {
		for _, cgroup := range cgroups {
			if l, isSet := b.limitsOf(h, cgroup); isSet {
				found = append(found, devices.LimitedCgroup{Cgroup: cgroup, LimitBytes: l.Hard, UsedBytes: l.Used})
			}
		}
		return nil
	})
	return found, err
}

func (b *backend) limitsOf(h handle, cgroup string) (l limitsInUse, isSet bool) {
	l.Cgroup = b.cgroupName(cgroup)
	isSet = b.nvml.limits != nil && b.nvml.limits.get(h, &l) == success && l.Hard != devices.NoLimit
	return l, isSet
}

// cgroupName is the cgroup's directory as a C string.
func (b *backend) cgroupName(cgroup string) *byte {
	return &[]byte(b.host.System.Path(path.Join(hostfs.CgroupDir, cgroup)) + "\x00")[0]
}
