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
)

// containerd is config.toml and what it imports. Only the files say which version they
// are for: a host may have several containerds, and the one on PATH may be another's.
type containerd struct {
	layers
	versions map[*layer]int64
}

func loadContainerd(path string, _ bool) (config, error) {
	c := containerd{versions: map[*layer]int64{}}
	for pending := []string{path}; len(pending) > 0; pending = pending[1:] {
		if slices.ContainsFunc(c.layers, func(l *layer) bool { return realPath(l.path) == realPath(pending[0]) }) {
			continue
		}
		file, err := readLayer(pending[0], document.TOML)
		if err != nil {
			if strings.HasSuffix(pending[0], ".tmpl") {
				err = fmt.Errorf("%w\nIt looks like a template, which has to be edited by hand", err)
			}
			return nil, err
		}
		if !file.exists && len(c.layers) > 0 {
			return nil, fmt.Errorf("the imported file %s does not exist, so containerd cannot start; create it or take it out of imports", file.path)
		}
		if c.versions[file], err = c.versionOf(file); err != nil {
			return nil, err
		}
		c.layers = append(c.layers, file)
		section := c.section(file)
		if err := errors.Join(file.checkTypes(true, section.With("enable_cdi")),
			file.checkTypes([]any{}, importsKey, section.With("cdi_spec_dirs"))); err != nil {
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

func (c containerd) versionOf(file *layer) (int64, error) {
	if stated := file.Get(versionKey); stated != nil {
		version, _ := stated.(int64)
		if criSections[version] == nil {
			return 0, fmt.Errorf("%s has version = %#v, and Davit knows the numbers 1 to 4, written without quotes", file.path, stated)
		}
		return version, nil
	}
	isMain := len(c.layers) == 0
	for _, version := range []int64{3, 2} {
		if file.Get(criSections[version]) == nil {
			continue
		}
		if isMain {
			return 0, fmt.Errorf("%s has the sections of version %d but states no version, so containerd 1.x ignores them; "+
				"make `version = %[2]d` its first line", file.path, version)
		}
		return version, nil
	}
	switch {
	case !isMain:
		return c.versions[c.layers[0]], nil
	case len(asTable(file.Get(nil))) == 0:
		return 2, nil // the one that both containerd 1.x and 2.x read
	}
	return 1, nil
}

func (c containerd) section(file *layer) document.Key { return criSections[c.versions[file]] }

// setting returns the value of a key below the CRI section, and the file that decides it.
func (c containerd) setting(key ...string) (any, *layer) {
	for _, file := range slices.Backward(c.layers) {
		if value := file.Get(c.section(file).With(key...)); value != nil {
			return value, file
		}
	}
	return nil, nil
}

func (c containerd) text(key ...string) string {
	value, _ := c.setting(key...)
	return asString(value)
}

func (c containerd) defaultRuntime() document.Key {
	return document.Key{"containerd", "runtimes", cmp.Or(c.text("containerd", "default_runtime_name"), "runc")}
}

func (c containerd) status() Status {
	enabled, _ := c.setting("enable_cdi")
	dirs, _ := c.setting("cdi_spec_dirs")
	s := Status{CDI: asSwitch(enabled, ByVersion), SpecDirs: asStrings(dirs), Generated: generatedBy(c.layers[0])}
	if s.CDI == ByVersion && c.versions[c.layers[0]] >= 3 {
		s.CDI = On
	}
	if program := c.text(c.defaultRuntime().With("options", "BinaryName")...); isWrapper(program) {
		s.Wrapper = program
	}
	for _, file := range c.layers {
		for _, plugin := range asStrings(file.Get(document.Key{"disabled_plugins"})) {
			s.CRIDisabled = s.CRIDisabled || plugin == criSections[1][1] || plugin == criSections[2][1] || plugin == criSections[3][1]
		}
	}
	return s
}

const criDisabled = "this containerd's CRI plugin is in disabled_plugins, and only that plugin reads these settings. " +
	"ctr and nerdctl need no change; for Docker, run `davit configure docker`"

func (c containerd) enableCDI() (proposal, error) {
	status := c.status()
	if status.CRIDisabled {
		return proposal{notes: []string{"Note: " + criDisabled + "."}}, nil
	}
	dirs, _ := c.setting("cdi_spec_dirs")
	changes := addSpecDir(status, document.Key{"cdi_spec_dirs"}, dirs)
	if status.CDI != On {
		changes = append(changes, change{Key: document.Key{"enable_cdi"}, New: true})
	}
	result, err := c.propose(changes)
	if c.versions[c.layers[0]] < 3 {
		result.notes = []string{"containerd has CDI from version 1.7. For an older one, use --wrapper."}
	}
	return result, err
}

// addWrapper changes only the default runtime's program, so that SystemdCgroup and its other options stay in force.
func (c containerd) addWrapper(p Programs) (proposal, error) {
	if c.status().CRIDisabled {
		return proposal{}, errors.New(criDisabled)
	}
	runtime := c.defaultRuntime()
	program := runtime.With("options", "BinaryName")
	if c.text(program...) == p.Runtime {
		return proposal{}, nil
	}
	var changes []change
	switch shim := c.text(runtime.With("runtime_type")...); {
	case shim == "" && runtime[2] == "runc":
		// containerd 1.x drops its built-in definition as soon as the table is written.
		changes = append(changes, change{Key: runtime.With("runtime_type"), New: runcShim, Supports: true})
	case shim != runcShim && shim != "io.containerd.runc.v1":
		return proposal{}, fmt.Errorf("the default runtime %q has runtime_type %q, and the wrapper needs %s; use CDI", runtime[2], shim, runcShim)
	}
	if err := p.checkDelegate(cmp.Or(c.text(program...), "runc")); err != nil {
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
	_, file := c.setting()
	file = cmp.Or(file, c.layers[0])
	version := c.versions[file]
	if path := c.dropIn(file); path != "" {
		var err error
		if file, err = readLayer(path, document.TOML); err != nil {
			return proposal{}, err
		}
		version = 4
	} else if err := c.checkSingleSection(file, changes); err != nil {
		return proposal{}, err
	}
	var placed []change
	if len(asTable(file.Get(nil))) == 0 {
		placed = append(placed, change{Key: versionKey, New: version, Supports: true})
	}
	for _, ch := range changes {
		ch.Key = criSections[version].With(ch.Key...)
		placed = append(placed, ch)
	}
	return proposal{edits: []edit{{file, placed}}}, nil
}

// checkSingleSection refuses to start a runtime's table in one file while its type is in another.
// That works where imports merge, and leaves a runtime without a type where they replace.
func (c containerd) checkSingleSection(file *layer, changes []change) error {
	key := c.defaultRuntime().With("runtime_type")
	_, holder := c.setting(key...)
	touchesRuntime := changes[len(changes)-1].Key.Within(key.Parent())
	if !touchesRuntime || holder == nil || holder == file || c.versions[c.layers[0]] >= 4 {
		return nil
	}
	return fmt.Errorf("%s defines the default runtime, but %s has a CRI section too, which replaces it before containerd 2.1 "+
		"and merges with it from then on; move the settings into one file", holder.path, file.path)
}

// dropIn returns the path for a file of Davit's own, if imports merge (every reader
// of version 4 does) and the file would be read after the last one with CRI settings.
func (c containerd) dropIn(last *layer) string {
	main := c.layers[0]
	if c.versions[main] < 4 {
		return ""
	}
	for _, pattern := range slices.Backward(importsOf(main)) {
		dir := filepath.Dir(pattern)
		path := filepath.Join(dir, dropInName+".toml")
		matches, _ := filepath.Match(pattern, path)
		if matches && strings.Contains(filepath.Base(pattern), "*") && !strings.Contains(dir, "*") &&
			(last == main || filepath.Dir(last.path) == dir && last.path <= path) {
			return path
		}
	}
	return ""
}

func (c containerd) references(file *layer) (found []change) {
	runtimes := c.section(file).With("containerd", "runtimes")
	for _, name := range slices.Sorted(maps.Keys(asTable(file.Get(runtimes)))) {
		key := runtimes.With(name, "options", "BinaryName")
		if program := asString(file.Get(key)); isWrapper(program) {
			found = append(found, change{Key: key, New: program, Existing: len(key)})
		}
	}
	return found
}
