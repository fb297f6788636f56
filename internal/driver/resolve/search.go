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
	"github.com/davit-project/davit/internal/sys/glob"
	"github.com/davit-project/davit/internal/sys/rootfs"
)

// Limits, far above real use.
const (
	maxFiles       = 4096
	maxFolderNames = 1 << 20
)

type searcher struct {
	rules   rules.Rules
	options Options
	root    rootfs.Root
	driver  *Driver
	walker  *walker
	// dirs has each folder that was tried, and nil for one that is missing.
	dirs   map[string]*folder
	kernel string
	opened int
}

// folder is listed at most once, and only if a wildcard needs it.
type folder struct {
	path   string
	id     rootfs.FileID
	names  []string
	listed bool
}

type match struct {
	File
	pattern string
	// fd is open while the match is looked at.
	fd rootfs.FD
}

func (s *searcher) folder(dir string) *folder {
	f, tried := s.dirs[dir]
	if tried {
		return f
	}
	if fd, err := s.root.Dir(dir); err == nil {
		info, _ := fd.Stat()
		fd.Close()
		f = &folder{path: dir, id: info.ID}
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
	f := s.folder(dir)
	if f == nil {
		return nil
	}
	if !f.listed {
		f.listed = true
		if fd, err := s.root.Dir(f.path); err == nil {
			f.names, _ = fd.Names(maxFolderNames)
			fd.Close()
		}
	}
	return f.names
}

// expand fills in the placeholders, as text that matches only itself.
func (s *searcher) expand(pattern string) string {
	if strings.Contains(pattern, rules.KernelVar) {
		if s.kernel == "" {
			var name unix.Utsname
			_ = unix.Uname(&name) // fails only for a bad pointer
			s.kernel = unix.ByteSliceToString(name.Release[:])
		}
		pattern = strings.ReplaceAll(pattern, rules.KernelVar, glob.Escape(s.kernel))
	}
	return strings.ReplaceAll(pattern, rules.VersionVar, glob.Escape(s.driver.Version))
}

// folders returns those of a search that exist, each once: /lib is often /usr/lib.
func (s *searcher) folders(search rules.Search) []string {
	var dirs []string
	var seen []*folder
	for _, pattern := range search.Dirs {
		for _, dir := range glob.Expand(s.expand(pattern), s.list) {
			if f := s.folder(dir); f != nil && !slices.Contains(seen, f) {
				dirs, seen = append(dirs, dir), append(seen, f)
			}
		}
	}
	return dirs
}

// each opens what the searches find. With taken, a name is found only once.
func (s *searcher) each(searches []rules.Search, noun string, taken map[string]bool, open func(string) (rootfs.FD, error), use func(match) error) error {
	for _, search := range searches {
		found := false
		for _, m := range s.candidates(search) {
			name := path.Base(m.Source)
			if taken[name] || glob.MatchAny(s.rules.Exclude, m.Source) || !Wanted(s.rules, s.options.Groups, m.Source) {
				found = true
				continue
			}
			err := s.open(&m, open)
			if rootfs.IsAbsent(err) || !search.Required && (errors.Is(err, unix.EACCES) || errors.Is(err, errPlanted)) {
				continue
			} else if errors.Is(err, errPlanted) {
				return fmt.Errorf("cannot take the %s %s: %w; keep it in a folder that only root can write", noun, path.Join(s.rules.Root, m.Source), err)
			} else if err != nil {
				return fmt.Errorf("cannot open the %s %s: %w; make it readable, or add it to exclude_files in the config", noun, path.Join(s.rules.Root, m.Source), err)
			}
			if found = true; taken != nil {
				taken[name] = true
			}
			err = use(m)
			if m.fd.Close(); err != nil {
				return err
			}
		}
		if search.Required && !found {
			return fmt.Errorf("no %s matches %s in %s; install the driver, or correct the config and run `davit generate`",
				noun, s.expand(strings.Join(search.Names, ", ")), path.Join(s.rules.Root, strings.Join(search.Dirs, ", ")))
		}
	}
	return nil
}

// candidates may not exist. Of one pattern's matches in a folder, the highest version is first.
func (s *searcher) candidates(search rules.Search) []match {
	var matches []match
	for _, dir := range s.folders(search) {
		for _, pattern := range search.Names {
			for _, source := range slices.Backward(glob.Expand(path.Join(glob.Escape(dir), s.expand(pattern)), s.list)) {
				destination := path.Join(cmp.Or(search.Into, dir), cmp.Or(search.As, strings.TrimPrefix(source, dir)))
				matches = append(matches, match{File: File{Source: source, Destination: destination, Writable: search.Writable, Required: search.Required}, pattern: pattern})
			}
		}
	}
	return matches
}

func (s *searcher) open(m *match, open func(string) (rootfs.FD, error)) (err error) {
	if s.opened == maxFiles {
		return fmt.Errorf("the driver has over %d files, which is the limit", maxFiles)
	}
	if m.fd, err = open(m.Source); err != nil {
		return err
	}
	s.opened++
	found, err := s.walker.walk(m.Source)
	if opened, _ := m.fd.Stat(); err == nil && opened.ID != found.ID {
		err = errPlanted
	}
	if err != nil {
		m.fd.Close()
	}
	m.Info = found.Info
	m.Replaceable = found.replaceable
	return err
}
