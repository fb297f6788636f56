package generate

import (
	"bytes"
	"cmp"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"tags.cncf.io/container-device-interface/specs-go"

	"github.com/davit-project/davit/cdi"
	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/spec/specdir"
	"github.com/davit-project/davit/internal/sys/files"
)

const (
	lockFile = ".davit-lock"
	specMode = 0o644
)

// Folder is a directory in which Davit keeps specs.
type Folder string

// Lock waits until no other Davit writes to the folder, which it makes if need be.
func (f Folder) Lock() (unlock func(), err error) {
	lock, err := files.Lock(filepath.Join(string(f), lockFile))
	if err != nil {
		return nil, f.unwritable(err)
	}
	files.Sweep(string(f))
	f.relabel()
	return func() { lock.Close() }, nil
}

// lockKinds waits until no other Davit renews these kinds' specs. Each kind has a byte of the lock file.
// Anything but a single kind takes all bytes.
func (f Folder) lockKinds(kinds []string) (unlock func(), err error) {
	var start, length int64
	if len(kinds) == 1 {
		start = int64(crc32.ChecksumIEEE([]byte(strings.ToLower(strings.TrimSpace(kinds[0])))))
		length = 1
	}
	lock, err := files.LockRange(filepath.Join(string(f), lockFile), start, length)
	if err != nil {
		return nil, f.unwritable(err)
	}
	return func() { lock.Close() }, nil
}

func (f Folder) unwritable(err error) error {
	return fmt.Errorf("cannot write specs to %s: %w; run as root, or choose another folder with --output-dir", f, err)
}

// Wanted is a spec that the folder should have.
type Wanted struct {
	Kind    string
	Format  cdi.Format
	Spec    *specs.Spec
	Content []byte
	origin
}

// Action is what has to happen to a file.
type Action string

// The actions.
const (
	Keep   Action = "keep"
	Write  Action = "write"
	Remove Action = "remove"
	// Yield writes nothing, because the file at Path is another tool's spec for the kind.
	Yield Action = "yield"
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

func (f Folder) outlines() ([]specdir.File, error) {
	present, err := specdir.Outlines(string(f))
	if err != nil {
		return nil, fmt.Errorf("cannot read the specs: %w", err)
	}
	return present, nil
}

// plan compares the folder's files with what is wanted. Davit's spec for another kind is removed only if gone says so.
func (f Folder) plan(present []specdir.File, wanted []Wanted, gone func(kind string) bool) []Step {
	rivals := f.rivals(present)
	origins, _ := f.origins() // apply replaces a damaged record
	var steps []Step
	for _, w := range wanted {
		path := filepath.Join(string(f), specdir.FileName(w.Kind, string(w.Format)))
		step := Step{Action: Write, Kind: w.Kind, Path: cmp.Or(rivals[w.Kind], path), wanted: w}
		file, _ := lists.Find(present, func(file specdir.File) bool { return file.Path == path })
		// Some engines keep a node's numbers until its spec is replaced.
		before := origins[w.Kind].NodeNumbers
		renumbered := before != "" && w.NodeNumbers != "" && before != w.NodeNumbers
		isCurrent := bytes.Equal(file.Data, w.Content) && !renumbered
		switch {
		case rivals[w.Kind] != "" || file.Spec != nil && file.Spec.Kind != w.Kind:
			step.Action = Yield
		case isCurrent && hasSpecMode(path):
			step.Action = Keep
		default:
			step.ModeOnly = isCurrent
		}
		steps = append(steps, step)
	}
	planned := steps
	for _, file := range lists.Filter(present, specdir.File.IsOwn) {
		kind := file.Spec.Kind
		step, isWanted := lists.Find(planned, func(s Step) bool { return s.Kind == kind })
		if isWanted && step.Path != file.Path || !isWanted && (rivals[kind] != "" || gone(kind)) {
			steps = append(steps, Step{Action: Remove, Kind: kind, Path: file.Path})
		}
	}
	return steps
}

// rivals returns other tools' specs by kind, from every folder that engines read along with this one.
func (f Folder) rivals(specs []specdir.File) map[string]string {
	if siblings := slices.DeleteFunc(specdir.Default(), f.is); len(siblings) < len(specdir.Default()) {
		specs = append(siblings.Outlines(), specs...)
	}
	rivals := map[string]string{}
	for _, file := range specs {
		if file.Spec != nil && !file.IsOwn() {
			rivals[file.Spec.Kind] = file.Path
		}
	}
	return rivals
}

func (f Folder) is(dir string) bool {
	ours, _ := os.Stat(string(f))
	theirs, _ := os.Stat(dir)
	return filepath.Clean(string(f)) == dir || os.SameFile(ours, theirs)
}

// hasFileFor reports whether a file has Davit's name for a kind's spec.
func (f Folder) hasFileFor(kind string) bool {
	paths, err := specdir.List(string(f))
	return err != nil || slices.ContainsFunc(paths, func(path string) bool {
		name := filepath.Base(path)
		return strings.EqualFold(name, specdir.FileName(strings.TrimSpace(kind), filepath.Ext(name)[1:]))
	})
}

func hasSpecMode(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().Perm() == specMode
}

// change carries out a plan, which it has made under the lock.
func (f Folder) change(makePlan func() (Result, error)) (Result, error) {
	unlock, err := f.Lock()
	if err != nil {
		return Result{}, err
	}
	defer unlock()
	plan, err := makePlan()
	result := Result{Failures: plan.Failures}
	failed := map[string]bool{}
	for _, step := range plan.Steps {
		if failed[step.Kind] {
			continue // its spec in the other format is now the last good one
		}
		if err := f.apply(step); err != nil {
			failed[step.Kind] = true
			result.Failures = append(result.Failures, devices.FailureOf(step.Kind, err))
		} else {
			result.Steps = append(result.Steps, step)
		}
	}
	return result, err
}

// apply carries out one step. The caller holds the lock.
func (f Folder) apply(step Step) error {
	switch step.Action {
	case Remove:
		return files.Remove(step.Path)
	case Yield:
		return nil
	}
	// A spec without a record is replaced even if it is the same, because its nodes' earlier numbers are unknown.
	origins, _ := f.origins()
	if step.Action == Keep && reflect.DeepEqual(origins[step.Kind], step.wanted.origin) {
		return nil
	}
	if err := files.Write(step.Path, step.wanted.Content, specMode); err != nil {
		return err
	}
	// After the spec, so that a crash in between makes the next run replace it again.
	origins[step.Kind] = step.wanted.origin
	return recordFormat.Write(filepath.Join(string(f), recordFile), record{recordFormat.Newest, origins})
}
