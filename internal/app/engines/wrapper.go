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

// installation says where Davit is installed.
type installation struct {
	// Runtime and Hook are the absolute paths of davit-runtime and davit-hook.
	Runtime, Hook string
	// Delegate is the runtime that davit-runtime hands over to on this host.
	Delegate string
}

// findPrograms finds the programs beside this one, and makes sure of the one that the engine will call.
func findPrograms(engine Engine, configFile string) (installation, error) {
	hook, err := programs.Sibling(hookcall.Program)
	if err != nil {
		return installation{}, err
	}
	p := installation{Runtime: filepath.Join(filepath.Dir(hook), "davit-runtime"), Hook: hook}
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
	p.Delegate = cmp.Or(settings.Runtime.Program, found, "runc")
	return p, nil
}

// runtimeName is what engines that list their runtimes call the wrapper.
const runtimeName = "davit"

func isWrapper(program string) bool { return filepath.Base(program) == "davit-runtime" }

// ifWrapper returns "" for any other program.
func ifWrapper(program string) string {
	if isWrapper(program) {
		return program
	}
	return ""
}

// checkDelegate refuses to put the wrapper in the place of a runtime that it would not hand over to,
// which would move every container to another runtime without a word. An empty current is not known.
func (p installation) checkDelegate(current string) error {
	if current == "" || isWrapper(current) || filepath.Base(current) == filepath.Base(p.Delegate) {
		return nil
	}
	return fmt.Errorf("containers run with %s now, but davit-runtime would hand over to %s. "+
		"Add this to /etc/davit/config.toml, and run the command again:\n  [runtime]\n  program = %q",
		current, filepath.Base(p.Delegate), current)
}

// runtimeList is a config in the style of Docker and CRI-O: a table of runtimes by name, and the name of the default.
type runtimeList struct {
	layers
	runtimes, defaultKey document.Key
	// pathName is the setting of a runtime that has its program.
	pathName string
}

// settings returns the table of a runtime, or nil.
func (r runtimeList) settings(name string) document.Table {
	return asTable(r.get(r.runtimes.With(name)))
}

// program returns what the config says that a runtime runs, or "".
func (r runtimeList) program(name string) string { return asString(r.settings(name)[r.pathName]) }

// wrapperEntry proposes to list the wrapper as a runtime in place of the current default, unless its name is taken.
func (r runtimeList) wrapperEntry(p installation, current string) (change, error) {
	own := r.runtimes.With(runtimeName)
	if r.get(own) != nil && !isWrapper(r.program(runtimeName)) {
		return change{}, fmt.Errorf("%s is another program already; rename that runtime", own)
	}
	return change{Key: own.With(r.pathName), New: p.Runtime, Owner: own}, p.checkDelegate(current)
}

// references finds the wrapper among the runtimes, and the default that names it.
func (r runtimeList) references(file *layer) (found []change) {
	for _, name := range slices.Sorted(maps.Keys(asTable(file.Get(r.runtimes)))) {
		if entry := r.runtimes.With(name); isWrapper(asString(file.Get(entry.With(r.pathName)))) {
			found = append(found, change{Key: entry, Owner: entry, Existing: len(entry)})
			if file.Get(r.defaultKey) == name {
				found = append(found, change{Key: r.defaultKey, New: name, Existing: len(r.defaultKey)})
			}
		}
	}
	return found
}
