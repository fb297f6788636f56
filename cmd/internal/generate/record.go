package generate

import (
	"path/filepath"
	"slices"

	"github.com/davit-project/davit/cdi"
	"github.com/davit-project/davit/internal/config"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/spec/specdir"
	"github.com/davit-project/davit/internal/sys/files"
	"github.com/davit-project/davit/internal/sys/programs"
)

// recordFile says what each kind's spec was last written from.
const recordFile = ".davit-specs"

type record struct {
	Version int               `json:"version"`
	Kinds   map[string]origin `json:"kinds"`
}

// origin is what one spec was written from.
type origin struct {
	// Flags are used again by a command that renews the spec in passing, as a change of partitions does.
	Flags config.Specs `json:"flags"`
	// NodeNumbers is empty for a spec from a recording.
	NodeNumbers string `json:"nodeNumbers,omitempty"`
	// GPUs are the kind's devices that davit.dev/gpu numbers.
	GPUs []cdi.GPU `json:"gpus,omitempty"`
	// Problems are those of the kinds from which the spec of davit.dev/gpu is made.
	Problems map[string]string `json:"problems,omitempty"`
}

var recordFormat = files.Versioned[record]{
	Newest:    1,
	Mode:      specMode,
	IfDamaged: "run `davit generate` with the flags that the specs should have",
}

// origins never returns a nil map.
func (f Folder) origins() (map[string]origin, error) {
	var r record
	if err := recordFormat.Read(filepath.Join(string(f), recordFile), &r); err != nil || r.Kinds == nil {
		return map[string]origin{}, err
	}
	return r.Kinds, nil
}

// Flags returns the flags that each of Davit's specs was written with, by kind.
func (f Folder) Flags() (map[string]config.Specs, error) {
	flags := map[string]config.Specs{}
	for _, file := range lists.Filter(specdir.Catalog{string(f)}.Outlines(), specdir.File.IsOwn) {
		flags[file.Spec.Kind] = flagsOfFirstRelease(file)
	}
	origins, err := f.origins()
	for kind, o := range origins {
		flags[kind] = o.Flags
	}
	return flags, err
}

// flagsOfFirstRelease reads a spec's shape from the spec itself, because the first release kept no record.
func flagsOfFirstRelease(file specdir.File) (flags config.Specs) {
	if filepath.Ext(file.Path) == ".yaml" {
		flags.Format = string(cdi.YAML)
	}
	if file.Spec.Version != cdi.DefaultVersion {
		flags.CDIVersion = file.Spec.Version
	}
	usualHook, _ := programs.Sibling(hookcall.Program)
	if hooks := file.Spec.ContainerEdits.Hooks; len(hooks) == 0 {
		flags.Plain = new(true)
	} else if hooks[0].Path != usualHook {
		flags.HookPath = hooks[0].Path
	}
	for _, edits := range specdir.Edits(file.Spec) {
		for _, mount := range edits.Mounts {
			if slices.Equal(mount.Options, []string{"bind", "nosuid"}) {
				flags.BindNodes = new(true)
			}
		}
	}
	return flags
}
