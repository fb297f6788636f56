package watch

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/davit-project/davit/cmd/davit/internal/partition"
	"github.com/davit-project/davit/cmd/internal/generate"
	"github.com/davit-project/davit/devices/probe"
	"github.com/davit-project/davit/internal/config"
	"github.com/davit-project/davit/internal/spec/specdir"
	"github.com/davit-project/davit/internal/text/devicename"
)

// Options say what the service watches and writes.
type Options struct {
	// Probe names the host. The service loads its ConfigFile, anew after each change.
	Probe     probe.Options
	SpecDir   generate.Dir
	SpecFlags config.Specs
	// EventFiles renew every kind when they are touched, and Trees when a name below them comes or goes.
	EventFiles, Trees []string
	// Hints are files and trees too. They renew only the kinds for which something has changed.
	Hints []string
	// BootWait is how long engines wait at most for drivers and specs.
	BootWait time.Duration
	// These are told what has been done, one call at a time.
	ReportSpecs     func([]generate.Step)
	ReportPartition func(partition.Step)
}

// service gives each kind a worker of its own, so that no driver can hold up another's spec.
type service struct {
	Options
	status *status
	syncer *generate.Syncer
	loops  generate.Loops
	// workers is used only by the goroutine of Run.
	workers map[devicename.Kind]*worker
	// reporting makes workers take turns with the Options' callbacks.
	reporting sync.Mutex
	settings  atomic.Pointer[settings]
	// rivals has other tools' specs by kind, as of the last change.
	rivals atomic.Pointer[map[string]specdir.Rival]
}

// Run is the work of `davit watch`. It serves until ctx ends.
func Run(ctx context.Context, o Options) error {
	o.Probe.Listeners = new(probe.Listeners)
	s := &service{
		Options: o, status: newStatus(notifySystemd), syncer: generate.NewSyncer(o.SpecDir),
		workers: map[devicename.Kind]*worker{},
	}
	// Wrong roots are the command line's mistake, which no change of the config fixes.
	if _, err := s.prober(&settings{config: &config.Config{}}, true); err != nil {
		return err
	}
	defer time.AfterFunc(o.BootWait, s.status.stopWaiting).Stop()
	onChange(ctx, s.hostState, func() { s.wakeWorkers(ctx) })
	// An empty job ends after the one that is under way.
	<-s.loops.Run(slices.Collect(maps.Keys(s.workers)), func(devicename.Kind) {})
	return nil
}

// prober never returns nil. One that comes with an error, or lacks a config, knows no kind.
func (s *service) prober(now *settings, keepModules bool) (*probe.Prober, error) {
	o := s.Probe
	o.Config = now.config
	o.KeepModules = keepModules
	o.WithoutHealth = true
	prober, err := probe.New(o)
	if err != nil || now.refusal != "" {
		return &probe.Prober{}, err
	}
	return prober, nil
}

func (s *service) specOptions(now *settings) generate.Options {
	return generate.Options{Config: now.config.Specs, Flags: s.SpecFlags, Refusal: now.refusal}
}

func (s *service) report(call func()) {
	s.reporting.Lock()
	defer s.reporting.Unlock()
	call()
}

// reportAnyGPU is silent about a spec that has not changed, because it is renewed at every change of the host.
func (s *service) reportAnyGPU(result generate.Result) {
	for _, failure := range result.Failures {
		slog.Warn(failure.Error())
	}
	if result.Has(generate.Write, generate.Remove) {
		s.report(func() { s.ReportSpecs(result.Steps) })
	}
}

// wakeWorkers has each kind's worker see whether a change concerns it.
func (s *service) wakeWorkers(ctx context.Context) {
	now := s.settings.Load()
	if state := s.commonState(); now == nil || now.state != state {
		if now != nil && now.refusal != "" {
			// The runs without a config asked no driver, so they tell nothing of the host's GPUs.
			for kind := range s.workers {
				s.syncer.Expect(kind)
			}
		}
		now = s.loadSettings(now, state)
		s.settings.Store(now)
	}
	// The workers report a prober or a directory that cannot be used.
	prober, err := s.prober(now, true)
	written, _ := s.SpecDir.Kinds()
	// A kind that has left the config needs a worker to remove its spec.
	names := append(prober.Kinds(), written...)
	s.rivals.Store(new(s.SpecDir.Rivals(names...)))
	for _, name := range names {
		if kind := devicename.KindOf(name); s.workers[kind] == nil {
			s.workers[kind] = &worker{service: s, kind: kind, name: name}
			s.workers[kind].keeper.Store(new(generate.Keeper))
			s.status.setKind(name, kindStatus{pending: true})
			s.syncer.Expect(kind)
		}
	}
	// The file of davit.dev/gpu may have been deleted, and a host may have no worker to write it.
	if err == nil {
		s.reportAnyGPU(s.syncer.SyncAnyGPU(prober, s.specOptions(now)))
	}
	s.status.start()
	for _, w := range s.workers {
		w.wake(ctx)
	}
}
