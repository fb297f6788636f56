package hook

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/internal/elfinfo"
	"github.com/davit-project/davit/internal/glob"
	"github.com/davit-project/davit/internal/text"
)

// preferNewer puts the image's own user-space driver first, if it is newer than the host's and fits it.
func (in injection) preferNewer(search *searchPath) error {
	rule := in.rules.Newer
	if rule == nil {
		return nil
	}
	dir, err := in.root.Dir(rule.Dir)
	if err != nil {
		return nil
	}
	defer dir.Close()
	const maxNames = 256
	names, _ := dir.Names(maxNames)
	if !in.newerFits(rule, names) {
		return nil
	}
	// Entries go through a link in the stage, so that the next start knows them for its own.
	const link = "newer"
	for _, name := range glob.Filter("*.so*", names) {
		fd, _, err := in.root.OpenPlain(rule.Dir + "/" + name)
		if err != nil {
			continue
		}
		library, err := elfinfo.Read(fd)
		fd.Close()
		if err != nil || library.Machine != elfinfo.Native() {
			continue
		}
		soname := cmp.Or(library.SONAME, name)
		if name == soname || strings.HasSuffix(name, ".so") {
			search.add(in.stage.path+"/"+link, name, name, library.Machine)
		} else if !slices.Contains(names, soname) {
			search.add(in.stage.path+"/"+link, soname, name, library.Machine)
		}
	}
	return unix.Symlinkat(rule.Dir, int(in.stage.fd), link)
}

func (in injection) newerFits(rule *rules.Newer, names []string) bool {
	prefix, suffix, _ := strings.Cut(rule.Library, rules.VersionVar)
	found := glob.Filter(prefix+"[0-9]*.[0-9]*"+suffix, names)
	if len(found) == 0 || in.driver.Version == "" {
		return false
	}
	name := found[len(found)-1]
	version := strings.TrimSuffix(strings.TrimPrefix(name, prefix), suffix)
	fd, _, err := in.root.OpenPlain(rule.Dir + "/" + name)
	if err != nil {
		return false
	}
	defer fd.Close()
	var note map[string]json.RawMessage
	var fits []int
	if json.Unmarshal(elfinfo.Note(fd, rule.Note), &note) != nil || json.Unmarshal(note[rule.NoteKey], &fits) != nil {
		return major(version) > major(in.driver.Version)
	}
	return slices.Contains(fits, major(in.driver.Version)) && text.CompareNatural(version, in.driver.Version) > 0
}

func major(version string) int {
	first, _, _ := strings.Cut(version, ".")
	n, _ := strconv.Atoi(first)
	return n
}
