package watch

import (
	"log/slog"
	"maps"
	"slices"
	"sync"

	"github.com/davit-project/davit/cmd/internal/generate"
	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/spec/specdir"
)

// gpuOutcomes has the outcome of the last run of each kind that may have GPUs. It is nil until the first run has ended.
type gpuOutcomes struct {
	mutex  sync.Mutex
	byKind map[string]*generate.Result
}

func (g *gpuOutcomes) set(kind string, outcome *generate.Result) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	if specdir.HasGPUs(kind) {
		g.byKind[kind] = outcome
	}
}

// renewAnyGPU writes the spec of davit.dev/gpu, which asks no driver. It does so only once every kind
// has had its first run, since `optional` must not be empty on a host whose driver is only slow.
func (s *service) renewAnyGPU() {
	s.gpus.mutex.Lock()
	defer s.gpus.mutex.Unlock()
	now := s.settings.Load()
	if now.config == nil || slices.Contains(slices.Collect(maps.Values(s.gpus.byKind)), nil) {
		return
	}
	job := generate.AnyGPU{Options: generate.Options{Config: now.config.Specs, Flags: s.SpecFlags}}
	for _, outcome := range s.gpus.byKind {
		job.After.Add(*outcome)
	}
	for _, kind := range now.withheld {
		failure := devices.Failure{Kind: kind, Message: "the config is broken; see `systemctl status davit`"}
		job.After.Failures = append(job.After.Failures, failure)
	}
	job.Prober, _ = s.prober(now.config, true) // the workers report a config that it refuses
	result, err := job.Sync(s.SpecDir)
	for _, failure := range result.Failures {
		err = failure
	}
	if err != nil {
		slog.Warn(err.Error())
	}
	if result.Has(generate.Write, generate.Remove) {
		s.report(func() { s.ReportSpecs(result.Steps) })
	}
}
