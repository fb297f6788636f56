package engines

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/davit-project/davit/cmd/davit/internal/document"
)

var (
	crioSpecDirs = document.Key{"crio", "runtime", "cdi_spec_dirs"}
	crioDefault  = document.Key{"crio", "runtime", "default_runtime"}
)

// crio is crio.conf and every file in crio.conf.d.
type crio struct{ runtimeList }

func loadCRIO(installed Installed, path, named string) (config, error) {
	// A drop-in that the user names takes the changes, but the other files say which runtime is in use.
	main := path
	if dir := filepath.Dir(path); filepath.Base(dir) == "crio.conf.d" {
		main = strings.TrimSuffix(dir, ".d")
	}
	files, err := readLayers(installed, named, []string{main}, "", example{crioSpecDirs, []any{}}, example{crioDefault, ""})
	return newCRIO(files), err
}

func newCRIO(files layers) crio {
	list := runtimeList{
		layers: files, runtimes: document.Key{"crio", "runtime", "runtimes"}, defaultKey: crioDefault,
		programKey: document.Key{"runtime_path"}, specDirsKey: crioSpecDirs,
	}
	if files.installed.Version != "" {
		list.builtIn = files.installed.Release().Runtime
	}
	return crio{list}
}

func (c crio) enableCDI() (proposal, error) {
	return c.place(addSpecDir(crioSpecDirs, c.get(crioSpecDirs)))
}

// addWrapper adds a runtime with the default one's settings. CRI-O takes a runtime's
// table from a single file, so a drop-in cannot change just the path of an existing one.
func (c crio) addWrapper(w installedWrapper) (proposal, error) {
	name := c.defaultName()
	if kind := cmp.Or(c.setting(name, "runtime_type"), "oci"); kind != "oci" {
		return proposal{}, fmt.Errorf("the default runtime %q has type %q, "+
			"which the wrapper cannot stand in front of; use CDI", name, kind)
	}
	changes, notes, err := c.listWrapper(w, cmp.Or(c.program(name), name))
	if err != nil {
		return proposal{}, err
	}
	// The file that takes the changes may be another than the one that lists the wrapper already.
	listedAs := cmp.Or(w.Name, runtimeName)
	if program := c.program(listedAs); len(changes) > 0 && w.isOwn(program) {
		entry := c.runtimes.With(listedAs)
		changes = append(changes, change{Key: entry.With(c.programKey...), New: program, Owner: entry})
	}
	return c.place(changes, notes...)
}
