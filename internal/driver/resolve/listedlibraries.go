package resolve

import (
	"cmp"
	"path"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/internal/driver/elfinfo"
	"github.com/davit-project/davit/internal/driver/ldcache"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/text"
)

// listedLibrary is a listed file that programs may ask the loader for.
type listedLibrary struct {
	*Library
	listed *listedFile
}

// isLibraryName tells a library from a plug-in such as drm-backend.so, which is loaded by its path.
func isLibraryName(name string) bool {
	return strings.HasPrefix(name, "lib") && (strings.HasSuffix(name, ".so") || strings.Contains(name, ".so."))
}

// takeLibraries adds the libraries among the listed files, and returns the rest.
func (l *listing) takeLibraries() []*listedFile {
	c := &collection{searcher: l.searcher, machine: elfinfo.Native(), byName: map[string]*Library{}}
	// What the config names comes first.
	for _, library := range l.Libraries {
		for _, name := range library.Names() {
			if library.Machine == c.machine {
				c.byName[name] = library
			}
		}
	}
	var taken []listedLibrary
	isTaken := map[*listedFile]bool{}
	for _, library := range l.libraryCandidates() {
		if c.byName[library.Name] != nil || c.byName[library.SONAME] != nil {
			continue
		}
		c.byName[library.Name] = library.Library
		c.alias(library.SONAME, library.Library)
		taken = append(taken, library)
		isTaken[library.listed] = true
	}
	for _, library := range taken {
		for _, file := range library.listed.paths {
			if name := path.Base(file); isLibraryName(name) {
				c.alias(name, library.Library)
			}
		}
		c.addUnversionedName(library.Library, []string{path.Dir(library.RealPath)})
	}
	c.addLinks()
	for _, library := range taken {
		l.Libraries = append(l.Libraries, library.Library)
		l.ImageLinks = append(l.ImageLinks, library.links()...)
	}
	return slices.DeleteFunc(l.files, func(file *listedFile) bool { return isTaken[file] })
}

// links are the paths that the library has on the host, and those of its names in its directory.
func (l listedLibrary) links() []rules.Link {
	paths := lists.Union(l.listed.paths, text.JoinEach([]string{path.Dir(l.RealPath)}, l.Aliases...))
	return lists.Map(paths, func(file string) rules.Link { return rules.Link{Path: file, Target: cmp.Or(l.SONAME, l.Name)} })
}

// libraryCandidates are in the order in which they get their names. Of several with one
// SONAME, as a host with a library for each kernel driver has, the one that the host loads is first.
func (l *listing) libraryCandidates() []listedLibrary {
	var all []listedLibrary
	count := map[string]int{}
	for _, file := range l.files {
		if library, ok := l.asLibrary(file.File); ok {
			all = append(all, listedLibrary{library, file})
			count[library.SONAME]++
		}
	}
	hostCache := sync.OnceValue(func() *ldcache.Cache {
		content, _ := l.root.ReadFile(ldcache.Path, ldcache.MaxBytes)
		cache, _ := ldcache.Parse(content) // the loader also passes over a cache that is missing or damaged
		return cache
	})
	var loaded, others []listedLibrary
	for _, library := range all {
		if count[library.SONAME] > 1 && l.isFirstIn(hostCache(), library.Library) {
			loaded = append(loaded, library)
		} else {
			others = append(others, library)
		}
	}
	return append(loaded, others...)
}

func (l *listing) isFirstIn(cache *ldcache.Cache, library *Library) bool {
	files := cache.Lookup(library.SONAME, ldcache.FlagsFor(library.Machine))
	return len(files) > 0 && l.root.IDOf(files[0]) == library.ID
}

func (l *listing) asLibrary(file File) (*Library, bool) {
	name := path.Base(file.RealPath)
	if file.Type != unix.S_IFREG || !isLibraryName(name) || elfinfo.IsCLibrary(name) {
		return nil, false
	}
	fd, err := l.root.OpenTrusted(file.RealPath)
	if err != nil {
		return nil, false
	}
	defer fd.Close()
	info, err := elfinfo.Read(fd)
	if err != nil || info.Machine != elfinfo.Native() || elfinfo.IsCLibrary(info.SONAME) {
		return nil, false
	}
	return &Library{File: file, Machine: info.Machine, SONAME: info.SONAME, Name: name}, true
}
