package partition

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/davit-project/davit/cmd/internal/generate"
	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/state/partitionstate"
	"github.com/davit-project/davit/internal/sys/files"
	"github.com/davit-project/davit/internal/text/devicename"
)

// briefWait is longer than a usual change of partitions takes.
const briefWait = 2 * time.Second

// locked runs action once no other Davit changes the partitions of some kinds, with the journal that the last one left.
// It stops waiting for that when ctx ends. Each kind has its own lock, so a driver that hangs holds up no other.
func (m *Manager) locked(ctx context.Context, kinds []devicename.Kind, action func() error) error {
	m.kinds = slices.Compact(slices.Sorted(slices.Values(kinds)))
	for _, kind := range m.kinds {
		notice := time.AfterFunc(2*briefWait, func() { slog.Warn("waiting for another davit that changes a device of " + string(kind)) })
		lock, err := files.LockUntil(ctx, filepath.Join(m.config.StateDir, "partitions-"+rules.Slug(string(kind))+".lock"))
		notice.Stop()
		if err != nil && ctx.Err() != nil {
			return context.Cause(ctx)
		} else if err != nil {
			return fmt.Errorf("%w; changing a device needs root", err)
		}
		defer lock.Close()
	}
	defer func() {
		for _, end := range m.endClaims {
			end()
		}
		m.endClaims = nil
		m.afterLastStep = nil
	}()
	// The writers there take different locks, so only its age shows that a file has been left.
	files.SweepOlder(m.config.StateDir, time.Hour)
	journal, err := partitionstate.Read(m.config.StateDir)
	if errors.Is(err, files.ErrDamaged) {
		slog.Warn(err.Error())
	} else if err != nil {
		return err
	}
	m.journal = journal.Only(m.isLocked)
	info, err := os.Stat(partitionstate.File(m.config.StateDir))
	m.journalPredatesBoot = err == nil && m.processes.IsBeforeBoot(info.ModTime())
	if err := m.adoptLeases(); err != nil {
		return err
	}
	return action()
}

// transact takes the locks for a change.
func (m *Manager) transact(ctx context.Context, kinds []devicename.Kind, change func() error) error {
	if m.DryRun {
		return change()
	}
	return m.locked(ctx, kinds, func() error { return m.change(ctx, change) })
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
	if len(m.journal.Stale) == 0 {
		return nil
	}
	o := generate.Options{Config: m.config.Specs, Flags: m.SpecFlags, KeepFlags: true}
	o.Kinds = lists.Map(m.journal.Stale, devicename.KindOf)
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
		return errors.Join(fmt.Errorf("the specs are not up to date: %w; run `davit generate`", err), m.save())
	}
	m.journal.Stale = nil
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
func (m *Manager) Create(ctx context.Context, kind, name, template string, count int) (made []devices.Device, err error) {
	err = m.transact(ctx, []devicename.Kind{devicename.KindOf(kind)}, func() error {
		parents, all, err := m.findParents(ctx, kind, []string{name})
		if err != nil {
			return err
		}
		creations := make([]creation, len(parents))
		var steps []Step
		for i, parent := range parents {
			state, err := m.stateOf(ctx, parent, all, template)
			if err != nil {
				return err
			}
			if creations[i], err = m.planCreation(state, template, count); err != nil {
				return err
			}
			steps = append(steps, creations[i].steps...)
		}
		if err := m.claim(ctx, m.newUsage(), steps, m.Force); err != nil {
			return err
		}
		if m.DryRun {
			return m.runAll(ctx, steps, m.Report)
		}
		made, err = m.createAll(ctx, creations...)
		return err
	})
	return made, err
}

// Delete deletes partitions, and makes devices whole. The names are like vendor.com/gpu=0.
func (m *Manager) Delete(ctx context.Context, names []string) error {
	kinds := lists.Map(names, func(name string) devicename.Kind {
		kind, _, _ := strings.Cut(name, "=")
		return devicename.KindOf(kind)
	})
	return m.transact(ctx, kinds, func() error {
		steps, err := m.planDeletion(ctx, names)
		if err != nil {
			return err
		}
		if err := m.claim(ctx, m.newUsage(), steps, m.Force); err != nil {
			return err
		}
		if len(steps) == 0 {
			slog.Warn("there is no partition to delete")
		}
		return m.runAll(ctx, steps, m.Report)
	})
}

// Apply brings the devices to the config's layouts, and clears away what is Due. One that fails does not stop the others.
func (m *Manager) Apply(ctx context.Context) (failures error) {
	kinds := lists.Filter(m.driver.Kinds(), func(name string) bool {
		kind := devicename.KindOf(name)
		return len(layoutsOf(m.config, kind)) > 0 || Due(m.config, m.allocations, kind) != ""
	})
	hasChanged := false
	for _, kind := range kinds {
		failures = errors.Join(failures, m.transact(ctx, []devicename.Kind{devicename.KindOf(kind)}, func() error {
			plans, err := m.planLayouts(ctx, kind)
			for _, steps := range plans {
				hasChanged = true
				err = errors.Join(err, m.runAll(ctx, steps, m.Report))
			}
			return err
		}))
	}
	if len(kinds)+len(m.config.Layouts) == 0 {
		slog.Warn("the config has no [[layout]], so there is nothing to do")
	} else if !hasChanged && failures == nil {
		slog.Warn("nothing to change")
	}
	return failures
}
