package apply

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/internal/driver/elfinfo"
	"github.com/davit-project/davit/internal/sys/glob"
	"github.com/davit-project/davit/internal/sys/rootfs"
	"github.com/davit-project/davit/internal/text"
)

// newer is an image's own user-space driver, if it has one.
type newer struct {
	root        rootfs.Root
	rule        *rules.Newer
	hostVersion string
}

// prefer puts it first, if it is newer than the host's and fits it.
func (n newer) prefer(into *stage, search *searchPath) error {
	dir, err := n.root.Dir(n.rule.Dir)
	if err != nil {
		return nil
	}
	defer dir.Close()
	const maxNames = 256
	names, _ := dir.Names(maxNames)
	if !n.fits(names) {
		return nil
	}
	// Entries go through a link in the stage, so that the next start knows them for its own.
	const link = "newer"
	for _, name := range glob.Filter("*.so*", names) {
		fd, _, err := n.root.OpenPlain(n.rule.Dir + "/" + name)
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
			search.add(into.path+"/"+link, name, name, library.Machine)
		} else if !slices.Contains(names, soname) {
			search.add(into.path+"/"+link, soname, name, library.Machine)
		}
	}
	return unix.Symlinkat(n.rule.Dir, int(into.fd), link)
}

func (n newer) fits(names []string) bool {
	prefix, suffix, _ := strings.Cut(n.rule.Library, rules.VersionVar)
	found := glob.Filter(prefix+"[0-9]*.[0-9]*"+suffix, names)
	if len(found) == 0 || n.hostVersion == "" {
		return false
	}
	name := found[len(found)-1]
	version := strings.TrimSuffix(strings.TrimPrefix(name, prefix), suffix)
	fd, _, err := n.root.OpenPlain(n.rule.Dir + "/" + name)
	if err != nil {
		return false
	}
	defer fd.Close()
	var note map[string]json.RawMessage
	var fits []int
	if json.Unmarshal(elfinfo.Note(fd, n.rule.Note), &note) != nil || json.Unmarshal(note[n.rule.NoteKey], &fits) != nil {
		return major(version) > major(n.hostVersion)
	}
	return slices.Contains(fits, major(n.hostVersion)) && text.CompareNatural(version, n.hostVersion) > 0
}

func major(version string) int {
	first, _, _ := strings.Cut(version, ".")
	n, _ := strconv.Atoi(first)
	return n
}
