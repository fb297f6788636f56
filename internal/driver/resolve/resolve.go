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
	// Version is the running driver's, if the caller has read it.
	Version string
	// Trace, if set, collects the paths that the outcome depends on, also if that is an error.
	Trace *Trace
}

// Rules resolves a kind's rules.
func Rules(r rules.Rules, options Options) (*Driver, error) {
	root, err := pathfd.Open(cmp.Or(r.Root, "/"))
	if err != nil {
		return nil, fmt.Errorf("the driver's root is gone: %w; start the driver, or run `davit generate`", err)
	}
	driver := &Driver{Version: options.Version, roots: []pathfd.Root{root}}
	s := &searcher{
		Driver: driver, root: root, rules: r, options: options, dirs: map[string]*directory{}, walker: newWalker(root),
	}
	defer s.walker.close()
	if driver.Version == "" {
		driver.Version, err = RunningVersion(r)
	}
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
