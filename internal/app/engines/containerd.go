package engines

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/davit-project/davit/internal/app/engines/internal/document"
)

// criSections gives, for each config version, the plugin that holds CRI's runtime settings.
var criSections = map[int64]document.Key{
	1: {"plugins", "cri"},
	2: {"plugins", "io.containerd.grpc.v1.cri"},
	3: {"plugins", "io.containerd.cri.v1.runtime"},
	4: {"plugins", "io.containerd.cri.v1.runtime"},
}

const runcShim = "io.containerd.runc.v2"

var (
	versionKey = document.Key{"version"}
	importsKey = document.Key{"imports"}

	// These are below the CRI section.
	criCDI      = document.Key{"enable_cdi"}
	criSpecDirs = document.Key{"cdi_spec_dirs"}
)

// containerd is config.toml and what it imports. Only the files say which version they
// are for: a host may have several containerds, and the one on PATH may be another's.
type containerd struct{ layers }

func loadContainerd(path string, _ bool) (config, error) {
	var c containerd
	for pending := []string{path}; len(pending) > 0; pending = pending[1:] {
		if slices.ContainsFunc(c.files, func(l *layer) bool { return realPath(l.path) == realPath(pending[0]) }) {
			continue
		}
		file, err := readLayer(pending[0], document.TOML)
		if err != nil {
			if strings.HasSuffix(pending[0], ".tmpl") {
				err = fmt.Errorf("%w\nIt looks like a template, which has to be edited by hand", err)
			}
			return nil, err
		}
		if !file.exists && c.main != nil {
			return nil, fmt.Errorf("the imported file %s does not exist, so containerd cannot start; "+
				"create it or take it out of imports", file.path)
		}
		if file.version, err = c.versionOf(file); err != nil {
			return nil, err
		}
		c.files = append(c.files, file)
		c.main = c.files[0]
		err = file.checkTypes(example{file.section().With(criCDI...), true},
			example{importsKey, []any{}}, example{file.section().With(criSpecDirs...), []any{}})
		if err != nil {
			return nil, err
		}
		for _, pattern := range importsOf(file) {
			matches := []string{pattern}
			if strings.Contains(pattern, "*") {
				if matches, err = filepath.Glob(pattern); err != nil {
					return nil, fmt.Errorf("%s: import %s: %w", file.path, pattern, err)
				}
			}
			pending = append(pending, matches...)
		}
	}
	return c, nil
}

func importsOf(file *layer) []string {
	patterns := asStrings(file.Get(importsKey))
	for i, pattern := range patterns {
		if !filepath.IsAbs(pattern) {
			patterns[i] = filepath.Join(filepath.Dir(file.path), pattern)
		}
	}
	return patterns
}

// versionOf returns the config version of the next file to be read, which it may leave unstated.
func (c containerd) versionOf(file *layer) (int64, error) {
	if stated := file.Get(versionKey); stated != nil {
		version, _ := stated.(int64)
		if criSections[version] == nil {
			return 0, fmt.Errorf("%s has version = %#v, and Davit knows the numbers 1 to 4, written without quotes",
				file.path, stated)
		}
		return version, nil
	}
	isMain := c.main == nil
	for _, version := range []int64{3, 2} {
		if file.Get(criSections[version]) == nil {
			continue
		}
		if isMain {
			return 0, fmt.Errorf("%s has the sections of version %d but states no version, "+
				"so containerd 1.x ignores them; make `version = %[2]d` its first line", file.path, version)
		}
		return version, nil
	}
	switch {
	case !isMain:
		return c.main.version, nil
	case len(asTable(file.Get(nil))) == 0:
		return 2, nil // the one that both containerd 1.x and 2.x read
	}
	return 1, nil
}

// defaultRuntime returns the key of the default runtime's table, below the CRI section.
func (c containerd) defaultRuntime() document.Key {
	name := asString(c.get(document.Key{"containerd", "default_runtime_name"}))
	return document.Key{"containerd", "runtimes", cmp.Or(name, "runc")}
}

func (c containerd) status() Status {
	enabled := c.get(criCDI)
	return Status{
		CDIOn:       enabled == true || enabled == nil && c.main.version >= 3,
		CDIOff:      enabled == false,
		SpecDirs:    asStrings(c.get(criSpecDirs)),
		Wrapper:     ifWrapper(asString(c.get(c.defaultRuntime().With("options", "BinaryName")))),
		CRIDisabled: slices.ContainsFunc(c.files, disablesCRI),
	}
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
	if !status.CDIOn {
		changes = append(changes, change{Key: criCDI, New: true})
	}
	result, err := c.propose(changes)
	if c.main.version < 3 {
		result.notes = []string{"containerd has CDI from version 1.7. For an older one, use --wrapper."}
	}
	return result, err
}

// addWrapper changes only the default runtime's program, so that SystemdCgroup and its other options stay in force.
func (c containerd) addWrapper(p installation) (proposal, error) {
	if c.status().CRIDisabled {
		return proposal{}, errors.New(criDisabled)
	}
	runtime := c.defaultRuntime()
	program := runtime.With("options", "BinaryName")
	if asString(c.get(program)) == p.Runtime {
		return proposal{}, nil
	}
	var changes []change
	switch shim := asString(c.get(runtime.With("runtime_type"))); {
	case shim == "" && runtime[2] == "runc":
		// containerd 1.x drops its built-in definition as soon as the table is written.
		changes = append(changes, change{Key: runtime.With("runtime_type"), New: runcShim, Supports: true})
	case shim != runcShim && shim != "io.containerd.runc.v1":
		return proposal{}, fmt.Errorf("the default runtime %q has runtime_type %q, and the wrapper needs %s; use CDI",
			runtime[2], shim, runcShim)
	}
	if err := p.checkDelegate(cmp.Or(asString(c.get(program)), "runc")); err != nil {
		return proposal{}, err
	}
	return c.propose(append(changes, change{Key: program, New: p.Runtime}))
}

// propose turns changes below the CRI section into an edit of the file where they take effect.
func (c containerd) propose(changes []change) (proposal, error) {
	if len(changes) == 0 {
		return proposal{}, nil
	}
	// Before containerd 2.1, the last file with a CRI section replaces the whole section. Writing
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
	}
	if len(asTable(file.Get(nil))) == 0 {
		changes = slices.Insert(changes, 0, change{Key: versionKey, New: version, Supports: true})
	}
	return proposal{edits: []edit{{file, changes}}}, nil
}

// checkSingleSection refuses to start a runtime's table in one file while its type is in another.
// That works where imports merge, and leaves a runtime without a type where they replace.
func (c containerd) checkSingleSection(file *layer, changes []change) error {
	key := c.defaultRuntime().With("runtime_type")
	_, holder := c.lookUp(key)
	touchesRuntime := changes[len(changes)-1].Key.Within(key.Parent())
	if !touchesRuntime || holder == nil || holder == file || c.main.version >= 4 {
		return nil
	}
	return fmt.Errorf("%s defines the default runtime, but %s has a CRI section too, which replaces it before "+
		"containerd 2.1 and merges with it from then on; move the settings into one file", holder.path, file.path)
}

// dropIn returns the path for a file of Davit's own, if imports merge (every reader
// of version 4 does) and the file would be read after the last one with CRI settings.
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
	runtimes := file.section().With("containerd", "runtimes")
	for _, name := range slices.Sorted(maps.Keys(asTable(file.Get(runtimes)))) {
		key := runtimes.With(name, "options", "BinaryName")
		if program := asString(file.Get(key)); isWrapper(program) {
			found = append(found, change{Key: key, New: program, Existing: len(key)})
		}
	}
	return found
}
