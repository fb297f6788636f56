package engines

import (
	"cmp"
	"fmt"

	"github.com/davit-project/davit/internal/app/engines/internal/document"
)

var (
	dockerCDI      = document.Key{"features", "cdi"}
	dockerSpecDirs = document.Key{"cdi-spec-dirs"}
	dockerDefault  = document.Key{"default-runtime"}
)

// docker is daemon.json, which has no drop-ins.
type docker struct{ runtimeList }

func loadDocker(path string, _ bool) (config, error) {
	file, err := readLayer(path, document.JSON,
		example{dockerCDI, true}, example{dockerSpecDirs, []any{}}, example{dockerDefault, ""})
	only := layers{files: []*layer{file}, main: file, named: true}
	return docker{runtimeList{only, document.Key{"runtimes"}, dockerDefault, "path"}}, err
}

func (d docker) defaultRuntime() string { return cmp.Or(asString(d.get(dockerDefault)), "runc") }

func (d docker) status() Status {
	return Status{
		CDIOn: d.get(dockerCDI) == true, CDIOff: d.get(dockerCDI) == false,
		SpecDirs: asStrings(d.get(dockerSpecDirs)), Wrapper: ifWrapper(d.program(d.defaultRuntime())),
	}
}

func (d docker) enableCDI() (proposal, error) {
	changes := append([]change{{Key: dockerCDI, New: true}}, addSpecDir(dockerSpecDirs, d.get(dockerSpecDirs))...)
	return d.place(changes, "Docker has CDI from version 25. For an older one, use --wrapper.")
}

func (d docker) addWrapper(p installation) (proposal, error) {
	name := d.defaultRuntime()
	if d.program(name) == p.Runtime {
		return proposal{}, nil
	}
	if shim := asString(d.settings(name)["runtimeType"]); shim != "" {
		return proposal{}, fmt.Errorf("the default runtime %q is the shim %s, "+
			"which the wrapper cannot stand in front of; use CDI", name, shim)
	}
	entry, err := d.wrapperEntry(p, cmp.Or(d.program(name), name))
	if err != nil {
		return proposal{}, err
	}
	changes := []change{entry}
	if args := d.settings(name)["runtimeArgs"]; args != nil {
		changes = append(changes, change{Key: entry.Owner.With("runtimeArgs"), New: args})
	}
	return d.place(append(changes, change{Key: dockerDefault, New: runtimeName}))
}
