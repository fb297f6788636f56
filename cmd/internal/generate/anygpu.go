package generate

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/davit-project/davit/cdi"
	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/probe"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/spec/specdir"
	"github.com/davit-project/davit/internal/text"
)

// syncAnyGPU renews the spec of davit.dev/gpu after a run for other kinds, from whose specs it is made.
// The prober, if there is one, is asked for cards without a driver on a host that has no other GPU.
func (d Dir) syncAnyGPU(run Result, prober *probe.Prober, o Options) (Result, error) {
	return withPlainSet(d, o, func(u *update) error { return u.anyGPU(run, prober) })
}

func (u *update) anyGPU(run Result, prober *probe.Prober) error {
	// Only a run for all of this host's kinds creates the spec. A directory that was filled kind by kind
	// is up to date without it.
	if (len(u.Kinds) > 0 || u.Recorded || u.DryRun) && !u.dir.hasFileFor(devices.AnyGPUKind) {
		return nil
	}
	own, err := u.dir.ownSpecs()
	if err != nil {
		return err
	}
	wanted := Wanted{Kind: devices.AnyGPUKind, origin: origin{Flags: u.Flags}}
	if u.KeepFlags || len(u.Kinds) > 0 {
		wanted.Flags = u.origins[wanted.Kind].Flags
	}
	wanted.Problems = gpuProblems(run, u.origins[wanted.Kind].Problems, u.Options)
	shape := u.Config.With(wanted.Flags)
	wanted.Format = cmp.Or(cdi.Format(shape.Format), cdi.JSON)
	options := cdi.Options{Version: cmp.Or(shape.CDIVersion, cdi.DefaultVersion)}

	// missing says why a kind's GPUs are in no spec. A kind that failed and has kept its last good spec is not missing.
	missing := map[string]string{}
	for _, step := range run.Steps {
		if specdir.HasGPUs(step.Kind) && step.LeavesSpec() && u.dir.is(filepath.Dir(step.Path)) {
			missing[step.Kind] = "its spec is missing; run `davit generate`"
		}
	}
	maps.Copy(missing, wanted.Problems)
	var sources []cdi.GPUSource
	for _, spec := range own {
		if !specdir.HasGPUs(spec.Kind) {
			continue
		}
		if from := u.origins[spec.Kind]; len(from.GPUs) > 0 {
			delete(missing, spec.Kind)
			sources = append(sources, cdi.GPUSource{Spec: spec, GPUs: from.GPUs})
			wanted.NodeNumbers += from.NodeNumbers
		} else if from.OnlyRefuses && wanted.Problems[spec.Kind] == "" {
			delete(missing, spec.Kind)
		}
		options.Version = slices.MaxFunc([]string{options.Version, spec.Version}, text.CompareNatural)
	}
	problem := cmp.Or(u.Refusal, describeProblems(missing))
	if problem == "" && len(sources) == 0 && prober != nil {
		problem = driverlessCard(prober)
	}

	wanted.Spec = cdi.MakeAnyGPU(sources, problem, options)
	if wanted.Content, err = cdi.Encode(wanted.Spec, wanted.Format); err != nil {
		u.fail(wanted.Kind, err)
	} else {
		u.put(wanted)
	}
	return nil
}

// gpuProblems says why each kind that may have GPUs has no new spec. Of kinds that the run did not cover,
// it keeps what was recorded.
func gpuProblems(run Result, recorded map[string]string, o Options) map[string]string {
	problems := map[string]string{}
	for kind, problem := range recorded {
		if !o.covers(kind) {
			problems[kind] = problem
		}
	}
	for _, failure := range run.Failures {
		problems[failure.Kind] = failure.Message
	}
	for _, step := range run.Steps {
		if step.Action == Skip {
			problems[step.Kind] = "it is left to another tool's spec, " + step.Path + "; ask for it by its own kind"
		}
	}
	maps.DeleteFunc(problems, func(kind, _ string) bool { return !specdir.HasGPUs(kind) })
	if len(problems) == 0 {
		return nil // as the record gives it back
	}
	return problems
}

func describeProblems(problems map[string]string) string {
	var all []string
	for _, kind := range slices.Sorted(maps.Keys(problems)) {
		all = append(all, text.Line(kind+": "+problems[kind]))
	}
	return strings.Join(all, "; ")
}

func driverlessCard(prober *probe.Prober) string {
	for _, kind := range lists.Filter(prober.Kinds(), specdir.HasGPUs) {
		if card := prober.Glance(kind).Driverless; card != "" {
			return fmt.Sprintf("the GPU at %s has no driver; see dmesg, "+
				"or set enabled = false under [kind.%q] in Davit's config", card, kind)
		}
	}
	return ""
}
