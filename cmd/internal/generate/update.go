package generate

import (
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"

	"github.com/davit-project/davit/cdi"
	"github.com/davit-project/davit/devices"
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
}

// LeavesSpec reports whether Path is Davit's spec for the kind after the step.
func (s Step) LeavesSpec() bool { return s.Action == Keep || s.Action == Write }

// Result is what became of a directory, or would.
type Result struct {
	Steps    []Step
	Failures []devices.Failure
	// ProbeFailed tells a driver that did not answer from a spec that could not be made or written.
	ProbeFailed bool
	// HasLost says that a card is lost and not cordoned.
	HasLost bool
	// Keeper is set in the result of a single kind.
	Keeper Keeper
}

func (r *Result) add(other Result) {
	r.Steps = append(r.Steps, other.Steps...)
	r.Failures = append(r.Failures, other.Failures...)
	r.ProbeFailed = r.ProbeFailed || other.ProbeFailed
}

func (r *Result) fail(kind string, err error) {
	r.Failures = append(r.Failures, devices.FailureOf(kind, err))
}

// Has reports whether a step has one of the actions.
func (r Result) Has(actions ...Action) bool {
	return slices.ContainsFunc(r.Steps, func(s Step) bool { return slices.Contains(actions, s.Action) })
}

// update is the work on one directory, under its lock. In a dry run it takes no lock, and only collects the steps.
type update struct {
	dir Dir
	Options
	Result
	// origins is the directory's record. It is empty if that is damaged, and is then replaced.
	origins map[string]origin
}

func (d Dir) update(o Options, work func(*update) error) (Result, error) {
	if !o.DryRun {
		lock, err := d.lock()
		if err != nil {
			return Result{}, err
		}
		defer lock.Close()
	}
	origins, err := d.origins()
	if o.KeepFlags {
		if err != nil {
			return Result{}, err
		}
		o.kept = origins
	}
	u := &update{dir: d, Options: o, origins: origins}
	err = work(u)
	return u.Result, err
}

// kinds makes the directory match an inventory. A kind that failed keeps its spec,
// unless it is known to have no usable device: the nodes in that spec lead to nothing, or to other devices.
func (u *update) kinds(inventory devices.Inventory) error {
	var wanted []Wanted
	wanted, u.Failures = Specs(inventory, u.Options)
	written, err := u.dir.kinds()
	if err != nil {
		return err
	}
	for _, w := range wanted {
		if u.isPoorer(w) {
			u.fail(w.Kind, errPartial)
		} else {
			u.put(w)
		}
		written = lists.Without(written, []string{w.Kind})
	}
	for _, kind := range lists.Filter(lists.Union(lists.Map(inventory.Unreached, func(d devices.Device) string { return d.Kind })), u.covers) {
		if !u.Recorded && u.withoutDriver(kind, ofKind(inventory.Unreached, kind)) {
			written = lists.Without(written, []string{kind})
		}
	}
	for _, kind := range lists.Filter(written, u.covers) {
		keepsSpec := func(f devices.Failure) bool { return f.Kind == kind && f.Cause != devices.NoUsableDevice }
		isGone := !u.Recorded && !slices.ContainsFunc(u.Failures, keepsSpec)
		if rival := u.dir.Rivals(kind)[kind]; isGone || rival.Path != "" && rival.Err == nil {
			u.remove(kind)
		}
	}
	return nil
}

// put gives a kind the wanted spec and no other, unless another tool has a spec for the kind.
// An adopted spec takes the place of the usual file in its directory, where two would define each device twice.
func (u *update) put(w Wanted) {
	paths := []string{u.dir.specPath(w.Kind, w.Format)}
	for i, path := range u.dir.adopted(w.Kind) {
		if i == 0 && u.dir.is(filepath.Dir(path)) {
			paths[0] = path
		} else if filepath.Dir(path) != filepath.Dir(paths[len(paths)-1]) {
			paths = append(paths, path)
		}
	}
	for i, path := range paths {
		step, err := u.putAt(path, w)
		if err != nil {
			u.fail(w.Kind, err)
			return // its spec in the other format is now the last good one
		}
		u.Steps = append(u.Steps, step)
		if paths[i] = step.Path; step.Action == Skip {
			paths = paths[i : i+1]
			break
		}
	}
	u.remove(w.Kind, paths...)
}

func (u *update) putAt(path string, w Wanted) (_ Step, err error) {
	step := Step{Action: Write, Kind: w.Kind, Path: path}
	if format := cdi.Format(filepath.Ext(path)[1:]); format != w.Format {
		if w.Content, err = cdi.Encode(w.Spec, format); err != nil {
			return step, err
		}
	}
	file := SpecFile{step.Path, w.Content, w.NodeNumbers}
	hasContent, hasMode := file.compare()
	writtenFor := u.origins[w.Kind].NodeNumbers
	isRenumbered := writtenFor != "" && w.NodeNumbers != "" && writtenFor != w.NodeNumbers
	switch rival := u.dir.Rivals(w.Kind)[w.Kind]; {
	case rival.Err != nil:
		return step, fmt.Errorf("another tool may have a spec for it: %w", rival.Err)
	case rival.Path != "":
		step.Action, step.Path = Skip, rival.Path
	case !hasContent && holdsOtherKind(step.Path, w.Kind):
		step.Action = Skip
	case hasContent && !isRenumbered && hasMode:
		step.Action = Keep
	case hasContent && !isRenumbered:
		step.ModeOnly = true
	}
	if step.LeavesSpec() && !u.DryRun {
		err = u.write(file, w)
	}
	return step, err
}

func holdsOtherKind(path, kind string) bool {
	spec := specdir.Read(path).Spec
	return spec != nil && spec.Kind != kind
}

func (u *update) write(file SpecFile, w Wanted) error {
	before, isRecorded := u.origins[w.Kind]
	if err := file.Update(before.NodeNumbers); err != nil {
		return err
	}
	if isRecorded && reflect.DeepEqual(before, w.origin) {
		return nil
	}
	// The record comes after the spec, so that a crash in between makes the next run replace the spec again.
	u.origins[w.Kind] = w.origin
	return recordFormat.Write(u.dir.path(recordFile), record{recordFormat.Newest, u.origins})
}

// remove deletes Davit's specs for a kind, except those at some paths.
func (u *update) remove(kind string, except ...string) {
	all := append(u.dir.adopted(kind), u.dir.specPath(kind, cdi.JSON), u.dir.specPath(kind, cdi.YAML))
	for _, path := range lists.Without(all, except) {
		// An earlier release wrote YAML of any size.
		if file := specdir.Read(path); !errors.Is(file.Err, specdir.ErrLargeYAML) && (file.Spec == nil || file.Spec.Kind != kind) {
			continue
		}
		if !u.DryRun {
			if err := files.Remove(path); err != nil {
				u.fail(kind, err)
				continue
			}
		}
		u.Steps = append(u.Steps, Step{Action: Remove, Kind: kind, Path: path})
	}
}
