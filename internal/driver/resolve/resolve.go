// Package resolve turns a kind's driver rules into the files that the host has right now.
package resolve

import (
	"cmp"
	"fmt"

	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/internal/sys/pathfd"
)

// Options widen what a container gets.
type Options struct {
	// With32Bit adds 32-bit libraries.
	With32Bit bool
	// AllManifests adds the further manifests to the usual ones.
	AllManifests bool
}

// Driver is the outcome. It holds no file open but its root: a process with threads that
// passes 64 descriptors waits some 10 ms for the kernel to grow their table.
type Driver struct {
	// Version is empty for a driver that states none.
	Version   string
	Libraries Libraries
	// Programs and Files have a Destination: for a program, its name.
	Programs, Files []File
	// ImageLinks are names for libraries at places of the image.
	ImageLinks []rules.Link
	DirLinks   []DirLink
	// UnreadManifests are the paths of those that count only with AllManifests.
	UnreadManifests []string

	root pathfd.Root
}

// File is one of the host's files or directories.
type File struct {
	pathfd.Info
	// Source is its path below the driver's root, and RealPath is the same without symlinks.
	Source, RealPath string
	Destination      string
	Writable         bool
	// Required files may not be left out.
	Required bool
	// Replaceable says that an unprivileged user could make Source lead elsewhere later.
	Replaceable bool
	Open        Opener
}

// Opener returns a new descriptor for a file, which the caller closes.
type Opener func() (pathfd.FD, error)

// Close gives up the root.
func (d *Driver) Close() { d.root.Close() }

// Rules resolves a kind's rules.
func Rules(r rules.Rules, options Options) (*Driver, error) {
	root, err := pathfd.Open(cmp.Or(r.Root, "/"))
	if err != nil {
		return nil, fmt.Errorf("the driver's root is gone: %w; start the driver, or run `davit generate`", err)
	}
	driver := &Driver{root: root}
	s := &searcher{Driver: driver, rules: r, options: options, dirs: map[string]*directory{}, walker: newWalker(root)}
	defer s.walker.close()
	driver.Version, err = RunningVersion(r)
	// What is wrong with the libraries says more about a driver than what is wrong with its other files.
	for _, find := range []func() error{s.findLibraries, s.findPrograms, s.findFiles, s.findListed} {
		if err == nil {
			err = find()
		}
	}
	if err != nil {
		driver.Close()
		return nil, err
	}
	return driver, nil
}
