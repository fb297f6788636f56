package generate

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/davit-project/davit/cdi"
	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/probe"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/spec/specdir"
	"github.com/davit-project/davit/internal/sys/files"
)

// Action is what has to happen to a file.
type Action string

// The actions.
const (
	Keep   Action = "keep"
	Write  Action = "write"
	Remove Action = "remove"
	// Skip writes nothing, because the file at Path is another tool's spec for the kind.
	Skip Action = "skip"
)

// Step is one action on one file.
type Step struct {
	Action Action
	Kind   string
	Path   string
	// ModeOnly is set for a Write of a file whose content is right.
	ModeOnly bool
	wanted   Wanted
}

// LeavesSpec reports whether Path is Davit's spec for the kind after the step.
func (s Step) LeavesSpec() bool { return s.Action == Keep || s.Action == Write }

func (s Step) file() SpecFile { return SpecFile{s.Path, s.wanted.Content, s.wanted.NodeNumbers} }

// Result is what became of a directory, or would.
type Result struct {
	Steps    []Step
	Failures []devices.Failure
	// ProbeFailed tells a driver that did not answer from a spec that could not be made or written.
	ProbeFailed bool
}

func (r *Result) add(other Result) {
	r.Steps = append(r.Steps, other.Steps...)
	r.Failures = append(r.Failures, other.Failures...)
	r.ProbeFailed = r.ProbeFailed || other.ProbeFailed
}

// Has reports whether a step has one of the actions.
func (r Result) Has(actions ...Action) bool {
	return slices.ContainsFunc(r.Steps, func(s Step) bool { return slices.Contains(actions, s.Action) })
}

// Plan says what Sync would do for an inventory. It judges the spec of davit.dev/gpu only where that exists,
// because a directory that was filled kind by kind is up to date without it. The prober may be nil.
func Plan(dir Dir, inventory devices.Inventory, prober *probe.Prober, o Options) (Result, error) {
	result, err := withPlainSet(dir, o, func(d Dir, o Options) (Result, error) { return d.planKinds(inventory, o) })
	if err != nil {
		return result, err
	}
	anyGPU, err := withPlainSet(dir, o, func(d Dir, o Options) (Result, error) {
		if !d.hasFileFor(devices.AnyGPUKind) {
			return Result{}, nil
		}
		return d.planAnyGPU(result, prober, o)
	})
	result.add(anyGPU)
	return result, err
}

// planKinds compares the directory with the inventory. A kind that failed keeps its spec,
// unless it is known to have no usable device: the nodes in that spec lead to nothing, or to other devices.
func (d Dir) planKinds(inventory devices.Inventory, o Options) (_ Result, err error) {
	if o.KeepFlags {
		if o.kept, err = d.origins(); err != nil {
			return Result{}, err
		}
	}
	wanted, failures := Specs(inventory, o)
	own, err := d.readOwn()
	if err != nil {
		return Result{Failures: failures}, err
	}
	own = slices.DeleteFunc(own, func(file specdir.File) bool { return file.IsOwn() && file.Spec.Kind == devices.AnyGPUKind })
	result := Result{Failures: failures}
	result.add(d.compare(own, wanted, func(kind string) bool {
		keepsSpec := func(f devices.Failure) bool { return f.Kind == kind && f.Cause != devices.NoUsableDevice }
		return !o.Recorded && o.covers(kind) && !slices.ContainsFunc(failures, keepsSpec)
	}))
	return result, nil
}

// compare returns the steps from the files with Davit's names to the wanted specs. The spec of a kind that is
// not wanted is removed if isGone says so, or if another tool has the kind.
func (d Dir) compare(present []specdir.File, wanted []Wanted, isGone func(kind string) bool) (result Result) {
	own := lists.Filter(present, specdir.File.IsOwn)
	rivals := d.Rivals(append(lists.Map(wanted, func(w Wanted) string { return w.Kind }),
		lists.Map(own, func(file specdir.File) string { return file.Spec.Kind })...))
	origins, _ := d.origins() // apply replaces a damaged record
	chosen := map[string]string{}
	for _, w := range wanted {
		if rival := rivals[w.Kind]; rival.Err != nil {
			err := fmt.Errorf("another tool may have a spec for it: %w", rival.Err)
			result.Failures = append(result.Failures, devices.FailureOf(w.Kind, err))
			chosen[w.Kind] = ""
			continue
		}
		step := d.stepFor(w, present, rivals[w.Kind].Path, origins[w.Kind].NodeNumbers)
		chosen[w.Kind] = step.Path
		result.Steps = append(result.Steps, step)
		// An earlier release wrote YAML of any size. Engines would read it beside the JSON that replaces it.
		old, _ := lists.Find(present, func(f specdir.File) bool { return f.Path == d.specPath(w.Kind, cdi.YAML) })
		if errors.Is(old.Err, specdir.ErrLargeYAML) && old.Path != step.Path {
			result.Steps = append(result.Steps, Step{Action: Remove, Kind: w.Kind, Path: old.Path})
		}
	}
	for _, file := range own {
		kind := file.Spec.Kind
		path, isWanted := chosen[kind]
		hasRival := rivals[kind].Path != "" && rivals[kind].Err == nil
		if path != "" && path != file.Path || !isWanted && (hasRival || isGone(kind)) {
			result.Steps = append(result.Steps, Step{Action: Remove, Kind: kind, Path: file.Path})
		}
	}
	return result
}

func (d Dir) specPath(kind string, format cdi.Format) string {
	return d.path(specdir.FileName(kind, string(format)))
}

// stepFor decides about one wanted spec. writtenFor is empty if the node numbers of its file are unknown.
func (d Dir) stepFor(w Wanted, present []specdir.File, rival, writtenFor string) Step {
	step := Step{Action: Write, Kind: w.Kind, Path: cmp.Or(rival, d.specPath(w.Kind, w.Format)), wanted: w}
	holdsOtherKind := func(f specdir.File) bool { return f.Path == step.Path && f.Spec != nil && f.Spec.Kind != w.Kind }
	if rival != "" || slices.ContainsFunc(present, holdsOtherKind) {
		step.Action = Skip
		return step
	}
	hasContent, hasMode := step.file().compare()
	isRenumbered := writtenFor != "" && w.NodeNumbers != "" && writtenFor != w.NodeNumbers
	if isCurrent := hasContent && !isRenumbered; isCurrent && hasMode {
		step.Action = Keep
	} else {
		step.ModeOnly = isCurrent
	}
	return step
}

// change makes a plan under the directory's lock, and carries it out.
func (d Dir) change(makePlan func() (Result, error)) (Result, error) {
	lock, err := d.lock()
	if err != nil {
		return Result{}, err
	}
	defer lock.Close()
	plan, err := makePlan()
	result := Result{Failures: plan.Failures}
	failed := map[string]bool{}
	for _, step := range plan.Steps {
		if failed[step.Kind] {
			continue // its spec in the other format is now the last good one
		}
		if err := d.apply(step); err != nil {
			failed[step.Kind] = true
			result.Failures = append(result.Failures, devices.FailureOf(step.Kind, err))
		} else {
			result.Steps = append(result.Steps, step)
		}
	}
	return result, err
}

// apply carries out one step. The caller holds the lock.
func (d Dir) apply(step Step) error {
	switch step.Action {
	case Remove:
		return files.Remove(step.Path)
	case Skip:
		return nil
	}
	origins, _ := d.origins()
	before, isRecorded := origins[step.Kind]
	if err := step.file().Update(before.NodeNumbers); err != nil {
		return err
	}
	if isRecorded && reflect.DeepEqual(before, step.wanted.origin) {
		return nil
	}
	// The record comes after the spec, so that a crash in between makes the next run replace the spec again.
	origins[step.Kind] = step.wanted.origin
	return recordFormat.Write(d.path(recordFile), record{recordFormat.Newest, origins})
}
