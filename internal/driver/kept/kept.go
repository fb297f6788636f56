// Package kept keeps the running driver's files, so that they outlast an upgrade of its packages,
// and says which files a container gets: the host's, or the kept ones.
//
// A kind's directory has generations, of which none changes once it is made. The symlink "current" names one:
//
//	root/       the files at the paths that they had on the host, so that any rules resolve against it
//	home/       the same files as a container has them
//	firmware/   the same firmware as the kernel looks for it
//	index.json  what the rules resolved to, and how to tell that they still would
//	files.json  how to tell that each file is as it was kept
package kept

import (
	"path"
	"slices"

	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/internal/driver/elfinfo"
	"github.com/davit-project/davit/internal/driver/layout"
	"github.com/davit-project/davit/internal/driver/resolve"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/sys/pathfd"
)

// Driver is what a container gets now.
type Driver struct {
	*resolve.Driver
	// Outdated is set while the host's files are no longer the running version's, and says what shows that.
	Outdated string

	rules rules.Rules
	// laidOut is the generation whose home has exactly these files, if there is one.
	laidOut *generation
}

// Resolve returns the files of the running driver.
func Resolve(r rules.Rules, options resolve.Options) (*Driver, error) {
	if !CanKeep(r) {
		driver, err := resolve.Rules(r, options)
		return &Driver{Driver: driver, rules: r}, err
	}
	var err error
	if options.Version, err = resolve.RunningVersion(r); err != nil {
		return nil, err
	}
	keepable, live := split(r)
	driver, err := resolveKeepable(keepable, options)
	if err != nil {
		return nil, err
	}
	more, err := resolve.Rules(live, options)
	switch {
	case err == nil:
		for _, file := range more.All() {
			file.Live = true
		}
		driver.Complete(more)
	case !pathfd.IsAbsent(err): // the driver's root may have gone with its packages
		driver.Close()
		return nil, err
	}
	return driver, nil
}

func resolveKeepable(r rules.Rules, options resolve.Options) (*Driver, error) {
	current, _ := openCurrent(r, options.Version) // without one the host is all there is, and doctor says why
	if current != nil && current.isFresh() {
		driver, err := current.driver()
		if err == nil {
			if !options.With32Bit {
				driver.Libraries = driver.Libraries.For(elfinfo.Native())
			}
			return driver, nil
		}
	}
	defer current.close()
	return choose(r, options, current)
}

// CanKeep reports whether rules tell the running version's files from another's.
func CanKeep(r rules.Rules) bool { return r.Version != nil && r.Manifests == nil }

// split separates what is part of a version from what belongs to the moment: sockets, directories,
// and the files that the config adds, which may be anything.
func split(r rules.Rules) (keepable, live rules.Rules) {
	isLive := func(s rules.Search) bool { return s.Type != rules.RegularFile || s.Writable }
	live = rules.Rules{Root: r.Root, Exclude: r.Exclude, Files: lists.Filter(r.Files, isLive)}
	r.Files = slices.DeleteFunc(slices.Clone(r.Files), isLive)
	return r, live
}

// Close gives up what the driver holds open.
func (d *Driver) Close() {
	d.Driver.Close()
	d.laidOut.close()
	d.laidOut = nil
}

// LaidOut opens a directory of the layout that is ready to be mounted at the usual home, if there is one.
func (d *Driver) LaidOut(dir string) (pathfd.FD, bool) {
	if d.laidOut == nil || !isKeptDir(dir) {
		return -1, false
	}
	fd, err := d.laidOut.Dir(homeDir + "/" + dir)
	return fd, err == nil
}

var keptDirs = []string{layout.Native, layout.I386, layout.Programs, layout.Files}

func isKeptDir(dir string) bool { return slices.Contains(keptDirs, dir) }

// RootOf returns the directory below which a file lies. r are the driver's rules, with the roots to spell it by.
func RootOf(file resolve.File, r rules.Rules) string {
	if file.Kept {
		return path.Join(r.Keep, currentLink, rootDir)
	}
	return r.Root
}
