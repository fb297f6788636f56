// Package resolve turns a kind's driver rules into the files that the host has right now.
package resolve

import (
	"cmp"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/internal/driver/elfinfo"
	"github.com/davit-project/davit/internal/sys/glob"
	"github.com/davit-project/davit/internal/sys/rootfs"
)

// Options narrow or widen what a container gets.
type Options struct {
	// Groups are the purposes asked for. Nil means all.
	Groups []string
	// With32Bit adds 32-bit libraries.
	With32Bit bool
	// Skip leaves a part out, for a caller that resolves the two side by side.
	Skip Part
}

// Part is one half of a driver.
type Part int

// The parts.
const (
	Libraries Part = iota + 1
	ProgramsAndFiles
)

// Driver is the outcome. It holds no file open but its root: a process with threads that
// passes 64 descriptors waits some 10 ms for the kernel to grow their table.
type Driver struct {
	// Version is empty for a driver that states none.
	Version   string
	Libraries []*Library
	// Programs and Files have a Destination: for a program, its name.
	Programs, Files []File
	// ImageLinks are names for libraries at places of the image.
	ImageLinks []rules.Link

	root rootfs.Root
}

// File is one of the host's files or folders.
type File struct {
	rootfs.Info
	// Source is its path below the driver's root.
	Source      string
	Destination string
	Writable    bool
	// Required files may not be left out.
	Required bool
	// Replaceable says that an unprivileged user could make Source lead elsewhere later.
	Replaceable bool
}

// Close gives up the root.
func (d *Driver) Close() { d.root.Close() }

// Open returns a handle on a file, unless an upgrade has replaced it since it was found.
func (d *Driver) Open(file File) (rootfs.FD, error) {
	fd, err := d.root.Handle(file.Source)
	if err == nil {
		if now, _ := fd.Stat(); now.ID == file.ID {
			return fd, nil
		}
		fd.Close()
	}
	return -1, fmt.Errorf("%s changed during the start; try again once the driver is installed", file.Source)
}

// Rules resolves a kind's rules.
func Rules(r rules.Rules, options Options) (*Driver, error) {
	root, err := rootfs.Open(cmp.Or(r.Root, "/"))
	if err != nil {
		return nil, fmt.Errorf("the driver's root is gone: %w; start the driver, or run `davit generate`", err)
	}
	s := &searcher{rules: r, options: options, root: root, driver: &Driver{root: root}, dirs: map[string]*folder{}, walker: newWalker(root)}
	steps := []func() error{s.readVersion}
	if options.Skip != Libraries {
		steps = append(steps, s.findLibraries)
	}
	if options.Skip != ProgramsAndFiles {
		steps = append(steps, s.findPrograms, s.findFiles)
	}
	for _, step := range steps {
		if err := step(); err != nil {
			s.driver.Close()
			return nil, err
		}
	}
	return s.driver, nil
}

// RunningVersion returns the version of the loaded driver, or "" if the rules know of none.
func RunningVersion(r rules.Rules) (string, error) {
	if r.Version == nil {
		return "", nil
	}
	file := path.Join(r.SysRoot, r.Version.File)
	data, err := os.ReadFile(file)
	version := strings.TrimSpace(string(data))
	if err != nil {
		return "", fmt.Errorf("the driver is not loaded (%w); %w", err, devices.DriverNotLoaded)
	}
	if version == "" || strings.ContainsAny(version, "/\n\x00") || version[0] == '.' {
		return "", fmt.Errorf("%s holds %.40q, which is not a version; reload the driver", file, version)
	}
	return version, nil
}

func (s *searcher) readVersion() (err error) {
	s.driver.Version, err = RunningVersion(s.rules)
	return err
}

// Wanted reports whether a file or node belongs in a container that asked for these groups.
func Wanted(r rules.Rules, groups []string, file string) bool {
	if groups == nil {
		return true
	}
	grouped := false
	for group, patterns := range r.Groups {
		if glob.MatchAny(patterns, file) {
			if slices.Contains(groups, group) {
				return true
			}
			grouped = true
		}
	}
	return !grouped
}

func (s *searcher) findPrograms() error {
	taken := map[string]bool{}
	return s.each(s.rules.Programs, "program", taken, s.root.Handle, func(m match) error {
		if m.Type == unix.S_IFREG && !elfinfo.IsCLibrary(path.Base(m.Source)) {
			m.Destination = path.Base(m.Source)
			s.driver.Programs = append(s.driver.Programs, m.File)
		}
		return nil
	})
}

func (s *searcher) findFiles() error {
	return s.each(s.rules.Files, "file", nil, s.root.Handle, func(m match) error {
		if err := s.dropVersion(&m); err != nil {
			return err
		}
		if m.IsDir() && s.holdsCLibrary(m.Source) {
			return fmt.Errorf("%s holds the host's C library, which would break the image; name the driver's own files in the config", m.Source)
		}
		known := slices.ContainsFunc(s.driver.Files, func(f File) bool { return f.Destination == m.Destination })
		if !known && !elfinfo.IsCLibrary(path.Base(m.Source)) && m.Type != unix.S_IFCHR && m.Type != unix.S_IFBLK {
			s.driver.Files = append(s.driver.Files, m.File)
		}
		return nil
	})
}

// dropVersion moves a match up to the folder above the one that is named for the version.
func (s *searcher) dropVersion(m *match) error {
	_, below, versioned := strings.Cut(m.pattern, "/"+rules.VersionVar)
	if !versioned {
		return nil
	}
	for range strings.Count(below, "/") + 1 {
		m.Source, m.Destination = path.Dir(m.Source), path.Dir(m.Destination)
	}
	parent, err := s.walker.walk(m.Source)
	m.Info = parent.Info
	return err
}

func (s *searcher) holdsCLibrary(dir string) bool {
	triplet := elfinfo.Native().Triplet()
	for _, below := range [...]string{"", "lib64/", triplet + "/", "lib/" + triplet + "/", "lib/"} {
		if s.root.Exists(dir + "/" + below + "libc.so.6") {
			return true
		}
	}
	return false
}
