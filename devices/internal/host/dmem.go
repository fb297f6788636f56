package host

import (
	"errors"
	"fmt"
	"maps"
	"math/bits"
	"path"
	"slices"
	"strings"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/sys/hostfs"
)

// DMemController is the kernel's cgroup controller for the memory of devices.
const DMemController = "dmem"

// DMem is the devices.MemoryLimiter of a DRM driver that registers its memory with DMemController.
// The kernel calls each such part of a card's memory a region.
type DMem struct{ host Host }

// NewDMem returns the limiter for a host's cgroups.
func NewDMem(h Host) DMem { return DMem{h} }

// CanLimit reports whether LimitMemory would work for a device.
func (m DMem) CanLimit(d devices.Device) bool {
	_, err := m.regions(d)
	return err == nil
}

// regions returns the size of each of a device's regions, by its name, or says why it has none.
func (m DMem) regions(d devices.Device) (map[string]uint64, error) {
	if d.Properties[devices.Integrated] == "true" {
		return nil, ErrSharedMemory
	}
	controllers, err := m.host.Controllers()
	if err != nil {
		return nil, err
	}
	if !slices.Contains(controllers, DMemController) {
		return nil, errors.New("the kernel has no dmem cgroup controller; use Linux 6.14 or later with CONFIG_CGROUP_DMEM")
	}
	regions := m.read("/", "dmem.capacity")
	maps.DeleteFunc(regions, func(name string, size uint64) bool {
		return d.PCI == nil || !strings.HasPrefix(name, "drm/"+d.PCI.Address+"/") || size == 0
	})
	if len(regions) == 0 {
		return nil, errors.New("its kernel driver has no memory of it in " + hostfs.CgroupDir + "/dmem.capacity; " +
			"use a newer kernel, or a partition")
	}
	return regions, nil
}

// ErrSharedMemory is why an integrated GPU has no limit of its own.
var ErrSharedMemory = errors.New("it uses the system's memory; limit that with the engine's --memory")

// read returns the number for each region in one of a cgroup's dmem files. A region set to "max" is left out.
func (m DMem) read(cgroup, file string) map[string]uint64 {
	return ParseNumbers(m.host.System.Text(path.Join(hostfs.CgroupDir, cgroup, file)))
}

// LimitMemory shares the limit out among the regions by their sizes, so that together they never hold more.
func (m DMem) LimitMemory(d devices.Device, cgroup string, limit devices.MemoryLimit) error {
	regions, err := m.regions(d)
	if err != nil {
		return err
	}
	if err := m.host.EnableController(DMemController, cgroup); err != nil {
		return err
	}
	var total uint64
	for _, size := range regions {
		total += size
	}
	earlier := m.read(cgroup, "dmem.max")
	for _, name := range slices.Sorted(maps.Keys(regions)) {
		high, low := bits.Mul64(min(limit.Bytes, total), regions[name])
		share, _ := bits.Div64(high, low, total)
		if set, isSet := earlier[name]; isSet && set <= share {
			continue
		}
		// Newer kernels take only one region in a write.
		if err := m.host.Set(path.Join(hostfs.CgroupDir, cgroup, "dmem.max"), fmt.Sprint(name, " ", share)); err != nil {
			return err
		}
		// The kernel reports no error when it keeps the old limit because more than the new one is in use.
		if set, isSet := m.read(cgroup, "dmem.max")[name]; !isSet || set > share {
			return fmt.Errorf("the kernel did not take the limit for %s in %s; see what uses that cgroup", name, cgroup)
		}
	}
	return nil
}

// MemoryLimits sums the limits of a device's regions for each cgroup. An unlimited region counts at its full size.
func (m DMem) MemoryLimits(d devices.Device, cgroups []string) ([]devices.LimitedCgroup, error) {
	regions, err := m.regions(d)
	if err != nil {
		return nil, err
	}
	var found []devices.LimitedCgroup
	for _, cgroup := range cgroups {
		limits, uses := m.read(cgroup, "dmem.max"), m.read(cgroup, "dmem.current")
		sum := devices.LimitedCgroup{Cgroup: cgroup}
		isLimited := false
		for name, size := range regions {
			if limit, isSet := limits[name]; isSet {
				isLimited = true
				size = limit
			}
			sum.LimitBytes += size
			sum.UsedBytes += uses[name]
		}
		if isLimited {
			found = append(found, sum)
		}
	}
	return found, nil
}
