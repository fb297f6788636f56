package nvidia

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/lists"
)

// A partition that Davit makes is a GPU instance with one compute instance that fills it.

// computeProfiles returns the shapes of compute instance that a GPU instance can hold.
func (m *migCalls) computeProfiles(instance handle) []computeProfile {
	var all []computeProfile
	for number := range uint32(computeProfiles) {
		if p, ok := m.computeProfile.of(instance, number, 0); ok {
			all = append(all, p)
		}
	}
	return all
}

func (b *backend) setMIGMode(h handle, mode uint32) error {
	var activation result
	if err := b.nvml.failure(b.nvml.mig.setMode(h, mode, &activation)); err != nil {
		return fmt.Errorf("cannot change MIG mode: %w", err)
	}
	if b.inMIGMode(h) == (mode == migEnabled) {
		return nil
	}
	// Left pending, the change would take effect unasked at the next reset.
	b.nvml.mig.setMode(h, migEnabled-mode, new(result))
	if activation == success {
		activation = resetRequired
	}
	return fmt.Errorf("cannot change MIG mode now: %w; or change it with `nvidia-smi -mig %d` and reboot",
		b.nvml.failure(activation), mode)
}

func (b *backend) CreatePartitions(gpu devices.Device, template string, _ int) error {
	return b.withGPU(gpu, func(h handle) error {
		if b.inMIGMode(h) {
			return b.createInstance(h, template)
		}
		if err := b.setMIGMode(h, migEnabled); err != nil {
			return err
		}
		if err := b.createInstance(h, template); err != nil {
			return errors.Join(err, b.setMIGMode(h, migDisabled))
		}
		return nil
	})
}

func (b *backend) createInstance(gpu handle, template string) error {
	n := b.nvml
	profiles := n.profiles(gpu)
	names := lists.Map(profiles, gpuProfile.template)
	at := slices.Index(names, template)
	if at < 0 {
		return fmt.Errorf("it has no template %q; its templates are %s", template, strings.Join(names, ", "))
	}
	var instance handle
	if err := n.failure(n.mig.createGPU(gpu, profiles[at].ID, &instance)); err != nil {
		return err
	}
	var largest computeProfile
	for _, p := range n.mig.computeProfiles(instance) {
		if p.Slices == profiles[at].Slices && p.Multiprocessors >= largest.Multiprocessors {
			largest = p
		}
	}
	r := notSupported
	if largest.Slices > 0 {
		r = n.mig.createCompute(instance, largest.ID, new(handle))
	}
	if r != success {
		return errors.Join(fmt.Errorf("cannot make its compute instance: %w", n.failure(r)),
			n.failure(n.mig.destroyGPU(instance)))
	}
	return nil
}

func (b *backend) DeletePartition(gpu, mig devices.Device) error {
	var gi, ci uint32
	if _, err := fmt.Sscanf(mig.Partition.ID, "%d/%d", &gi, &ci); err != nil {
		return err
	}
	return b.withGPU(gpu, func(h handle) error {
		m := b.nvml.mig
		var instance, compute handle
		r := m.gpuByID(h, gi, &instance)
		if r == success {
			r = m.computeByID(instance, ci, &compute)
		}
		if r == success {
			r = m.destroyCompute(compute)
		}
		if r != success {
			return b.nvml.failure(r)
		}
		return b.destroyIfEmpty(instance)
	})
}

// destroyIfEmpty spares a GPU instance that another tool gave several compute instances.
func (b *backend) destroyIfEmpty(instance handle) error {
	m := b.nvml.mig
	for _, p := range m.computeProfiles(instance) {
		if inside, r := m.computeInstances.of(instance, p.ID); r != success || len(inside) > 0 {
			return b.nvml.failure(r)
		}
	}
	return b.nvml.failure(m.destroyGPU(instance))
}

// Mend destroys GPU instances without a compute instance, which take room and are no device.
func (b *backend) Mend(gpu devices.Device) error {
	return b.withGPU(gpu, func(h handle) (err error) {
		if !b.inMIGMode(h) {
			return nil
		}
		for _, p := range b.nvml.profiles(h) {
			instances, r := b.nvml.mig.gpuInstances.of(h, p.ID)
			if r != success {
				return b.nvml.failure(r)
			}
			for _, instance := range instances {
				err = errors.Join(err, b.destroyIfEmpty(instance))
			}
		}
		return err
	})
}

func (b *backend) Rejoin(gpu devices.Device) error {
	if err := b.Mend(gpu); err != nil {
		return err
	}
	return b.withGPU(gpu, func(h handle) error { return b.setMIGMode(h, migDisabled) })
}
