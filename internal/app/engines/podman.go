package engines

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/davit-project/davit/internal/app/engines/internal/document"
)

var (
	podmanSpecDirs  = document.Key{"engine", "cdi_spec_dirs"}
	podmanHooksDirs = document.Key{"engine", "hooks_dir"}
)

// podmanHooksDir lies beside containers.conf. CRI-O shares podman's usual
// hook folders and has no precreate stage, so the hook cannot go there.
const podmanHooksDir = "davit-hooks.d"

// podman is containers.conf, after the distribution's and before those in containers.conf.d.
type podman struct {
	layers
	main  *layer
	named bool
}

func loadPodman(path string, named bool) (config, error) {
	paths := []string{path}
	if path == "/etc/containers/containers.conf" {
		paths = []string{"/usr/share/containers/containers.conf", path}
	}
	files, err := readLayers(paths, path+".d", ".conf")
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		err = errors.Join(err, file.checkTypes([]any{}, podmanSpecDirs, podmanHooksDirs))
	}
	return podman{files, files[len(paths)-1], named}, err
}

// list returns a list's value. One that holds {append = true} extends the list before it, as later ones then do.
func (p podman) list(key document.Key) any {
	var result []any
	extend := false
	for _, file := range p.layers {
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
	if result == nil {
		return nil
	}
	return result
}

func isDavitHooksDir(dir string) bool {
	return filepath.Base(dir) == podmanHooksDir || strings.Contains(dir, "/share/davit/hooks.d")
}

func (p podman) status() Status {
	s := Status{CDI: On, SpecDirs: asStrings(p.list(podmanSpecDirs)), Generated: generatedBy(p.main)}
	dirs := asStrings(p.list(podmanHooksDirs))
	if i := slices.IndexFunc(dirs, isDavitHooksDir); i >= 0 {
		s.Wrapper = dirs[i]
	}
	return s
}

func (p podman) enableCDI() (proposal, error) {
	edits, err := p.place(p.main.path, p.named, addSpecDir(p.status(), podmanSpecDirs, p.list(podmanSpecDirs)))
	return proposal{edits: edits}, err
}

// addWrapper switches the precreate hook on, which edits a container's config as the wrapper does.
// podman stores a runtime's path in each container, so a real wrapper would strand them when Davit is removed.
func (p podman) addWrapper(programs Programs) (proposal, error) {
	dir := filepath.Join(filepath.Dir(p.main.path), podmanHooksDir)
	hook, err := readLayer(filepath.Join(dir, "davit-precreate.json"), document.JSON)
	if err != nil {
		return proposal{}, err
	}
	result := proposal{
		edits: []edit{{hook, []change{
			{Key: document.Key{"version"}, New: "1.0.0"},
			{Key: document.Key{"hook", "path"}, New: programs.Hook, Owner: document.Key{"hook"}},
			{Key: document.Key{"hook", "args"}, New: []any{"davit-hook", "precreate"}},
			{Key: document.Key{"when", "always"}, New: true},
			{Key: document.Key{"stages"}, New: []any{"precreate"}},
		}}},
		notes: []string{"podman gets the precreate hook, which does the wrapper's work without replacing the runtime."},
	}
	dirs := p.list(podmanHooksDirs)
	if dirs == nil { // Naming any folder switches the default ones off.
		dirs = []any{"/usr/share/containers/oci/hooks.d", "/etc/containers/oci/hooks.d"}
	}
	if slices.Contains(asStrings(dirs), dir) {
		return result, nil
	}
	edits, err := p.place(p.main.path, p.named, []change{appendTo(podmanHooksDirs, dirs, dir)})
	result.edits = append(result.edits, edits...)
	return result, err
}

func (podman) references(file *layer) (found []change) {
	for _, dir := range asStrings(file.Get(podmanHooksDirs)) {
		if isDavitHooksDir(dir) {
			found = append(found, change{Key: podmanHooksDirs, Item: dir, Existing: len(podmanHooksDirs)})
		}
	}
	return found
}
