// Package engines owns what Davit knows of container engines' configs. It turns CDI on, puts Davit's
// wrapper in, keeps a journal from which it takes both out again, and says what a config does today.
package engines

import (
	"cmp"
	"path/filepath"
	"slices"

	"github.com/davit-project/davit/cmd/davit/internal/document"
	"github.com/davit-project/davit/internal/spec/specdir"
)

// Engine names a container engine as the command line does.
type Engine string

// The engines whose configs Davit knows.
const (
	Containerd Engine = "containerd"
	Docker     Engine = "docker"
	CRIO       Engine = "crio"
	Podman     Engine = "podman"
)

// All lists the engines.
func All() []Engine { return []Engine{Containerd, Docker, CRIO, Podman} }

// DefaultFile returns the engine's main config file on a usual host.
func (e Engine) DefaultFile() string { return knownEngines[e].file }

// AfterChange says what makes the engine read a changed config.
func (e Engine) AfterChange() string { return knownEngines[e].afterChange }

// engineFacts is what Davit knows of one engine's config.
type engineFacts struct {
	program     string
	file        string
	afterChange string
	// load reads the config at path. named is that path too if the user named it, and otherwise empty.
	load func(installed Installed, path, named string) (config, error)
}

var knownEngines = map[Engine]engineFacts{
	Containerd: {"containerd", containerdFile, "Restart containerd: systemctl restart containerd", loadContainerd},
	Docker:     {"dockerd", dockerFile, "Restart Docker: systemctl restart docker", loadDocker},
	CRIO:       {"crio", "/etc/crio/crio.conf", "Restart CRI-O: systemctl restart crio", loadCRIO},
	Podman: {"podman", podmanFile,
		"podman reads this at its next run; restart podman.service if you use it.", loadPodman},
}

// config is one engine's config, read from all its files. Its methods change nothing.
type config interface {
	allLayers() layers
	status() Status
	enableCDI() (proposal, error)
	addWrapper(installedWrapper) (proposal, error)
	// references lists what points at Davit's programs in one file, whoever wrote it.
	references(*layer) []change
}

// proposal is what one run should change.
type proposal struct {
	edits []edit
	notes []string
}

type edit struct {
	file    *layer
	changes []change
}

// Status is what an engine's config says about devices. It takes no account of the engine's
// command line, nor of whether the running engine has read the files.
type Status struct {
	// CDIOn is the config's switch, or else the default of the engine's version.
	CDIOn bool
	// SpecDirs are the directories that the engine reads specs from; nil stands for /etc/cdi and /run/cdi.
	SpecDirs []string
	// Wrapper is the davit-runtime that containers can run through. For podman
	// it is the directory that holds Davit's precreate hook. It is empty without either.
	Wrapper string
	// OfferedAs is the runtime that a container has to ask for, if the wrapper is not the default.
	OfferedAs string
	// Ignored, if the engine passes over a part of the config that matters here, says which and what to do.
	Ignored string
	// CRIDisabled is set for a containerd that serves no Kubernetes, so that no setting here has an effect.
	CRIDisabled bool
	// Generated, if another program writes the main file, says where to make changes instead.
	Generated string
}

// ReadsSpecs reports whether the engine looks in the directory that Davit writes specs to.
func (s Status) ReadsSpecs() bool {
	return s.SpecDirs == nil || slices.ContainsFunc(s.SpecDirs, func(dir string) bool {
		return filepath.Clean(dir) == specdir.Dynamic || filepath.Clean(dir) == "/var"+specdir.Dynamic
	})
}

// Inspect reads an engine's config. An empty file stands for the default one.
func Inspect(installed Installed, file string) (Status, error) {
	c, err := load(installed, file)
	if err != nil {
		return Status{}, err
	}
	status := c.status()
	status.Generated = generatedBy(c.allLayers().main)
	return status, nil
}

func load(installed Installed, named string) (_ config, err error) {
	if named != "" {
		if named, err = filepath.Abs(named); err != nil {
			return nil, err
		}
	}
	facts := knownEngines[installed.Engine]
	return facts.load(installed, cmp.Or(named, facts.file), named)
}

// addSpecDir proposes Davit's directory for a list of spec directories that lacks it.
func addSpecDir(key document.Key, list any) []change {
	if (Status{SpecDirs: asStrings(list)}).ReadsSpecs() {
		return nil
	}
	return []change{appendTo(key, list, specdir.Dynamic)}
}
