package engines

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/davit-project/davit/internal/app/engines/internal/document"
)

var (
	crioSpecDirs = document.Key{"crio", "runtime", "cdi_spec_dirs"}
	crioRuntimes = document.Key{"crio", "runtime", "runtimes"}
	crioDefault  = document.Key{"crio", "runtime", "default_runtime"}
)

// crio is crio.conf and every file in crio.conf.d.
type crio struct {
	layers
	named bool
}

func loadCRIO(path string, named bool) (config, error) {
	files, err := readLayers([]string{path}, path+".d", "")
	for _, file := range files {
		err = errors.Join(err, file.checkTypes([]any{}, crioSpecDirs), file.checkTypes("", crioDefault))
	}
	return crio{files, named}, err
}

// defaultRuntime returns no name where CRI-O's version decides between runc and crun.
func (c crio) defaultRuntime() (string, document.Table) {
	name := asString(c.get(crioDefault))
	return name, asTable(c.get(crioRuntimes.With(name)))
}

func (c crio) status() Status {
	s := Status{CDI: On, SpecDirs: asStrings(c.get(crioSpecDirs)), Generated: generatedBy(c.layers[0])}
	if _, settings := c.defaultRuntime(); isWrapper(asString(settings["runtime_path"])) {
		s.Wrapper = asString(settings["runtime_path"])
	}
	return s
}

func (c crio) enableCDI() (proposal, error) {
	edits, err := c.place(c.layers[0].path, c.named, addSpecDir(c.status(), crioSpecDirs, c.get(crioSpecDirs)))
	return proposal{edits: edits}, err
}

// addWrapper adds a runtime with the default one's settings. CRI-O takes a runtime's
// table from a single file, so a drop-in cannot change just the path of an existing one.
func (c crio) addWrapper(p Programs) (proposal, error) {
	var result proposal
	name, settings := c.defaultRuntime()
	if asString(settings["runtime_path"]) == p.Runtime {
		return result, nil
	}
	if kind := cmp.Or(asString(settings["runtime_type"]), "oci"); kind != "oci" {
		return result, fmt.Errorf("the default runtime %q has type %q, which the wrapper cannot stand in front of; use CDI", name, kind)
	}
	if name == "" {
		result.notes = []string{"The config names no default runtime. Containers will run with " + cmp.Or(p.Delegate, "runc") + "."}
	} else if err := p.checkDelegate(cmp.Or(asString(settings["runtime_path"]), name)); err != nil {
		return result, err
	}
	own := crioRuntimes.With(runtimeName)
	if taken := c.get(own); taken != nil && !isWrapper(asString(asTable(taken)["runtime_path"])) {
		return result, fmt.Errorf("%s is another program already; rename that runtime", own)
	}
	changes := []change{{Key: crioDefault, New: runtimeName}, {Key: own.With("runtime_path"), New: p.Runtime, Owner: own}}
	for _, setting := range slices.Sorted(maps.Keys(settings)) {
		if setting != "runtime_path" && name != runtimeName {
			changes = append(changes, change{Key: own.With(setting), New: settings[setting]})
		}
	}
	var err error
	result.edits, err = c.place(c.layers[0].path, c.named, changes)
	return result, err
}

func (crio) references(file *layer) []change {
	return wrapperEntries(file, crioRuntimes, "runtime_path", crioDefault)
}
