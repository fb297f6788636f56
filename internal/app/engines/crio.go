package engines

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/davit-project/davit/internal/app/engines/internal/document"
)

var (
	crioSpecDirs = document.Key{"crio", "runtime", "cdi_spec_dirs"}
	crioDefault  = document.Key{"crio", "runtime", "default_runtime"}
)

// crio is crio.conf and every file in crio.conf.d.
type crio struct{ runtimeList }

func loadCRIO(path string, named bool) (config, error) {
	files, err := readLayers([]string{path}, named, "", example{crioSpecDirs, []any{}}, example{crioDefault, ""})
	return crio{runtimeList{files, document.Key{"crio", "runtime", "runtimes"}, crioDefault, "runtime_path"}}, err
}

// defaultRuntime returns no name where CRI-O's version decides between runc and crun.
func (c crio) defaultRuntime() string { return asString(c.get(crioDefault)) }

func (c crio) status() Status {
	wrapper := ifWrapper(c.program(c.defaultRuntime()))
	return Status{CDIOn: true, SpecDirs: asStrings(c.get(crioSpecDirs)), Wrapper: wrapper}
}

func (c crio) enableCDI() (proposal, error) {
	return c.place(addSpecDir(crioSpecDirs, c.get(crioSpecDirs)))
}

// addWrapper adds a runtime with the default one's settings. CRI-O takes a runtime's
// table from a single file, so a drop-in cannot change just the path of an existing one.
func (c crio) addWrapper(p installation) (proposal, error) {
	name := c.defaultRuntime()
	if c.program(name) == p.Runtime {
		return proposal{}, nil
	}
	settings := c.settings(name)
	if kind := cmp.Or(asString(settings["runtime_type"]), "oci"); kind != "oci" {
		return proposal{}, fmt.Errorf("the default runtime %q has type %q, "+
			"which the wrapper cannot stand in front of; use CDI", name, kind)
	}
	entry, err := c.wrapperEntry(p, cmp.Or(c.program(name), name))
	if err != nil {
		return proposal{}, err
	}
	changes := []change{{Key: crioDefault, New: runtimeName}, entry}
	for _, setting := range slices.Sorted(maps.Keys(settings)) {
		if setting != c.pathName && name != runtimeName {
			changes = append(changes, change{Key: entry.Owner.With(setting), New: settings[setting]})
		}
	}
	if name == "" {
		return c.place(changes, "The config names no default runtime. Containers will run with "+p.Delegate+".")
	}
	return c.place(changes)
}
