package resolve

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/internal/driver/elfinfo"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/text"
)

// Library is one shared library, under however many names it was found.
type Library struct {
	File
	Machine elfinfo.Machine
	SONAME  string
	// Name is the file's name in the container.
	Name string
	// Aliases are symlinks to it, its SONAME among them.
	Aliases []string
	// General libraries serve other programs too, so an image's own may be the better one.
	General bool `json:",omitempty"`
}

// Names returns the library's Name and then its Aliases.
func (l *Library) Names() []string { return append([]string{l.Name}, l.Aliases...) }

// LoadNames are the names by which programs ask the loader for the library.
func (l *Library) LoadNames() []string {
	if l.SONAME != "" && strings.HasPrefix(l.Name, l.SONAME+".") {
		return l.Aliases
	}
	return l.Names()
}

// Libraries have the native ones before the 32-bit ones of the same names.
type Libraries []*Library

// Named returns the first library that has a name, or nil.
func (all Libraries) Named(name string) *Library {
	found, _ := lists.Find(all, func(l *Library) bool { return l.Name == name || slices.Contains(l.Aliases, name) })
	return found
}

// For returns those of one machine.
func (all Libraries) For(machine elfinfo.Machine) Libraries {
	return lists.Filter(all, func(l *Library) bool { return l.Machine == machine })
}

// Stem is what all names of one library start with: libx for libx.so.1.
func Stem(name string) string {
	stem, _, _ := strings.Cut(name, ".so")
	return stem
}

func (s *searcher) findLibraries() error {
	if err := s.checkVersions(); err != nil {
		return err
	}
	if err := s.collect(s.rules.Libraries, elfinfo.Native()); err != nil || !s.options.With32Bit {
		return err
	}
	return s.collect(s.rules.Libraries32, elfinfo.I386)
}

// collection gathers the libraries of one machine.
type collection struct {
	*searcher
	machine elfinfo.Machine
	found   []*Library
	byName  map[string]*Library
	// needed are the searches for what the libraries found so far need in turn.
	needed []rules.Search
}

func (s *searcher) collect(searches []rules.Search, machine elfinfo.Machine) error {
	c := &collection{searcher: s, machine: machine, byName: map[string]*Library{}}
	if err := s.each(searches, "library", s.root.OpenTrusted, c.add); err != nil {
		return err
	}
	for _, library := range c.found {
		c.alias(library.SONAME, library)
	}
	dirs := s.existingDirs(searches...)
	for _, library := range c.found {
		c.addUnversionedName(library, dirs)
	}
	c.addLinks()
	err := c.addNeeded()
	s.Libraries = append(s.Libraries, c.found...)
	return err
}

func (c *collection) add(m match) error {
	name := path.Base(m.Source)
	switch {
	case c.byName[name] != nil:
		return nil
	case m.Type != unix.S_IFREG:
		return unsuitable("it is not a file")
	}
	if at := slices.IndexFunc(c.found, func(l *Library) bool { return l.ID == m.ID }); at >= 0 {
		c.alias(name, c.found[at])
		return nil
	}
	info, err := c.readELF(m)
	switch {
	case errors.Is(err, elfinfo.ErrTruncated) && m.Required && Stem(name) != name:
		return fmt.Errorf("the library %s is damaged: %w; reinstall it", path.Join(c.rules.Root, m.Source), err)
	case err != nil:
		return unsuitable("it is not a shared library")
	case info.Machine != c.machine:
		return unsuitable("it is built for another processor")
	case elfinfo.IsCLibrary(name) || elfinfo.IsCLibrary(info.SONAME):
		return errCLibrary
	}
	library := &Library{File: m.File, Machine: c.machine, SONAME: info.SONAME, Name: name, General: m.search.General}
	if library.General {
		// Only the real name has the whole version, by which an image's copy is compared with it.
		library.Name = path.Base(m.RealPath)
	}
	c.found = append(c.found, library)
	c.byName[library.Name] = library
	c.alias(name, library)
	c.noteNeeds(m, info)
	return nil
}

func (c *collection) readELF(m match) (elfinfo.Library, error) {
	if len(c.rules.NeededDirs) == 0 {
		return elfinfo.Read(m.fd)
	}
	return elfinfo.ReadWithNeeded(m.fd)
}

func (c *collection) alias(name string, library *Library) {
	if name != "" && c.byName[name] == nil {
		library.Aliases = append(library.Aliases, name)
		c.byName[name] = library
	}
}

// addUnversionedName adds libx.so if the host has that name for a library, because linkers ask for it.
func (c *collection) addUnversionedName(library *Library, dirs []string) {
	name := Stem(library.Name) + ".so"
	leadsToLibrary := func(dir string) bool { return c.idOf(path.Join(dir, name)) == library.ID }
	if !library.General && c.byName[name] == nil && slices.ContainsFunc(dirs, leadsToLibrary) {
		c.alias(name, library)
	}
}

func (c *collection) addLinks() {
	for _, link := range c.rules.Links {
		link.Target = c.withVersion(link.Target)
		switch library := c.byName[link.Target]; {
		case library == nil:
		case !strings.Contains(link.Path, "/"):
			c.alias(link.Path, library)
		case c.machine == elfinfo.Native():
			c.ImageLinks = append(c.ImageLinks, link)
		}
	}
}

func (c *collection) noteNeeds(m match, info elfinfo.Library) {
	dirs := append([]string{text.EscapeGlob(path.Dir(m.RealPath))}, c.rules.NeededDirs...)
	for _, name := range info.Needed {
		if name != "" && !elfinfo.IsCLibrary(name) {
			c.needed = append(c.needed, rules.Search{Dirs: dirs, Names: []string{text.EscapeGlob(name)}, General: true})
		}
	}
}

// addNeeded adds what the libraries and programs need, and what that needs, until nothing is left.
func (c *collection) addNeeded() error {
	if len(c.rules.NeededDirs) == 0 {
		return nil
	}
	err := c.each(c.rules.Programs, "program", c.root.OpenTrusted, func(m match) error {
		info, _ := c.readELF(m) // a script needs no library
		c.noteNeeds(m, info)
		return nil
	})
	for i := 0; i < len(c.needed) && err == nil; i++ {
		if search := c.needed[i]; c.byName[search.Names[0]] == nil {
			err = c.each([]rules.Search{search}, "library", c.root.OpenTrusted, c.add)
		}
	}
	return err
}
