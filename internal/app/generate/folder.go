package generate

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"

	"tags.cncf.io/container-device-interface/specs-go"

	"github.com/davit-project/davit/cdi"
	"github.com/davit-project/davit/internal/spec/specdir"
	"github.com/davit-project/davit/internal/sys/files"
)

const (
	lockFile = ".davit-lock"
	specMode = 0o644
)

// Folder is where specs are kept.
type Folder string

// Lock waits until no other Davit writes to the folder, which it makes if need be.
func (f Folder) Lock() (unlock func(), err error) {
	lock, err := files.Lock(filepath.Join(string(f), lockFile))
	if err != nil {
		return nil, fmt.Errorf("cannot write specs to %s: %w; run as root, or choose another folder with --output-dir", f, err)
	}
	files.Sweep(string(f))
	return func() { lock.Close() }, nil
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
	wanted Wanted
}

// Plan compares the folder with what is wanted. Davit's spec for another kind is removed only if gone says so.
func (f Folder) Plan(wanted []Wanted, gone func(kind string) bool) ([]Step, error) {
	files, err := specdir.ReadAll(string(f))
	if err != nil {
		return nil, fmt.Errorf("cannot read the specs: %w", err)
	}
	rivals := f.rivals(files)
	origins, _ := f.origins() // Apply replaces a damaged record
	var steps []Step
	keeps := map[string]string{}
	for _, w := range wanted {
		step := Step{Action: Write, Kind: w.Kind, Path: filepath.Join(string(f), specdir.FileName(w.Kind, string(w.Format))), wanted: w}
		at := slices.IndexFunc(files, func(file specdir.File) bool { return file.Path == step.Path })
		// Some engines keep a node's numbers until its spec is replaced.
		before := origins[w.Kind].NodeNumbers
		renumbered := before != "" && w.NodeNumbers != "" && before != w.NodeNumbers
		if rival, ok := rivals[w.Kind]; ok {
			step.Action, step.Path = Yield, rival
		} else if at >= 0 && files[at].Spec != nil && files[at].Spec.Kind != w.Kind {
			step.Action = Yield
		} else if at >= 0 && bytes.Equal(files[at].Data, w.Content) && hasSpecMode(step.Path) && !renumbered {
			step.Action = Keep
		}
		steps, keeps[w.Kind] = append(steps, step), step.Path
	}
	for _, file := range files {
		if !file.IsOwn() {
			continue
		}
		kind := file.Spec.Kind
		kept, isWanted := keeps[kind]
		if _, hasRival := rivals[kind]; isWanted && kept != file.Path || !isWanted && (hasRival || gone(kind)) {
			steps = append(steps, Step{Action: Remove, Kind: kind, Path: file.Path})
		}
	}
	return steps, nil
}

// rivals returns other tools' specs by kind, from every folder that engines read along with this one.
func (f Folder) rivals(here []specdir.File) map[string]string {
	files := here
	for dir, sibling := range map[string]string{specdir.Dynamic: specdir.Static, specdir.Static: specdir.Dynamic} {
		if f.is(dir) {
			more, _ := specdir.ReadAll(sibling)
			files = slices.Concat(more, here)
		}
	}
	rivals := map[string]string{}
	for _, file := range files {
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

func hasSpecMode(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().Perm() == fs.FileMode(specMode)
}

// Apply carries out one step. The caller holds the lock.
func (f Folder) Apply(step Step) error {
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
