package watch

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync/atomic"

	"github.com/davit-project/davit/cmd/davit/internal/partition"
	"github.com/davit-project/davit/cmd/internal/generate"
	"github.com/davit-project/davit/devices/probe"
	"github.com/davit-project/davit/internal/config"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/spec/specdir"
	"github.com/davit-project/davit/internal/state/allocation"
	"github.com/davit-project/davit/internal/text/devicename"
)

// layoutAttempts is small, because each attempt also undoes what was changed by hand on the kind's other devices.
const layoutAttempts = 5

// worker keeps one kind's spec up to date. Its fields belong to the kind's loop.
type worker struct {
	service *service
	kind    devicename.Kind
	// name is the kind as the config or its spec spells it.
	name    string
	retrier retrier

	// seen is the kind's state before the last run, and specs are the files that the run left.
	seen  kindState
	specs []string
	// answeredLoad is the DriverLoad under which the driver last answered. Modules are loaded only until then,
	// so one that someone unloads later stays unloaded.
	answeredLoad string
	// attemptsLeft is 0 once the layouts have been applied, so that a later change by hand stays.
	attemptsLeft int
	layoutErr    error
	// hasLost is set while a card is lost and not cordoned. Nothing announces that it has come back.
	hasLost bool
	// keeper is that of the last run. The service's own goroutine reads it too.
	keeper atomic.Pointer[generate.Keeper]
	// drift is what the keeper could not fix in its last run.
	drift string
}

// kindState changes with whatever concerns one kind.
type kindState struct {
	probe.Glance
	*settings
	// rival is the path of another tool's spec for the kind.
	rival string
	// due describes the partitions that stopped containers and killed changes have left.
	due string
}

func (w *worker) state() kindState {
	now := w.service.settings.Load()
	prober, _ := w.service.prober(now, true) // renew reports the error
	state := kindState{Glance: prober.Glance(w.name), settings: now, due: w.due(now)}
	for name, rival := range *w.service.rivals.Load() {
		if w.kind.Is(name) {
			state.rival = max(state.rival, rival.Path) // the same one each time, if the kind has several spellings
		}
	}
	return state
}

func (w *worker) due(now *settings) string {
	if now.refusal != "" {
		return "" // no driver is asked then
	}
	return partition.Due(now.config, allocation.Below(w.service.Probe.Root), w.kind)
}

// wake has the kind's loop renew the spec, if that is due.
func (w *worker) wake(ctx context.Context) {
	w.service.loops.Run([]devicename.Kind{w.kind}, func(devicename.Kind) {
		if ctx.Err() == nil {
			w.retrier.run(w.hasChanged(), func() bool { return w.renew(ctx) }, func() { w.wake(ctx) })
			// A driver's file may change without anything in the spec, and that needs no probe.
			if w.keptDrift() != w.drift {
				w.keepDriver()
			}
		}
	})
}

func (w *worker) keptDrift() string { return w.keeper.Load().Drift() }

func (w *worker) keepDriver() {
	w.keeper.Load().Run()
	w.drift = w.keptDrift()
}

func (w *worker) hasChanged() bool {
	isGoneOrDamaged := func(path string) bool { return specdir.Read(path).Err != nil }
	return slices.ContainsFunc(w.specs, isGoneOrDamaged) || w.state() != w.seen
}

// renew applies the kind's layouts if they are due, and writes its spec. It returns false if it should be repeated.
func (w *worker) renew(ctx context.Context) bool {
	before := w.seen
	w.seen = w.state()
	// Partitions do not outlive their driver. After a reload or an edit, a layout that failed gets another chance.
	if w.seen.DriverLoad != before.DriverLoad || w.layoutErr != nil && w.seen.settings != before.settings {
		w.attemptsLeft = layoutAttempts
	}
	err := w.write(ctx)
	if ctx.Err() != nil {
		return true
	}
	status := kindStatus{hasSpec: len(w.specs) > 0, awaited: w.seen.Awaited, pending: err != nil || w.seen.Awaited != ""}
	log := slog.With("kind", w.name)
	if err != nil {
		status.problem = err.Error()
		log.Warn(status.problem + " (will be tried again)")
	} else if w.layoutErr != nil {
		status.problem = "its layout failed: " + w.layoutErr.Error()
		log.Warn(status.problem)
	}
	w.service.status.setKind(w.name, status)
	w.keepDriver()
	// Not every kernel sends an event when a driver has finished loading.
	isLate := w.seen.Awaited != "" && w.service.status.isWaiting()
	return err == nil && !w.hasLost && !isLate && w.due(w.seen.settings) == "" && (w.layoutErr == nil || w.attemptsLeft == 0)
}

func (w *worker) write(ctx context.Context) error {
	s := w.service
	prober, err := s.prober(w.seen.settings, w.seen.DriverLoad == w.answeredLoad)
	if err != nil {
		return err
	}
	defer prober.Close()
	if w.attemptsLeft > 0 {
		w.applyLayouts(ctx, prober)
	}
	if w.due(w.seen.settings) != "" {
		if err := w.withManager(prober, func(m *partition.Manager) error { return m.Recover(ctx, w.kind) }); err != nil {
			slog.With("kind", w.name).Warn(err.Error())
		}
	}
	result, anyGPU := s.syncer.Sync(ctx, prober, w.kind, s.specOptions(w.seen.settings))
	s.report(func() { s.ReportSpecs(result.Steps) })
	s.reportAnyGPU(anyGPU)
	w.specs = lists.Map(lists.Filter(result.Steps, generate.Step.LeavesSpec), func(s generate.Step) string { return s.Path })
	w.hasLost = result.HasLost
	w.keeper.Store(&result.Keeper)
	if !result.ProbeFailed {
		w.answeredLoad = w.seen.DriverLoad
	}
	if len(result.Failures) > 0 {
		return errors.New(result.Failures[0].Message)
	}
	return nil
}

// applyLayouts makes one attempt, once the kind has devices. A layout that fails does not cost the kind its spec.
func (w *worker) applyLayouts(ctx context.Context, prober *probe.Prober) {
	w.layoutErr = nil
	if !slices.ContainsFunc(w.seen.config.Layouts, func(l config.Layout) bool { return w.kind.Is(l.Kind) }) {
		// A broken config may have some, which are due once it is fixed.
		if !w.seen.isStandIn {
			w.attemptsLeft = 0
		}
		return
	}
	if len(prober.Only([]string{w.name}).Inventory(ctx).Devices) == 0 {
		return
	}
	w.layoutErr = w.withManager(prober, func(m *partition.Manager) error { return m.Apply(ctx) })
	w.attemptsLeft--
	if w.layoutErr == nil {
		w.attemptsLeft = 0
	}
}

// withManager changes the partitions of the worker's kind, and of no other.
func (w *worker) withManager(prober *probe.Prober, change func(*partition.Manager) error) error {
	s := w.service
	manager, err := partition.New(prober.Only([]string{w.name}), w.seen.config, partition.Options{
		Root: s.Probe.Root, SpecDir: s.SpecDir, SpecFlags: s.SpecFlags,
		Report: func(step partition.Step) { s.report(func() { s.ReportPartition(step) }) },
	})
	if err != nil {
		return err
	}
	return change(manager)
}
