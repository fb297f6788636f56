package engines

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/davit-project/davit/internal/app/engines/internal/document"
	davitconfig "github.com/davit-project/davit/internal/config"
	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/sys/programs"
)

// Programs says where Davit is installed.
type Programs struct {
	// Runtime and Hook are the absolute paths of davit-runtime and davit-hook.
	Runtime, Hook string
	// Delegate is the runtime that davit-runtime hands over to on this host.
	Delegate string
}

// FindPrograms finds the programs beside this one, and makes sure of the one that the engine will call.
func FindPrograms(engine Engine, configFile string) (Programs, error) {
	hook, err := programs.Sibling(hookcall.Program)
	if err != nil {
		return Programs{}, err
	}
	p := Programs{Runtime: filepath.Join(filepath.Dir(hook), "davit-runtime"), Hook: hook}
	called := p.Runtime
	if engine == Podman {
		called = p.Hook
	}
	if !programs.IsExecutable(called) {
		return p, fmt.Errorf("%s is missing or not executable, and no container would start without it; "+
			"install it beside davit", called)
	}
	settings, err := davitconfig.Load(configFile)
	if err != nil {
		return p, err
	}
	found, _ := programs.Runtime("") // the engine may have a runtime that this user cannot see
	p.Delegate = cmp.Or(settings.Runtime.Program, found)
	return p, nil
}

// runtimeName is what engines that list their runtimes call the wrapper.
const runtimeName = "davit"

func isWrapper(program string) bool { return filepath.Base(program) == "davit-runtime" }

// checkDelegate refuses to put the wrapper in the place of a runtime that it would not hand over to,
// which would move every container to another runtime without a word.
func (p Programs) checkDelegate(current string) error {
	delegate := cmp.Or(p.Delegate, "runc")
	if isWrapper(current) || filepath.Base(current) == filepath.Base(delegate) {
		return nil
	}
	return fmt.Errorf("containers run with %s now, but davit-runtime would hand over to %s. "+
		"Add this to /etc/davit/config.toml, and run the command again:\n  [runtime]\n  program = %q",
		current, filepath.Base(delegate), current)
}

// wrapperEntries finds the wrapper in a table of runtimes, and the default that names it.
func wrapperEntries(file *layer, runtimes document.Key, pathName string, defaultKey document.Key) (found []change) {
	for _, name := range slices.Sorted(maps.Keys(asTable(file.Get(runtimes)))) {
		if entry := runtimes.With(name); isWrapper(asString(file.Get(entry.With(pathName)))) {
			found = append(found, change{Key: entry, Owner: entry, Existing: len(entry)})
			if file.Get(defaultKey) == name {
				found = append(found, change{Key: defaultKey, New: name, Existing: len(defaultKey)})
			}
		}
	}
	return found
}
