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
	"github.com/davit-project/davit/internal/spec/specdir"
	"github.com/davit-project/davit/internal/text"
)

// AnyGPU is the work on the spec of davit.dev/gpu. That follows a run for other kinds, from whose specs it is made.
// Only a run for all of this host's kinds creates it. Any other one keeps it up to date.
type AnyGPU struct {
	// After is the outcome of that run, and Options are its options.
	After   Result
	Options Options
	// Prober, if there is one, is asked for cards without a driver on a host that has no other GPU.
	Prober *probe.Prober
}

// Plan says what Sync would do to the spec, if there is one. A directory that was filled kind by kind is
// up to date without it.
func (a AnyGPU) Plan(folder Folder) (Result, error) {
	return withPlainSet(folder, a.Options, func(f Folder, o Options) (Result, error) {
		if !f.hasFileFor(devices.AnyGPUKind) {
			return Result{}, nil
		}
		return a.plan(f, o)
	})
}

// Sync brings the spec up to date.
func (a AnyGPU) Sync(folder Folder) (Result, error) {
	return withPlainSet(folder, a.Options, func(f Folder, o Options) (Result, error) {
		return f.change(func() (Result, error) { return a.plan(f, o) })
	})
}

func (a AnyGPU) plan(folder Folder, o Options) (Result, error) {
	if (len(o.Kinds) > 0 || o.Recorded) && !folder.hasFileFor(devices.AnyGPUKind) {
		return Result{}, nil
	}
	present, err := folder.outlines()
	if err != nil {
		return Result{}, err
	}
	origins, _ := folder.origins() // apply replaces a damaged record
	wanted := Wanted{Kind: devices.AnyGPUKind, origin: origin{Flags: o.Flags}}
	if o.KeepFlags || len(o.Kinds) > 0 {
		wanted.Flags = origins[devices.AnyGPUKind].Flags
	}
	wanted.Problems = a.problems(origins[devices.AnyGPUKind].Problems)
	shape := o.Config.With(wanted.Flags)
	wanted.Format = cmp.Or(cdi.Format(shape.Format), cdi.JSON)
	form := cdi.AnyGPUOptions{Version: cmp.Or(shape.CDIVersion, cdi.DefaultVersion)}
	if !shape.IsPlain() {
		if form.HookPath, err = hookPath(shape); err != nil {
			return Result{}, err
		}
	}

	var sources []cdi.GPUSource
	// A kind that failed and has kept its last good spec is no problem.
	missing := map[string]string{}
	for _, step := range a.After.Steps {
		if specdir.HasGPUs(step.Kind) && (step.Action == Keep || step.Action == Write) && folder.is(filepath.Dir(step.Path)) {
			missing[step.Kind] = "its spec is missing; run `davit generate`"
		}
	}
	maps.Copy(missing, wanted.Problems)
	for _, file := range present {
		if !file.IsOwn() || !specdir.HasGPUs(file.Spec.Kind) {
			continue
		}
		kind := file.Spec.Kind
		if from := origins[kind]; len(from.GPUs) > 0 {
			delete(missing, kind)
			sources = append(sources, cdi.GPUSource{Spec: file.Spec, GPUs: from.GPUs})
			wanted.NodeNumbers += from.NodeNumbers
		}
		form.Version = slices.MaxFunc([]string{form.Version, file.Spec.Version}, text.CompareNatural)
	}
	problem := describeProblems(missing)
	if problem == "" && len(sources) == 0 {
		problem = a.driverlessCard()
	}
	if wanted.Spec = cdi.MakeAnyGPU(sources, problem, form); wanted.Spec == nil {
		return Result{Steps: removalsOf(devices.AnyGPUKind, present)}, nil
	}
	if wanted.Content, err = cdi.Encode(wanted.Spec, wanted.Format); err != nil {
		return Result{Failures: []devices.Failure{devices.FailureOf(devices.AnyGPUKind, err)}}, nil
	}
	steps := folder.plan(present, []Wanted{wanted}, func(string) bool { return false })
	return Result{Steps: slices.DeleteFunc(steps, func(s Step) bool { return s.Kind != devices.AnyGPUKind })}, nil
}

// problems says why each kind that may have GPUs has no new spec. Of kinds that the run did not cover,
// it keeps what was recorded.
func (a AnyGPU) problems(recorded map[string]string) map[string]string {
	problems := map[string]string{}
	for kind, problem := range recorded {
		if !a.Options.covers(kind) {
			problems[kind] = problem
		}
	}
	for _, failure := range a.After.Failures {
		problems[failure.Kind] = failure.Message
	}
	for _, step := range a.After.Steps {
		if step.Action == Yield {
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

func (a AnyGPU) driverlessCard() string {
	if a.Prober == nil {
		return ""
	}
	for _, kind := range slices.DeleteFunc(a.Prober.Kinds(), func(kind string) bool { return !specdir.HasGPUs(kind) }) {
		if card := a.Prober.Glance(kind).Driverless; card != "" {
			return fmt.Sprintf("the GPU at %s has no driver; see dmesg, "+
				"or set enabled = false under [kind.%q] in Davit's config", card, kind)
		}
	}
	return ""
}

func removalsOf(kind string, present []specdir.File) (steps []Step) {
	for _, file := range present {
		if file.IsOwn() && file.Spec.Kind == kind {
			steps = append(steps, Step{Action: Remove, Kind: kind, Path: file.Path})
		}
	}
	return steps
}
