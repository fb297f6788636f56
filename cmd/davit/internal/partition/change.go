package partition

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/state/allocation"
	"github.com/davit-project/davit/internal/state/partitionstate"
)

// creation has the steps that make partitions of one device, and what is needed to roll them back.
type creation struct {
	steps []Step
	undo  partitionstate.Pending
}

func (m *Manager) planCreation(state DeviceState, template string, count int) (creation, error) {
	steps, err := state.planCreate(template, count)
	if err != nil {
		return creation{}, err
	}
	return creation{steps, partitionstate.Pending{
		ParentRef: partitionstate.ParentOf(state.Device), RollBack: true, Boot: m.boot(),
		Template: steps[0].Template, Count: len(steps) * steps[0].Count, Before: idsOf(state.Partitions), WasWhole: state.whole(),
	}}, nil
}

// createAll returns the partitions that it made. If one step fails, it rolls all the others back.
func (m *Manager) createAll(ctx context.Context, creations ...creation) (made []devices.Device, _ error) {
	for i, c := range creations {
		for _, step := range c.steps {
			more, err := m.run(ctx, step)
			if err != nil {
				for _, begun := range slices.Backward(creations[:i+1]) {
					err = errors.Join(err, m.rollBack(ctx, begun.undo))
				}
				return nil, err
			}
			made = append(made, more...)
		}
	}
	return made, nil
}

func (m *Manager) boot() string { return m.processes.Observer().Boot }

// begin adds a pending change to the journal, until done is called. Neither saves the journal.
func (m *Manager) begin(p partitionstate.Pending) (done func()) {
	at := len(m.journal.Pending)
	m.journal.Pending = append(m.journal.Pending, p)
	return func() { m.journal.Pending = slices.Delete(m.journal.Pending, at, at+1) }
}

// run records one step, makes it, and returns the partitions that it created.
func (m *Manager) run(ctx context.Context, step Step) ([]devices.Device, error) {
	parent := partitionstate.ParentOf(step.Parent)
	m.markStale(parent.Kind)
	done := m.begin(partitionstate.Pending{ParentRef: parent, Boot: m.boot()})
	if err := m.save(); err != nil {
		return nil, err
	}
	made, err := m.callDriver(ctx, step)
	if err != nil {
		err = fmt.Errorf("cannot %v: %w", step, err)
		// The back end may have died half way. If it cannot repair that now, the change stays pending.
		if m.driver.Mend(ctx, step.Parent) != nil {
			return nil, err
		}
	} else if step.Count == 0 {
		err = m.allocations.ForgetPartitions(func(e allocation.Entry) bool {
			return parentOf(*e.Partition) == parent && (step.Delete == nil || e.Partition.Is(*step.Delete))
		})
	}
	done() // the next step saves that, or the end of the change
	return made, err
}

// markStale records that a kind's spec has to be renewed.
func (m *Manager) markStale(kind string) {
	if !slices.Contains(m.journal.Stale, kind) {
		m.journal.Stale = append(m.journal.Stale, kind)
	}
}

func (m *Manager) callDriver(ctx context.Context, step Step) (made []devices.Device, err error) {
	seen := m.afterLastStep
	m.afterLastStep = nil
	if step.Delete != nil {
		return nil, m.driver.DeletePartition(ctx, step.Parent, *step.Delete)
	}
	if step.Count == 0 {
		if err := m.driver.Rejoin(ctx, step.Parent); err != nil {
			return nil, err
		}
		return nil, m.waitFor(ctx, step.Parent, func(now []devices.Device) bool { return len(now) == 0 })
	}
	if seen == nil {
		if seen, err = m.driver.Devices(ctx, step.Parent.Kind); err != nil {
			return nil, err
		}
	}
	before := idsOf(partitionsOf(step.Parent.Name, seen))
	if err := m.driver.CreatePartitions(ctx, step.Parent, step.Template, step.Count); err != nil {
		return nil, err
	}
	err = m.waitFor(ctx, step.Parent, func(now []devices.Device) bool {
		made = lists.Filter(now, func(d devices.Device) bool { return !slices.Contains(before, d.Partition.ID) })
		return len(made) >= step.Count && !slices.ContainsFunc(made, devices.Device.Lost)
	})
	// A function that is meant for a virtual machine never gets a node.
	if len(made) >= step.Count {
		return made, nil
	}
	return made, err
}

// waitFor polls a device's partitions until done accepts them. Kernels make nodes a moment after they answer.
func (m *Manager) waitFor(ctx context.Context, parent devices.Device, done func([]devices.Device) bool) error {
	const timeout = 5 * time.Second
	for deadline := time.Now().Add(timeout); ; time.Sleep(50 * time.Millisecond) {
		all, err := m.driver.Devices(ctx, parent.Kind)
		if err == nil && done(partitionsOf(parent.Name, all)) {
			m.afterLastStep = all
			return nil
		}
		if time.Now().After(deadline) {
			late := fmt.Errorf("the driver accepted the change, but does not show it after %s; see dmesg", timeout)
			return errors.Join(late, err)
		}
	}
}
