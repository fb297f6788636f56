package watch

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/davit-project/davit/cmd/davit/internal/partition"
	"github.com/davit-project/davit/cmd/internal/generate"
	"github.com/davit-project/davit/devices/probe"
	"github.com/davit-project/davit/internal/config"
)

// Options say what the service watches and writes.
type Options struct {
	// Probe names the host. The service loads its ConfigFile, anew after each change.
	Probe     probe.Options
	SpecDir   generate.Folder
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
	status  *status
	workers map[string]*worker
	running sync.WaitGroup
	// reporting makes workers take turns with the Options' callbacks.
	reporting sync.Mutex
	settings  atomic.Pointer[settings]
	gpus      gpuOutcomes
}

// settings are what the workers go by.
type settings struct {
	config *config.Config
	// salvaged is set if the config lacks its broken files.
	salvaged bool
	// withheld are the kinds that get no spec then, because a broken file may hide their devices.
	withheld []string
	// state changes with whatever concerns every kind.
	state string
}

// Run is the work of `davit watch`. It serves until ctx ends.
func Run(ctx context.Context, o Options) error {
	s := &service{Options: o, status: newStatus(notifySystemd), workers: map[string]*worker{}}
	s.gpus.byKind = map[string]*generate.Result{}
	// Wrong roots are the command line's mistake, which no change of the config mends.
	if _, err := s.prober(&config.Config{}, true); err != nil {
		return err
	}
	defer time.AfterFunc(o.BootWait, s.status.stopWaiting).Stop()
	onChange(ctx, s.hostState, func() { s.signalWorkers(ctx) })
	s.running.Wait()
	return nil
}

func (s *service) prober(c *config.Config, keepModules bool) (*probe.Prober, error) {
	o := s.Probe
	o.Config = c
	o.KeepModules = keepModules
	o.WithoutHealth = true
	return probe.New(o)
}

func (s *service) report(call func()) {
	s.reporting.Lock()
	defer s.reporting.Unlock()
	call()
}

// signalWorkers has each kind's worker see whether a change concerns it.
func (s *service) signalWorkers(ctx context.Context) {
	state := s.commonState()
	if now := s.settings.Load(); now == nil || now.state != state {
		s.loadConfig(state)
	}
	for _, kind := range s.kinds() {
		if s.workers[kind] == nil {
			w := &worker{service: s, kind: kind, signals: make(chan struct{}, 1)}
			s.workers[kind] = w
			s.status.setKind(kind, kindStatus{pending: true})
			s.gpus.set(kind, nil)
			s.running.Go(func() { onNews(ctx, w.signals, w.hasNews, func() bool { return w.renew(ctx) }) })
		}
	}
	s.renewAnyGPU() // its file may have been deleted, and a host may have no worker for it to follow
	s.status.start()
	for _, w := range s.workers {
		select {
		case w.signals <- struct{}{}:
		default: // it has yet to see the last one
		}
	}
}

// kinds returns those of the config, and those that have left the config but still have a spec.
func (s *service) kinds() []string {
	now := s.settings.Load()
	if now.config == nil {
		return nil
	}
	var kinds []string
	if prober, err := s.prober(now.config, true); err == nil {
		kinds = prober.Kinds()
	}
	if now.salvaged {
		return kinds // a kind may have left only with its broken file
	}
	written, _ := s.SpecDir.Kinds() // the workers report a folder that cannot be used
	return append(kinds, written...)
}

// loadConfig keeps the last good config while there is a mistake. If there has been none, as at boot, it salvages
// the files without mistakes.
func (s *service) loadConfig(state string) {
	next := &settings{state: state}
	defer s.settings.Store(next)
	c, err := config.Load(s.Probe.ConfigFile)
	if err == nil {
		err = c.CheckKinds(probe.BuiltIn())
	}
	if err == nil {
		generate.WarnOfOverridden(c)
		next.config = c
		s.status.setConfigProblem("")
		return
	}
	outcome := "the last good config stays in force"
	if last := s.settings.Load(); last != nil && last.config != nil && !last.salvaged {
		next.config = last.config
	} else if c, withheld, err := config.Salvage(s.Probe.ConfigFile, probe.BuiltIn()); err != nil {
		outcome = "no spec is written"
	} else {
		next.config = c
		next.salvaged = true
		next.withheld = withheld
		outcome = "files with mistakes are left out"
		if len(withheld) > 0 {
			outcome += ", and no spec is written for " + strings.Join(withheld, ", ")
		}
	}
	problem := "the config is broken, so " + outcome + ": " + err.Error()
	slog.Warn(problem)
	s.status.setConfigProblem(problem)
}
