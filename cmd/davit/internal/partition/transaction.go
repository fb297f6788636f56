package partition

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/davit-project/davit/cmd/internal/generate"
	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/config"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/state/partitionstate"
	"github.com/davit-project/davit/internal/sys/files"
	"github.com/davit-project/davit/internal/text/devicename"
)

// locked runs action once no other Davit changes partitions, with the record that the last one left.
// It stops waiting for that when ctx ends.
func (m *Manager) locked(ctx context.Context, action func() error) error {
	lock, err := files.LockUntil(ctx, filepath.Join(m.config.StateDir, "partitions.lock"))
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	} else if err != nil {
		return fmt.Errorf("%w; changing partitions needs root", err)
	}
	defer lock.Close()
	if m.record, err = partitionstate.Read(m.config.StateDir); err != nil {
		return err
	}
	return action()
}

// transact takes the lock for a change.
func (m *Manager) transact(ctx context.Context, change func() error) error {
	if m.DryRun {
		return change()
	}
	return m.locked(ctx, func() error { return m.change(ctx, change) })
}

// change recovers what earlier runs left, makes a change, and renews the specs. The caller holds the lock.
func (m *Manager) change(ctx context.Context, change func() error) error {
	err := m.recover(ctx)
	if err == nil {
		err = change()
	}
	return errors.Join(err, m.renewSpecs(ctx))
}

// renewSpecs writes the specs of the kinds that this run, or a killed one, changed. Each keeps its shape.
func (m *Manager) renewSpecs(ctx context.Context) error {
	if len(m.record.Stale) == 0 {
		return nil
	}
	o := generate.Options{Config: m.config.Specs, Flags: m.SpecFlags, KeepFlags: true}
	o.Kinds = lists.Map(m.record.Stale, devicename.KindOf)
	result, err := generate.Sync(ctx, m.SpecDir, m.prober, o)
	for _, step := range result.Steps {
		if step.Action == generate.Skip {
			slog.Warn(step.Kind + " is left to another tool's spec, " + step.Path + ", which must be generated again")
		}
	}
	for _, failure := range result.Failures {
		err = errors.Join(err, failure)
	}
	if err != nil {
		return fmt.Errorf("the specs are not up to date: %w; run `davit generate`", err)
	}
	m.record.Stale = nil
	return m.save()
}

// runAll runs steps until one fails, and reports each that is done. A dry run only reports.
func (m *Manager) runAll(ctx context.Context, steps []Step, report func(Step)) error {
	for _, step := range steps {
		if !m.DryRun {
			if _, err := m.run(ctx, step); err != nil {
				return err
			}
		}
		report(step)
	}
	return nil
}

// Create makes partitions of one device, or of `all` that can have some. It makes all of them, or none.
// A count of 0 means the template's usual one.
func (m *Manager) Create(ctx context.Context, kind, name, template string, count int) ([]devices.Device, error) {
	var made []devices.Device
	err := m.transact(ctx, func() error {
		plans, err := m.planCreations(ctx, kind, name, template, count)
		if err != nil {
			return err
		}
		for i, plan := range plans {
			var more []devices.Device
			if m.DryRun {
				err = m.runAll(ctx, plan.steps, m.Report)
			} else {
				more, err = m.createAll(ctx, plan.state, plan.steps)
			}
			if err != nil {
				for _, done := range plans[:i] {
					err = errors.Join(err, m.rollBack(ctx, done.state.creation(done.steps[0].Template)))
				}
				made = nil
				return err
			}
			made = append(made, more...)
		}
		return nil
	})
	return made, err
}

// creationPlan has the steps for one device, and its state before them.
type creationPlan struct {
	state DeviceState
	steps []Step
}

func (m *Manager) planCreations(ctx context.Context, kind, name, template string, count int) ([]creationPlan, error) {
	parents, all, err := m.findParents(ctx, kind, []string{name})
	if err != nil {
		return nil, err
	}
	var plans []creationPlan
	for _, parent := range parents {
		state, err := m.stateOf(ctx, parent, all)
		if err == nil {
			state, err = m.withTemplates(ctx, state, template)
		}
		if err != nil {
			return nil, err
		}
		steps, err := state.planCreate(template, count)
		if err := cmp.Or(err, m.refuseIfUsed(steps)); err != nil {
			return nil, err
		}
		plans = append(plans, creationPlan{state, steps})
	}
	return plans, nil
}

// Delete deletes partitions, and makes devices whole. The names are like vendor.com/gpu=0.
func (m *Manager) Delete(ctx context.Context, names []string) error {
	return m.transact(ctx, func() error {
		steps, err := m.planDeletion(ctx, names)
		if err := cmp.Or(err, m.refuseIfUsed(steps)); err != nil {
			return err
		}
		if len(steps) == 0 {
			slog.Warn("there is no partition to delete")
		}
		return m.runAll(ctx, steps, m.Report)
	})
}

// HasWork reports whether Apply has anything to do: a layout, or what an earlier run left.
func HasWork(c *config.Config) bool {
	_, err := os.Stat(partitionstate.File(c.StateDir))
	return len(c.Layouts) > 0 || err == nil
}

// Apply brings the devices to the config's layouts. One that fails does not stop the others.
func (m *Manager) Apply(ctx context.Context) error {
	if !HasWork(m.config) {
		slog.Warn("the config has no [[layout]], so there is nothing to do")
		return nil
	}
	return m.transact(ctx, func() error {
		plans, err := m.planLayouts(ctx)
		if len(plans) == 0 && err == nil {
			slog.Warn("nothing to change")
		}
		for _, steps := range plans {
			err = errors.Join(err, m.runAll(ctx, steps, m.Report))
		}
		return err
	})
}
