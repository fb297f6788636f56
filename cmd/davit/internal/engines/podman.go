package engines

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/davit-project/davit/cmd/davit/internal/document"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/spec/specdir"
)

const podmanFile = "/etc/containers/containers.conf"

var (
	podmanSpecDirs  = document.Key{"engine", "cdi_spec_dirs"}
	podmanHooksDirs = document.Key{"engine", "hooks_dir"}
)

// podmanHooksDir lies beside containers.conf. CRI-O shares podman's usual
// hook directories and has no precreate stage, so the hook cannot go there.
const podmanHooksDir = "davit-hooks.d"

// podman is containers.conf, after the distribution's and before those in containers.conf.d.
type podman struct{ layers }

func loadPodman(installed Installed, path, named string) (config, error) {
	paths := []string{path}
	if path == podmanFile {
		paths = []string{"/usr/share/containers/containers.conf", path}
	}
	files, err := readLayers(installed, named, paths, ".conf", example{podmanSpecDirs, []any{}}, example{podmanHooksDirs, []any{}})
	return podman{files}, err
}

// list returns a list's strings, or the defaults if no file sets it. One that holds {append = true}
// extends the list before it, as later ones then do.
func (p podman) list(key document.Key, defaults ...any) []any {
	result := defaults
	extend := false
	for _, file := range p.files {
		items, ok := file.Get(key).([]any)
		if !ok {
			continue
		}
		for _, item := range items {
			if setting, ok := asTable(item)["append"].(bool); ok {
				extend = setting
			}
		}
		if !extend || result == nil {
			result = []any{}
		}
		for _, item := range asStrings(items) {
			result = append(result, item)
		}
	}
	return result
}

func (p podman) specDirs() []any {
	if p.installed.Release().StaticOnly {
		return p.list(podmanSpecDirs, specdir.Static)
	}
	return p.list(podmanSpecDirs, specdir.Static, specdir.Dynamic)
}

func isDavitHooksDir(dir string) bool {
	return filepath.Base(dir) == podmanHooksDir || strings.Contains(dir, "/share/davit/hooks.d")
}

func (p podman) status() Status {
	hooksDir, _ := lists.Find(asStrings(p.list(podmanHooksDirs)), isDavitHooksDir)
	return Status{CDIOn: true, SpecDirs: asStrings(p.specDirs()), Wrapper: hooksDir}
}

func (p podman) enableCDI() (proposal, error) {
	return p.place(addSpecDir(podmanSpecDirs, p.specDirs()))
}

// addWrapper switches the precreate hook on, which edits a container's config as the wrapper does.
// podman stores a runtime's path in each container, so a real wrapper would strand them when Davit is removed.
func (p podman) addWrapper(w installedWrapper) (proposal, error) {
	if w.Name != "" {
		return proposal{}, errors.New("podman takes the precreate hook in the place of a runtime; " +
			"to use it for one container, run `podman --hooks-dir /usr/share/davit/hooks.d/precreate run`")
	}
	dir := filepath.Join(filepath.Dir(p.main.path), podmanHooksDir)
	hook, err := readLayer(filepath.Join(dir, "davit-precreate.json"), document.JSON)
	if err != nil {
		return proposal{}, err
	}
	result := proposal{
		edits: []edit{{hook, []change{
			{Key: document.Key{"version"}, New: "1.0.0"},
			{Key: document.Key{"hook", "path"}, New: w.hook, Owner: document.Key{"hook"}},
			{Key: document.Key{"hook", "args"}, New: []any{"davit-hook", "precreate"}},
			{Key: document.Key{"when", "always"}, New: true},
			{Key: document.Key{"stages"}, New: []any{"precreate"}},
		}}},
		notes: []string{"podman gets the precreate hook, which does the wrapper's work without replacing the runtime."},
	}
	dirs := p.list(podmanHooksDirs)
	if dirs == nil { // Naming any directory switches the default ones off.
		dirs = []any{"/usr/share/containers/oci/hooks.d", "/etc/containers/oci/hooks.d"}
	}
	if slices.Contains(asStrings(dirs), dir) {
		return result, nil
	}
	placed, err := p.place([]change{appendTo(podmanHooksDirs, dirs, dir)})
	result.edits = append(result.edits, placed.edits...)
	return result, err
}

func (podman) references(file *layer) []change {
	return lists.Map(lists.Filter(asStrings(file.Get(podmanHooksDirs)), isDavitHooksDir), func(dir string) change {
		return change{Key: podmanHooksDirs, Item: dir, Existing: len(podmanHooksDirs)}
	})
}
