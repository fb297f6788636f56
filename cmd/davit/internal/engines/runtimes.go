package engines

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/davit-project/davit/cmd/davit/internal/document"
	"github.com/davit-project/davit/internal/lists"
)

// runtimeList is a config with a table of runtimes by name, and the name of the default.
// Its keys are below each file's section.
type runtimeList struct {
	layers
	runtimes, defaultKey, specDirsKey document.Key
	// cdiKey switches CDI on and off. It is nil for an engine without such a switch.
	cdiKey document.Key
	// programKey is below a runtime's table.
	programKey document.Key
	// builtIn is the default runtime of a config that names none. It is empty if that is not known.
	builtIn string
	// tablesMerge is set if a runtime's table adds to those of earlier files, and does not replace them.
	tablesMerge bool
}

func (r runtimeList) defaultName() string { return cmp.Or(asString(r.get(r.defaultKey)), r.builtIn) }

// setting returns a text in a runtime's table, or "".
func (r runtimeList) setting(name string, key ...string) string {
	entry := r.runtimes.With(name)
	if _, file := r.lookUp(entry); file != nil && !r.tablesMerge {
		return asString(file.Get(entry.With(key...)))
	}
	return asString(r.get(entry.With(key...)))
}

// program returns what the config says that a runtime runs, or "".
func (r runtimeList) program(name string) string { return r.setting(name, r.programKey...) }

// namesIn returns the runtimes that one file lists.
func (r runtimeList) namesIn(file *layer) []string {
	return slices.Sorted(maps.Keys(asTable(file.Get(file.section().With(r.runtimes...)))))
}

func (r runtimeList) isCDIOn() bool {
	setting := r.get(r.cdiKey)
	return r.cdiKey == nil || setting == true || setting == nil && r.installed.Release().CDI == CDIOnByDefault
}

// status finds the wrapper as the default runtime, or else as one that is offered.
func (r runtimeList) status() Status {
	status := Status{CDIOn: r.isCDIOn(), SpecDirs: asStrings(r.get(r.specDirsKey))}
	names := slices.Concat(lists.Map(r.files, r.namesIn)...)
	if program := r.program(r.defaultName()); isWrapper(program) {
		status.Wrapper = program
	} else if name, found := lists.Find(names, func(name string) bool { return isWrapper(r.program(name)) }); found {
		status.Wrapper = r.program(name)
		status.OfferedAs = name
	}
	return status
}

// listWrapper proposes the wrapper as a runtime with the default one's settings, and as the default if it is to be.
// current is the program that the default runtime runs.
func (r runtimeList) listWrapper(w installedWrapper, current string) (changes []change, notes []string, err error) {
	name := cmp.Or(w.Name, runtimeName)
	entry := r.runtimes.With(name)
	listed := w.isOwn(r.program(name))
	if listed && !w.Default || w.isOwn(current) && (w.Name == "" || w.Name == r.defaultName()) {
		return nil, nil, nil
	}
	if notes, err = w.checkDelegate(current); err != nil {
		return nil, nil, err
	}
	if r.get(entry) != nil && !isWrapper(r.program(name)) {
		return nil, nil, fmt.Errorf("%s is another program already; take it out, or choose another name", entry)
	}
	if w.Default {
		changes = append(changes, change{Key: r.defaultKey, New: name})
	}
	if !listed {
		changes = append(changes, change{Key: entry.With(r.programKey...), New: w.runtime, Owner: entry})
	}
	return append(changes, r.copySettings(r.defaultName(), name)...), notes, nil
}

// copySettings gives a runtime every setting of another but its program.
func (r runtimeList) copySettings(from, to string) (changes []change) {
	var walk func(key document.Key, value any)
	walk = func(key document.Key, value any) {
		table, isTable := value.(document.Table)
		for _, name := range slices.Sorted(maps.Keys(table)) {
			walk(key.With(name), table[name])
		}
		if !isTable && !key.Within(r.programKey) {
			changes = append(changes, change{Key: r.runtimes.With(to).With(key...), New: value})
		}
	}
	for _, file := range r.inForce() {
		if table := asTable(file.Get(file.section().With(r.runtimes.With(from)...))); table != nil && from != to {
			if !r.tablesMerge {
				changes = nil
			}
			walk(nil, table)
		}
	}
	return changes
}

// references finds the wrapper among the runtimes, and the default that names it.
func (r runtimeList) references(file *layer) (found []change) {
	for _, name := range r.namesIn(file) {
		if entry := r.runtimes.With(name); namesWrapper(asString(file.Get(entry.With(r.programKey...)))) {
			found = append(found, change{Key: entry, Owner: entry, Existing: len(entry)})
			if file.Get(r.defaultKey) == name {
				found = append(found, change{Key: r.defaultKey, New: name, Existing: len(r.defaultKey)})
			}
		}
	}
	return found
}
