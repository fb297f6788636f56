package resolve

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/internal/driver/elfinfo"
	"github.com/davit-project/davit/internal/sys/glob"
)

// Library is one shared library, under however many names it was found.
type Library struct {
	File
	Machine elfinfo.Machine
	// Name is the file's name in the container.
	Name string
	// Aliases are links to it, its SONAME among them.
	Aliases []string
	soname  string
}

// LoadNames are the names by which programs ask for the library.
func (l *Library) LoadNames() []string {
	if l.soname == "" || l.soname == l.Name || !strings.HasPrefix(l.Name, l.soname+".") {
		return append([]string{l.Name}, l.Aliases...)
	}
	return l.Aliases
}

func (s *searcher) findLibraries() error {
	if err := s.checkWitness(); err != nil {
		return err
	}
	if err := s.collect(s.rules.Libraries, elfinfo.Native()); err != nil || !s.options.With32Bit {
		return err
	}
	return s.collect(s.rules.Libraries32, elfinfo.I386)
}

func (s *searcher) collect(searches []rules.Search, machine elfinfo.Machine) error {
	var libraries []*Library
	named := map[string]*Library{}
	err := s.each(searches, "library", nil, s.root.OpenTrusted, func(m match) error {
		name := path.Base(m.Source)
		if named[name] != nil || m.Type != unix.S_IFREG || elfinfo.IsCLibrary(name) {
			return nil
		}
		if at := slices.IndexFunc(libraries, func(l *Library) bool { return l.ID == m.ID }); at >= 0 {
			libraries[at].Aliases, named[name] = append(libraries[at].Aliases, name), libraries[at]
		} else if info, err := elfinfo.Read(m.fd); err == nil && info.Machine == machine && !elfinfo.IsCLibrary(info.SONAME) {
			named[name] = &Library{File: m.File, Machine: machine, Name: name, soname: info.SONAME}
			libraries = append(libraries, named[name])
		}
		return nil
	})
	alias := func(name string, library *Library) {
		if name != "" && named[name] == nil {
			library.Aliases, named[name] = append(library.Aliases, name), library
		}
	}
	for _, library := range libraries {
		alias(library.soname, library)
	}
	for _, link := range s.rules.Links {
		switch library := named[strings.ReplaceAll(link.Target, rules.VersionVar, s.driver.Version)]; {
		case library == nil:
		case !strings.Contains(link.Path, "/"):
			alias(link.Path, library)
		case machine == elfinfo.Native():
			s.driver.ImageLinks = append(s.driver.ImageLinks, link)
		}
	}
	s.driver.Libraries = append(s.driver.Libraries, libraries...)
	return err
}

// checkWitness tells a host that awaits a reboot from one that lacks the driver's libraries.
func (s *searcher) checkWitness() error {
	if s.rules.Version == nil || s.rules.Version.Witness == "" {
		return nil
	}
	prefix, suffix, _ := strings.Cut(s.rules.Version.Witness, rules.VersionVar)
	var dirs, installed []string
	for _, search := range s.rules.Libraries {
		dirs = append(dirs, s.folders(search)...)
	}
	running := prefix + s.driver.Version + suffix
	if slices.ContainsFunc(dirs, func(dir string) bool { return s.root.Exists(path.Join(dir, running)) }) {
		return nil
	}
	for _, dir := range dirs {
		for _, name := range glob.Filter(prefix+"*.*"+suffix, s.list(dir)) {
			installed = append(installed, strings.TrimSuffix(strings.TrimPrefix(name, prefix), suffix))
		}
	}
	if len(installed) == 0 {
		return fmt.Errorf("driver %s is running, but %s is not installed; install the driver's libraries, then run `davit generate`", s.driver.Version, running)
	}
	slices.Sort(installed)
	return fmt.Errorf("driver %s is running, but the installed libraries are version %s; %w",
		s.driver.Version, strings.Join(slices.Compact(installed), " and "), devices.UpgradePending)
}
