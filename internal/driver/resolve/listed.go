package resolve

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/sys/pathfd"
	"github.com/davit-project/davit/internal/text"
)

// programDirs are where a listed file is a program, which then goes on the container's PATH too.
var programDirs = []string{"/usr/bin", "/usr/sbin", "/usr/local/bin", "/usr/local/sbin", "/bin", "/sbin"}

// listedFile is a file or directory that manifests lead to, by however many lines.
type listedFile struct {
	File
	// paths are its own, those that name it, and those of each symlink on the way from one to the other.
	paths []string
}

// DirLink is a symlink to a directory. It brings none of the directory's files.
type DirLink struct {
	// Target is the directory's path, without symlinks.
	Path, Target string
}

// listing is what the manifests lead to.
type listing struct {
	*searcher
	files  []*listedFile
	byPath map[string]*listedFile
	// excluded are the stems of what the config leaves out.
	excluded []string
}

// findListed adds what the manifests name. Paths that a host lacks are skipped, since one list serves many boards.
func (s *searcher) findListed() error {
	rule := s.rules.Manifests
	if rule == nil {
		return nil
	}
	paths, further := manifestPaths(s.root, *rule)
	if s.options.AllManifests {
		paths = append(paths, further...)
	} else {
		s.UnreadManifests = further
	}
	manifests, err := s.walker.readManifests(paths)
	if err != nil {
		return err
	}
	l := &listing{searcher: s, byPath: map[string]*listedFile{}}
	for _, m := range manifests {
		for _, entry := range m.Entries {
			if err := l.addEntry(entry); err != nil {
				return err
			}
		}
	}
	for _, file := range l.files {
		file.paths = slices.DeleteFunc(file.paths, l.isBehindDirLink)
	}
	for _, file := range l.takeLibraries() {
		if err := l.addFile(file); err != nil {
			return err
		}
	}
	return l.checkWitness()
}

func (l *listing) addEntry(entry ManifestEntry) error {
	if entry.InDev() {
		return nil
	}
	for _, source := range text.ExpandGlob(entry.Pattern, l.list) {
		m := match{File: File{Source: source}}
		err := l.open(&m, l.root.Handle, "file")
		if _, passedOver := errors.AsType[unsuitable](err); passedOver || pathfd.IsAbsent(err) {
			continue
		} else if err != nil {
			return err
		}
		m.fd.Close()
		l.addMatch(entry.Type, m.File, l.walker.chain)
	}
	return nil
}

// addMatch records a file that a manifest lists. chain has the symlinks that led to it.
func (l *listing) addMatch(listedAs EntryType, file File, chain []string) {
	if l.isLeftOut(file.Source) || l.isLeftOut(file.RealPath) {
		l.excluded = append(l.excluded, Stem(path.Base(file.RealPath)))
		return
	}
	if file.IsDir() && listedAs != DirEntry {
		links := lists.Map(chain, func(name string) DirLink { return DirLink{name, file.RealPath} })
		l.DirLinks = lists.Union(l.DirLinks, links)
		return
	}
	known := l.byPath[file.RealPath]
	if known == nil {
		known = &listedFile{File: file}
		l.byPath[file.RealPath] = known
		l.files = append(l.files, known)
	}
	names := slices.DeleteFunc(slices.Concat([]string{file.RealPath, file.Source}, chain), l.isLeftOut)
	known.paths = lists.Union(known.paths, names)
}

// isBehindDirLink is true of a path that the link will provide. A file there would take the link's place.
func (l *listing) isBehindDirLink(file string) bool {
	return slices.ContainsFunc(l.DirLinks, func(link DirLink) bool { return strings.HasPrefix(file, link.Path+"/") })
}

// addFile adds a listed file that is no library, once for each of its paths.
func (l *listing) addFile(listed *listedFile) error {
	err := l.checkFile(listed.File)
	if _, passedOver := errors.AsType[unsuitable](err); passedOver {
		return nil
	} else if err != nil {
		return err
	}
	for _, name := range listed.paths {
		file := listed.File
		if file.Type == unix.S_IFREG && slices.Contains(programDirs, path.Dir(name)) {
			file.Destination = path.Base(name)
			l.Programs = appendNew(l.Programs, file)
		}
		file.Destination = name
		l.Files = appendNew(l.Files, file)
	}
	return nil
}

func (l *listing) checkWitness() error {
	rule := l.rules.Manifests
	if rule.Witness == "" || l.Libraries.Named(rule.Witness) != nil || slices.Contains(l.excluded, Stem(rule.Witness)) {
		return nil
	}
	return fmt.Errorf("the files in %s name no %s that is installed and whole; "+
		"finish installing the driver's packages, or reinstall them", path.Join(l.rules.Root, rule.Dir), rule.Witness)
}

// BehindDirLinks returns the files once more, at the paths that DirLinks give them.
// It is for a container in which nothing can make a symlink.
func (d *Driver) BehindDirLinks() []File {
	files := slices.Clone(d.Files)
	for _, link := range d.ImageLinks {
		if library := d.Libraries.Named(link.Target); library != nil {
			file := library.File
			file.Destination = link.Path
			files = append(files, file)
		}
	}
	var behind []File
	for _, link := range d.DirLinks {
		for _, file := range files {
			if rest, isBelow := strings.CutPrefix(file.Destination, link.Target+"/"); isBelow {
				file.Destination = link.Path + "/" + rest
				behind = append(behind, file)
			}
		}
	}
	return behind
}
