package watch

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"slices"
	"strings"

	"github.com/davit-project/davit/cmd/davit/internal/partition"
	"github.com/davit-project/davit/cmd/internal/generate"
	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/probe"
	"github.com/davit-project/davit/internal/config"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/spec/specdir"
)

// layoutAttempts is small, because each attempt also undoes what was changed by hand on the kind's other devices.
const layoutAttempts = 5

// worker keeps one kind's spec up to date.
type worker struct {
	service *service
	kind    string
	signals chan struct{}

	// seen is the kind's state before the last run, and specs are the files that the run left.
	seen  kindState
	specs []string
	// answeredLoad is the DriverLoad under which the driver last answered. Modules are loaded only until then,
	// so one that someone unloads later stays unloaded.
	answeredLoad string
	// attemptsLeft is 0 once the layouts have been applied, so that a later change by hand stays.
	attemptsLeft int
	layoutErr    error
}

// kindState changes with whatever concerns one kind.
type kindState struct {
	probe.Glance
	*settings
	// rivals are other tools' specs for the kind.
	rivals string
}

func (w *worker) state() kindState {
	state := kindState{settings: w.service.settings.Load()}
	if state.config != nil {
		if prober, err := w.service.prober(state.config, true); err == nil {
			state.Glance = prober.Glance(w.kind)
		}
	}
	for _, file := range w.service.specDirs().Outlines() {
		if file.Spec != nil && file.Spec.Kind == w.kind && !file.IsOwn() {
			state.rivals += file.Path + "\n"
		}
	}
	return state
}

func (w *worker) hasNews() bool {
	isGone := func(path string) bool {
		_, err := os.Stat(path)
		return err != nil
	}
	return slices.ContainsFunc(w.specs, isGone) || w.state() != w.seen
}

// renew applies the kind's layouts if they are due, and writes its spec. It returns false if it should be repeated.
func (w *worker) renew(ctx context.Context) bool {
	before := w.seen
	w.seen = w.state()
	// Partitions do not outlive their driver. After a reload or an edit, a layout that failed gets another chance.
	if w.seen.DriverLoad != before.DriverLoad || w.layoutErr != nil && w.seen.settings != before.settings {
		w.attemptsLeft = layoutAttempts
	}
	result, err := w.write(ctx)
	if ctx.Err() != nil {
		return true
	}
	if len(result.Failures) > 0 {
		err = errors.New(result.Failures[0].Message)
	} else if err != nil {
		result.Failures = []devices.Failure{devices.FailureOf(w.kind, err)}
	}
	if specdir.HasGPUs(w.kind) {
		w.service.gpus.set(w.kind, &result)
		w.service.renewAnyGPU()
	}
	status := kindStatus{hasSpec: len(w.specs) > 0, awaited: w.seen.Awaited, pending: err != nil || w.seen.Awaited != ""}
	log := slog.With("kind", w.kind)
	if err != nil {
		status.problem = err.Error()
		log.Warn(status.problem + " (will be tried again)")
	} else if w.layoutErr != nil {
		status.problem = "its layout failed: " + w.layoutErr.Error()
		log.Warn(status.problem)
	}
	w.service.status.setKind(w.kind, status)
	// Not every kernel sends an event when a driver has finished loading.
	isLate := w.seen.Awaited != "" && w.service.status.isWaiting()
	return err == nil && !isLate && (w.layoutErr == nil || w.attemptsLeft == 0)
}

func (w *worker) write(ctx context.Context) (generate.Result, error) {
	s := w.service
	conf := w.seen.config
	if conf == nil {
		return generate.Result{}, nil
	}
	prober, err := s.prober(conf, w.seen.DriverLoad == w.answeredLoad)
	if err != nil {
		return generate.Result{}, err
	}
	defer prober.Close()
	if w.seen.salvaged && !slices.Contains(prober.Kinds(), w.kind) {
		return generate.Result{}, nil
	}
	if w.attemptsLeft > 0 {
		w.applyLayouts(ctx, prober, *conf)
	}
	o := generate.Options{Config: conf.Specs, Flags: s.SpecFlags, Kinds: []string{w.kind}}
	result, err := generate.Sync(s.SpecDir, func() devices.Inventory {
		inventory := prober.Only(o.Kinds).Inventory(ctx)
		if len(inventory.Failures) == 0 {
			w.answeredLoad = w.seen.DriverLoad
		}
		return inventory
	}, o)
	s.report(func() { s.ReportSpecs(result.Steps) })
	w.specs = nil
	for _, step := range result.Steps {
		if step.Action == generate.Keep || step.Action == generate.Write {
			w.specs = append(w.specs, step.Path)
		}
	}
	return result, err
}

// applyLayouts makes one attempt, once the kind has devices. A layout that fails does not cost the kind its spec.
func (w *worker) applyLayouts(ctx context.Context, prober *probe.Prober, conf config.Config) {
	conf.Layouts = lists.Filter(conf.Layouts, func(l config.Layout) bool { return strings.EqualFold(l.Kind, w.kind) })
	w.layoutErr = nil
	if w.seen.salvaged && len(conf.Layouts) == 0 {
		return // they may be in a broken file, and are due when that is corrected
	}
	if !partition.HasWork(&conf) {
		w.attemptsLeft = 0
		return
	}
	// This also keeps a driver that hangs from doing so under the lock that all kinds' partitions share.
	if len(prober.Only([]string{w.kind}).Inventory(ctx).Devices) == 0 {
		return
	}
	s := w.service
	manager, err := partition.New(prober, &conf, partition.Options{
		Root: s.Probe.Root, SpecDir: s.SpecDir, SpecFlags: s.SpecFlags,
		Report: func(step partition.Step) { s.report(func() { s.ReportPartition(step) }) },
	})
	if err == nil {
		err = manager.Apply(ctx)
	}
	w.layoutErr = err
	w.attemptsLeft--
	if err == nil {
		w.attemptsLeft = 0
	}
}
