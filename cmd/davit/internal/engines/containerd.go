package engines

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/davit-project/davit/cmd/davit/internal/document"
)

// criSections gives, for each config version, the plugin that holds CRI's runtime settings.
var criSections = map[int64]document.Key{
	1: {"plugins", "cri"},
	2: {"plugins", "io.containerd.grpc.v1.cri"},
	3: {"plugins", "io.containerd.cri.v1.runtime"},
	4: {"plugins", "io.containerd.cri.v1.runtime"},
}

const (
	containerdFile = "/etc/containerd/config.toml"
	runcShim       = "io.containerd.runc.v2"
)

var (
	versionKey = document.Key{"version"}
	importsKey = document.Key{"imports"}

	// These are below the CRI section.
	criCDI      = document.Key{"enable_cdi"}
	criSpecDirs = document.Key{"cdi_spec_dirs"}
	criRuntimes = document.Key{"containerd", "runtimes"}
	criDefault  = document.Key{"containerd", "default_runtime_name"}
)

// containerd is config.toml and what it imports.
type containerd struct{ runtimeList }

func newContainerd(files layers) containerd {
	files.lastSectionOnly = files.installed.Release().ImportsReplace
	return containerd{runtimeList{
		layers: files, runtimes: criRuntimes, defaultKey: criDefault, programKey: document.Key{"options", "BinaryName"},
		specDirsKey: criSpecDirs, cdiKey: criCDI, builtIn: "runc", tablesMerge: true,
	}}
}

func (c containerd) status() Status {
	status := c.runtimeList.status()
	status.CRIDisabled = slices.ContainsFunc(c.files, disablesCRI)
	if !status.CRIDisabled {
		status.Ignored = c.ignored()
	}
	return status
}

func disablesCRI(file *layer) bool {
	return slices.ContainsFunc(asStrings(file.Get(document.Key{"disabled_plugins"})), func(plugin string) bool {
		return plugin == criSections[1][1] || plugin == criSections[2][1] || plugin == criSections[3][1]
	})
}

const criDisabled = "this containerd's CRI plugin is in disabled_plugins, and only that plugin reads " +
	"these settings. ctr and nerdctl need no change; for Docker, run `davit configure docker`"

func (c containerd) enableCDI() (proposal, error) {
	status := c.status()
	if status.CRIDisabled {
		return proposal{notes: []string{"Note: " + criDisabled + "."}}, nil
	}
	changes := addSpecDir(criSpecDirs, c.get(criSpecDirs))
	// containerd 1.x has CDI off by default. If the installed version is unknown, it may be 1.x,
	// unless the config has version 3 or later, which 1.x cannot read.
	mayBeOld := c.installed.Version == "" && c.main.version < 3
	if !status.CDIOn || mayBeOld && c.get(criCDI) == nil {
		changes = append(changes, change{Key: criCDI, New: true})
	}
	return c.propose(changes)
}

// addWrapper changes only the default runtime's program, or adds a named runtime with the default one's
// settings. Either way SystemdCgroup and the other options stay in force.
func (c containerd) addWrapper(w installedWrapper) (proposal, error) {
	if c.status().CRIDisabled {
		return proposal{}, errors.New(criDisabled)
	}
	name := c.defaultName()
	current := cmp.Or(c.program(name), "runc")
	shim := c.setting(name, "runtime_type")
	builtIn := shim == "" && name == c.builtIn
	if !builtIn && shim != runcShim && shim != "io.containerd.runc.v1" {
		return proposal{}, fmt.Errorf("the default runtime %q has runtime_type %q, and the wrapper needs %s; use CDI",
			name, shim, runcShim)
	}
	var changes []change
	var notes []string
	var err error
	if w.Name != "" {
		changes, notes, err = c.listWrapper(w, current)
	} else if !w.isOwn(current) {
		changes = []change{{Key: criRuntimes.With(name).With(c.programKey...), New: w.runtime}}
		notes, err = w.checkDelegate(current)
	}
	if err != nil || len(changes) == 0 {
		return proposal{}, err
	}
	if builtIn {
		// containerd 1.x drops its built-in runtime as soon as a config has a table of runtimes.
		for _, typed := range []string{cmp.Or(w.Name, name), name} {
			key := criRuntimes.With(typed, "runtime_type")
			changes = slices.Insert(changes, 0, change{Key: key, New: runcShim, Supports: true})
		}
	}
	return c.propose(changes, notes...)
}

// propose turns changes below the CRI section into an edit of the file where they take effect.
func (c containerd) propose(changes []change, notes ...string) (proposal, error) {
	if len(changes) == 0 {
		return proposal{}, nil
	}
	if err := c.checkIsMain(); err != nil {
		return proposal{}, err
	}
	// Before containerd 2, the last file with a CRI section replaces the whole section. Writing
	// into that file is right for every release, where a new drop-in would wipe out the user's settings.
	_, file := c.lookUp(nil)
	file = cmp.Or(file, c.main)
	version := file.version
	if path := c.dropIn(file); path != "" {
		var err error
		if file, err = readLayer(path, document.TOML); err != nil {
			return proposal{}, err
		}
		version = 4
	} else if err := c.checkSingleSection(file, changes); err != nil {
		return proposal{}, err
	}
	for i := range changes {
		changes[i].Key = criSections[version].With(changes[i].Key...)
		if changes[i].Owner != nil {
			changes[i].Owner = criSections[version].With(changes[i].Owner...)
		}
	}
	if len(asTable(file.Get(nil))) == 0 {
		changes = slices.Insert(changes, 0, change{Key: versionKey, New: version, Supports: true})
	}
	return proposal{[]edit{{file, changes}}, notes}, nil
}

// checkIsMain refuses a file that the usual config imports: alone, it does not tell which runtime is in use.
func (c containerd) checkIsMain() error {
	usual, err := readLayer(containerdFile, document.TOML)
	if err != nil || c.main.path == containerdFile {
		return nil
	}
	for _, pattern := range importsOf(usual) {
		if matches, _ := filepath.Match(pattern, c.main.path); matches {
			return fmt.Errorf("it is an import of %s; name that file instead", containerdFile)
		}
	}
	return nil
}

// checkSingleSection refuses to start a runtime's table in one file while its type is in another.
// That works where imports merge, and leaves a runtime without a type where they replace.
func (c containerd) checkSingleSection(file *layer, changes []change) error {
	key := criRuntimes.With(c.defaultName(), "runtime_type")
	_, holder := c.lookUp(key)
	touchesRuntime := changes[len(changes)-1].Key.Within(criRuntimes.Parent())
	if !touchesRuntime || holder == nil || holder == file || c.main.version >= 4 {
		return nil
	}
	return fmt.Errorf("%s defines the default runtime, but %s has a CRI section too, which replaces it before "+
		"containerd 2 and merges with it from then on; move the settings into one file", holder.path, file.path)
}

// dropIn returns the path of a drop-in that Davit can write, or "". That needs config version 4, whose readers all
// merge imports, and an import pattern that reads the drop-in after the last file with CRI settings.
func (c containerd) dropIn(last *layer) string {
	if c.main.version < 4 {
		return ""
	}
	for _, pattern := range slices.Backward(importsOf(c.main)) {
		dir := filepath.Dir(pattern)
		path := filepath.Join(dir, dropInName+".toml")
		matches, _ := filepath.Match(pattern, path)
		if matches && strings.Contains(filepath.Base(pattern), "*") && !strings.Contains(dir, "*") &&
			(last == c.main || filepath.Dir(last.path) == dir && last.path <= path) {
			return path
		}
	}
	return ""
}

func (c containerd) references(file *layer) (found []change) {
	for _, name := range c.namesIn(file) {
		key := file.section().With(criRuntimes...).With(name).With(c.programKey...)
		if program := asString(file.Get(key)); namesWrapper(program) {
			found = append(found, change{Key: key, New: program, Existing: len(key)})
		}
	}
	return found
}
