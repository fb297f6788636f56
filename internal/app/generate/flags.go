package generate

import (
	"path/filepath"
	"reflect"
	"slices"

	"github.com/davit-project/davit/cdi"
	"github.com/davit-project/davit/internal/config"
	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/spec/specdir"
	"github.com/davit-project/davit/internal/sys/files"
	"github.com/davit-project/davit/internal/sys/programs"
)

// flagsFile says which flags each kind's spec was last written with. Whoever renews
// a spec on the side, as a change of partitions does, uses them again.
const flagsFile = ".davit-flags"

type flagRecord struct {
	Version int                     `json:"version"`
	Kinds   map[string]config.Specs `json:"kinds"`
}

var flagsFormat = files.Versioned[flagRecord]{
	Newest:    1,
	Mode:      specMode,
	IfDamaged: "run `davit generate` with the flags that the specs should have",
}

func (f Folder) readFlags() (map[string]config.Specs, error) {
	var record flagRecord
	err := flagsFormat.Read(filepath.Join(string(f), flagsFile), &record)
	if record.Kinds == nil {
		record.Kinds = map[string]config.Specs{}
	}
	return record.Kinds, err
}

func (f Folder) recordFlags(kind string, flags config.Specs) error {
	all, _ := f.readFlags() // a damaged record is replaced
	if old, known := all[kind]; known && reflect.DeepEqual(old, flags) {
		return nil
	}
	all[kind] = flags
	return flagsFormat.Write(filepath.Join(string(f), flagsFile), flagRecord{flagsFormat.Newest, all})
}

// Flags returns the flags that each kind's spec was written with.
func (f Folder) Flags() (map[string]config.Specs, error) {
	all, err := f.readFlags()
	existing, _ := specdir.ReadAll(string(f)) // Plan reports a directory that cannot be read
	for _, file := range existing {
		if !file.IsOwn() {
			continue
		}
		if _, recorded := all[file.Spec.Kind]; !recorded {
			all[file.Spec.Kind] = flagsOfFirstRelease(file)
		}
	}
	return all, err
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
