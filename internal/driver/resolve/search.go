package resolve

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/internal/sys/pathfd"
	"github.com/davit-project/davit/internal/text"
)

// Limits, far above real use.
const (
	maxFiles      = 4096
	maxDirEntries = 1 << 20
)

// searcher fills in a Driver.
type searcher struct {
	*Driver
	root    pathfd.Root
	rules   rules.Rules
	options Options
	walker  *walker
	// dirs has each directory that was tried, and nil for one that is missing.
	dirs   map[string]*directory
	opened int
}

// directory is listed at most once, and only if a wildcard needs it.
type directory struct {
	path   string
	id     pathfd.FileID
	names  []string
	listed bool
}

// match is a file that a search has found.
type match struct {
	File
	search  rules.Search
	pattern string
	// fd is open while the match is looked at.
	fd pathfd.FD
}

// unsuitable says why a match is passed over. It stops the start only if a required search finds nothing else.
type unsuitable string

func (u unsuitable) Error() string { return string(u) }

// fileTypes are the S_IF constants of the types that a search can ask for.
var fileTypes = map[rules.FileType]uint32{
	rules.RegularFile: unix.S_IFREG,
	rules.Folder:      unix.S_IFDIR,
	rules.Socket:      unix.S_IFSOCK,
}

func (s *searcher) directory(dir string) *directory {
	f, tried := s.dirs[dir]
	if tried {
		return f
	}
	s.options.Trace.ask(dir)
	if fd, err := s.root.Dir(dir); err == nil {
		info, _ := fd.Stat()
		fd.Close()
		f = &directory{path: dir, id: info.ID}
		for _, other := range s.dirs {
			if other != nil && other.id == info.ID {
				f = other
			}
		}
	}
	s.dirs[dir] = f
	return f
}

func (s *searcher) list(dir string) []string {
	f := s.directory(dir)
	if f == nil {
		return nil
	}
	if !f.listed {
		f.listed = true
		s.options.Trace.list(f.path)
		f.names, _ = s.root.List(f.path, maxDirEntries)
	}
	return f.names
}

// idOf returns the zero value for a path that leads nowhere.
func (s *searcher) idOf(name string) pathfd.FileID {
	s.options.Trace.ask(name)
	return s.root.IDOf(name)
}

func (s *searcher) exists(name string) bool { return s.idOf(name) != pathfd.FileID{} }

// expand fills in the placeholders, as text that matches only itself.
func (s *searcher) expand(pattern string) string {
	if strings.Contains(pattern, rules.KernelVar) {
		var name unix.Utsname
		_ = unix.Uname(&name) // fails only for a bad pointer
		pattern = strings.ReplaceAll(pattern, rules.KernelVar, text.EscapeGlob(unix.ByteSliceToString(name.Release[:])))
	}
	return strings.ReplaceAll(pattern, rules.VersionVar, text.EscapeGlob(s.Version))
}

// existingDirs returns the directories of the searches that exist, each once: /lib is often /usr/lib.
func (s *searcher) existingDirs(searches ...rules.Search) []string {
	var dirs []string
	var seen []*directory
	for _, search := range searches {
		for _, pattern := range search.Dirs {
			for _, dir := range text.ExpandGlob(s.expand(pattern), s.list) {
				if f := s.directory(dir); f != nil && !slices.Contains(seen, f) {
					dirs = append(dirs, dir)
					seen = append(seen, f)
				}
			}
		}
	}
	return dirs
}

// isLeftOut reports whether the config excludes a file.
func (s *searcher) isLeftOut(file string) bool {
	return text.MatchAnyGlob(s.rules.Exclude, file)
}

type opener func(name string) (pathfd.FD, error)

// each opens what the searches find, and hands it to use. The noun is for messages.
func (s *searcher) each(searches []rules.Search, noun string, open opener, use func(match) error) error {
	for _, search := range searches {
		found := false
		passedOver := ""
		for _, m := range s.candidates(search) {
			if s.isLeftOut(m.Source) {
				found = true
				continue
			}
			err := s.open(&m, open, noun)
			if err == nil {
				err = use(m)
				m.fd.Close()
			}
			if reason, ok := errors.AsType[unsuitable](err); ok {
				passedOver = fmt.Sprintf(" (%s is there, but %s)", m.Source, reason)
			} else if err != nil && !pathfd.IsAbsent(err) {
				return err
			}
			found = found || err == nil
		}
		if search.Required && !found {
			return fmt.Errorf("no %s matches %s in %s%s; "+
				"install the driver, or correct the config and run `davit generate`",
				noun, s.expand(strings.Join(search.Names, ", ")),
				path.Join(s.rules.Root, strings.Join(search.Dirs, ", ")), passedOver)
		}
	}
	return nil
}

// candidates returns the paths that a search names, which need not exist.
// Of one pattern's matches in a directory, the highest version is first.
func (s *searcher) candidates(search rules.Search) []match {
	var matches []match
	for _, dir := range s.existingDirs(search) {
		into := cmp.Or(s.withVersion(search.Into), dir)
		for _, pattern := range search.Names {
			sources := text.ExpandGlob(path.Join(text.EscapeGlob(dir), s.expand(pattern)), s.list)
			for _, source := range slices.Backward(sources) {
				file := File{
					Source:      source,
					Destination: path.Join(into, cmp.Or(search.As, strings.TrimPrefix(source, dir))),
					Writable:    search.Writable,
					Required:    search.Required || s.isEssential(path.Base(source)),
				}
				matches = append(matches, match{File: file, search: search, pattern: pattern})
			}
		}
	}
	return matches
}

// open gives a match its descriptor and its Info, if it may be taken.
func (s *searcher) open(m *match, open opener, noun string) (err error) {
	if s.opened == maxFiles {
		return fmt.Errorf("the driver has over %d files, which is the limit", maxFiles)
	}
	s.options.Trace.ask(m.Source)
	m.fd, err = open(m.Source)
	if err == nil {
		s.opened++
		if err = s.describe(m); err != nil {
			m.fd.Close()
		}
	}
	fix := "make it readable, or add it to exclude_files in the config"
	if errors.Is(err, errPlanted) {
		fix = "keep it in a directory that only root can write"
	}
	switch {
	case err == nil || pathfd.IsAbsent(err):
		return err
	case !m.Required && (errors.Is(err, errPlanted) || errors.Is(err, unix.EACCES) || errors.Is(err, unix.ENXIO)):
		return unsuitable(err.Error())
	default:
		return fmt.Errorf("cannot take the %s %s: %w; %s", noun, path.Join(s.rules.Root, m.Source), err, fix)
	}
}

func (s *searcher) describe(m *match) error {
	found, err := s.walker.walk(m.Source)
	if err != nil {
		return err
	}
	if opened, _ := m.fd.Stat(); opened.ID != found.ID {
		return errPlanted
	}
	if m.search.Type != "" && found.Type != fileTypes[m.search.Type] {
		return unsuitable("it is not a " + m.search.Type)
	}
	m.Replaceable = found.replaceable
	s.pin(&m.File, found)
	return nil
}

// pin ties a file to what its path leads to now. It no longer opens once an upgrade has replaced that.
func (s *searcher) pin(file *File, found location) {
	root := s.root
	source := file.Source
	file.Info = found.Info
	file.RealPath = found.path
	file.Open = func() (pathfd.FD, error) {
		fd, err := root.Handle(found.path)
		if err == nil {
			if now, _ := fd.Stat(); now.ID == found.ID {
				return fd, nil
			}
			fd.Close()
		}
		return -1, fmt.Errorf("%s changed during the start; try again once the driver is installed", source)
	}
}
