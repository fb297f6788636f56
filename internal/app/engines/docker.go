package engines

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/davit-project/davit/internal/app/engines/internal/document"
)

var (
	dockerCDI      = document.Key{"features", "cdi"}
	dockerSpecDirs = document.Key{"cdi-spec-dirs"}
	dockerRuntimes = document.Key{"runtimes"}
	dockerDefault  = document.Key{"default-runtime"}
)

// docker is daemon.json, which has no drop-ins.
type docker struct{ layers }

func loadDocker(path string, _ bool) (config, error) {
	file, err := readLayer(path, document.JSON)
	if err != nil {
		return nil, err
	}
	return docker{layers{file}}, errors.Join(
		file.checkTypes(true, dockerCDI), file.checkTypes([]any{}, dockerSpecDirs), file.checkTypes("", dockerDefault))
}

// defaultRuntime returns the name and settings of the runtime that containers get.
func (d docker) defaultRuntime() (string, document.Table) {
	name := cmp.Or(asString(d.get(dockerDefault)), "runc")
	return name, asTable(d.get(dockerRuntimes.With(name)))
}

func (d docker) status() Status {
	s := Status{CDI: asSwitch(d.get(dockerCDI), ByVersion), SpecDirs: asStrings(d.get(dockerSpecDirs)), Generated: generatedBy(d.layers[0])}
	if _, settings := d.defaultRuntime(); isWrapper(asString(settings["path"])) {
		s.Wrapper = asString(settings["path"])
	}
	return s
}

func (d docker) enableCDI() (proposal, error) {
	changes := append([]change{{Key: dockerCDI, New: true}}, addSpecDir(d.status(), dockerSpecDirs, d.get(dockerSpecDirs))...)
	return proposal{[]edit{{d.layers[0], changes}}, []string{"Docker has CDI from version 25. For an older one, use --wrapper."}}, nil
}

func (d docker) addWrapper(p Programs) (proposal, error) {
	name, settings := d.defaultRuntime()
	if asString(settings["path"]) == p.Runtime {
		return proposal{}, nil
	}
	if shim := asString(settings["runtimeType"]); shim != "" {
		return proposal{}, fmt.Errorf("the default runtime %q is the shim %s, which the wrapper cannot stand in front of; use CDI", name, shim)
	}
	if err := p.checkDelegate(cmp.Or(asString(settings["path"]), name)); err != nil {
		return proposal{}, err
	}
	own := dockerRuntimes.With(runtimeName)
	if taken := d.get(own); taken != nil && !isWrapper(asString(asTable(taken)["path"])) {
		return proposal{}, fmt.Errorf("%s is another program already; rename that runtime", own)
	}
	changes := []change{{Key: own.With("path"), New: p.Runtime, Owner: own}}
	if args := settings["runtimeArgs"]; args != nil {
		changes = append(changes, change{Key: own.With("runtimeArgs"), New: args})
	}
	changes = append(changes, change{Key: dockerDefault, New: runtimeName})
	return proposal{edits: []edit{{d.layers[0], changes}}}, nil
}

func (docker) references(file *layer) []change {
	return wrapperEntries(file, dockerRuntimes, "path", dockerDefault)
}
