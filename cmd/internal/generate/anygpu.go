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
// Only a run for all of this host's kinds creates it. Any other run keeps it up to date.
func (d Dir) syncAnyGPU(run Result, prober *probe.Prober, o Options) (Result, error) {
	return withPlainSet(d, o, func(d Dir, o Options) (Result, error) {
		if (len(o.Kinds) > 0 || o.Recorded) && !d.hasFileFor(devices.AnyGPUKind) {
			return Result{}, nil
		}
		return d.change(func() (Result, error) { return d.planAnyGPU(run, prober, o) })
	})
}

// planAnyGPU asks the prober, if there is one, for cards without a driver on a host that has no other GPU.
func (d Dir) planAnyGPU(run Result, prober *probe.Prober, o Options) (Result, error) {
	present, err := d.readOwn()
	if err != nil {
		return Result{}, err
	}
	origins, _ := d.origins() // apply replaces a damaged record
	wanted := Wanted{Kind: devices.AnyGPUKind, origin: origin{Flags: o.Flags}}
	if o.KeepFlags || len(o.Kinds) > 0 {
		wanted.Flags = origins[devices.AnyGPUKind].Flags
	}
	wanted.Problems = gpuProblems(run, origins[devices.AnyGPUKind].Problems, o)
	shape := o.Config.With(wanted.Flags)
	wanted.Format = cmp.Or(cdi.Format(shape.Format), cdi.JSON)
	options := cdi.Options{Version: cmp.Or(shape.CDIVersion, cdi.DefaultVersion)}
	if !shape.IsPlain() {
		if options.HookPath, err = hookPath(shape); err != nil {
			return Result{}, err
		}
	}

	// missing says why a kind's GPUs are in no spec. A kind that failed and has kept its last good spec is not missing.
	missing := map[string]string{}
	for _, step := range run.Steps {
		if specdir.HasGPUs(step.Kind) && step.LeavesSpec() && d.is(filepath.Dir(step.Path)) {
			missing[step.Kind] = "its spec is missing; run `davit generate`"
		}
	}
	maps.Copy(missing, wanted.Problems)
	var sources []cdi.GPUSource
	for _, file := range present {
		if !file.IsOwn() || !specdir.HasGPUs(file.Spec.Kind) {
			continue
		}
		if from := origins[file.Spec.Kind]; len(from.GPUs) > 0 {
			delete(missing, file.Spec.Kind)
			sources = append(sources, cdi.GPUSource{Spec: file.Spec, GPUs: from.GPUs})
			wanted.NodeNumbers += from.NodeNumbers
		}
		options.Version = slices.MaxFunc([]string{options.Version, file.Spec.Version}, text.CompareNatural)
	}
	problem := cmp.Or(o.Refusal, describeProblems(missing))
	if problem == "" && len(sources) == 0 && prober != nil {
		problem = driverlessCard(prober)
	}

	present = slices.DeleteFunc(present, func(file specdir.File) bool { return file.IsOwn() && file.Spec.Kind != wanted.Kind })
	if wanted.Spec = cdi.MakeAnyGPU(sources, problem, options); wanted.Spec == nil {
		return d.compare(present, nil, func(string) bool { return true }), nil
	}
	if wanted.Content, err = cdi.Encode(wanted.Spec, wanted.Format); err != nil {
		return Result{Failures: []devices.Failure{devices.FailureOf(wanted.Kind, err)}}, nil
	}
	return d.compare(present, []Wanted{wanted}, nil), nil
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
