package rootfs

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/internal/driver/elfinfo"
	"github.com/davit-project/davit/internal/driver/layout"
	"github.com/davit-project/davit/internal/driver/ldcache"
	"github.com/davit-project/davit/internal/driver/resolve"
	"github.com/davit-project/davit/internal/spec/envlist"
	"github.com/davit-project/davit/internal/sys/pathfd"
	"github.com/davit-project/davit/internal/text"
)

// placeLibraries puts every name of every library where programs look for it.
func (in injection) placeLibraries(ls *libraries) error {
	if !in.bringsLibraries() {
		return nil
	}
	byStem := map[string]resolve.Libraries{}
	for _, l := range ls.all {
		byStem[resolve.Stem(l.Name)] = append(byStem[resolve.Stem(l.Name)], l)
	}
	for _, dir := range in.libraryDirs(ls) {
		stale, err := in.findStaleCopies(dir, ls, byStem)
		if err != nil {
			return err
		}
		for _, l := range ls.all {
			if err := in.placeLibrary(dir, l, ls, stale[l]); err != nil {
				return err
			}
		}
	}
	return in.placePlugIns(ls)
}

// libraryDirs are the directories of the image that get libraries, or may hold a stale copy of them.
func (in injection) libraryDirs(ls *libraries) []string {
	usual := ls.usualDirs[elfinfo.Native()]
	dirs := []string{usual, ls.usualDirs[elfinfo.I386]}
	for _, l := range ls.all {
		dirs = append(dirs, ls.hostDir(l))
		for _, file := range ls.cache.Lookup(l.SONAME, ldcache.FlagsFor(l.Machine)) {
			if !in.stage.holds(file) {
				dirs = append(dirs, path.Dir(file))
			}
		}
	}
	list := func(dir string) []string {
		names, _ := in.root.List(dir, maxListedNames)
		return names
	}
	for _, pattern := range in.Rules.StaleDirs {
		dirs = append(dirs, text.ExpandGlob(strings.Replace(pattern, rules.LibDirVar, usual, 1), list)...)
	}
	searched, _ := envlist.Lookup(in.config.Process.Env, "LD_LIBRARY_PATH")
	dirs = append(dirs, strings.Split(searched, ":")...)

	// The image chooses how many there are. Those that must get the libraries come first.
	const maxDirs = 64
	var distinct []string
	for _, dir := range dirs {
		dir = path.Clean(dir)
		if path.IsAbs(dir) && len(distinct) < maxDirs && !slices.Contains(distinct, dir) {
			distinct = append(distinct, dir)
		}
	}
	return distinct
}

// hostDir is the directory that a library has on the host, if it belongs at the same path in the container.
func (ls *libraries) hostDir(l *resolve.Library) string {
	dir := path.Dir(l.RealPath)
	if l.General || l.Machine != elfinfo.Native() || l.RealPath == "" || dir == ls.usualDirs[elfinfo.I386] {
		return ""
	}
	return dir
}

// staleCopy is a file of the image that holds another version of a library, or is an empty leftover of one.
type staleCopy struct {
	name string
	// newer copies are those that ldconfig would choose over the driver's.
	newer, costly bool
}

// findStaleCopies looks through one directory. It also removes the symlinks that an earlier driver's version has left.
func (in injection) findStaleCopies(dir string, ls *libraries,
	byStem map[string]resolve.Libraries) (map[*resolve.Library][]staleCopy, error) {
	names := ls.usualNames
	var err error
	if names == nil || dir != ls.usualDirs[elfinfo.Native()] {
		names, err = in.root.List(dir, maxListedNames)
	}
	if errors.Is(err, pathfd.ErrTooManyNames) {
		return nil, fmt.Errorf("cannot look through the image's %s: %w; keep fewer files there", dir, err)
	}
	stale := map[*resolve.Library][]staleCopy{}
	for _, name := range names {
		namesakes := byStem[resolve.Stem(name)]
		if len(namesakes) == 0 || in.placed[dir+"/"+name] {
			continue
		}
		in.trimDirectories()
		t, err := in.target(dir+"/"+name, ifWritable)
		if err != nil || t.owner.isVolume() {
			continue
		}
		isDriverName := namesakes.Named(name) != nil
		if in.stage.holds(t.Link) {
			if !isDriverName && in.mayReplace(t) {
				_ = unix.Unlinkat(int(t.dir.fd), name, 0) // it leads nowhere, so it may as well stay
			}
			continue
		}
		if !in.isImagesFile(dir + "/" + name) {
			continue
		}
		info, err := resolve.ReadLibrary(in.root, dir+"/"+name)
		empty := errors.Is(err, elfinfo.ErrTruncated)
		for _, l := range namesakes {
			sameLibrary := err == nil && info.SONAME == l.SONAME && info.Machine == l.Machine
			// A stub for linking, or a library that stands in front of the driver, has no version in its name.
			versioned := strings.Count(name, ".") > strings.Count(l.SONAME, ".") && !isDriverName
			if empty || sameLibrary && versioned {
				newer := !empty && text.CompareNatural(name, l.Name) > 0
				stale[l] = append(stale[l], staleCopy{name: name, newer: newer, costly: t.isCostlyToMove()})
				break
			}
		}
	}
	return stale, nil
}

// placeLibrary puts a library into a directory in which it belongs, or in which the image has an older copy of it.
func (in injection) placeLibrary(dir string, l *resolve.Library, ls *libraries, stale []staleCopy) error {
	policy := ifWritable
	switch {
	case dir == ls.usualDirs[l.Machine]:
		policy = shadowIfReadOnly
	case dir == ls.hostDir(l):
	// A newer copy in a directory of its own is used only by whoever names that directory.
	case len(stale) == 0 || slices.ContainsFunc(stale, func(c staleCopy) bool { return c.newer }):
		return nil
	}
	names := l.Names()
	for i, name := range names {
		if in.placed[dir+"/"+name] {
			continue
		}
		// The image's own symlink to a name that is the driver's by now needs no change.
		if link, _ := in.root.ReadlinkAt(dir, name); i > 0 && slices.Contains(names[:i], link) {
			continue
		}
		if err := in.placeLibraryAs(dir+"/"+name, l, name, policy); err != nil {
			return err
		}
	}
	for _, c := range stale {
		// Covering a large older file would keep a package manager from removing it, and no loader chooses it now.
		if c.costly && !c.newer && !in.readOnly {
			continue
		}
		if err := in.placeLibraryAs(dir+"/"+c.name, l, l.Name, policy); err != nil {
			return err
		}
	}
	return nil
}

// placeLibraryAs makes a path lead to one of a library's names. The loader's cache has the library in any case.
func (in injection) placeLibraryAs(file string, l *resolve.Library, name string, policy writePolicy) error {
	return optional(file, in.placeFile(file, in.librarySource(l, name), policy))
}

// librarySource leads each of a library's names to its SONAME. That is the shortest, and ext4 needs a block
// for a symlink of 60 bytes or more.
func (img *image) librarySource(l *resolve.Library, name string) source {
	src := img.source(layout.OfLibrary(l, name))
	if slices.Contains(l.Names(), l.SONAME) {
		src.path = layout.OfLibrary(l, l.SONAME).In(img.home.path)
	}
	return src
}

// placePlugIns makes the further paths that the rules name, such as those in a loader's directory of back ends.
func (in injection) placePlugIns(ls *libraries) error {
	for _, link := range ls.driver.ImageLinks {
		file := strings.Replace(link.Path, rules.LibDirVar, ls.usualDirs[elfinfo.Native()], 1)
		l := ls.all.Named(link.Target)
		if l == nil {
			continue
		}
		if err := in.placeLibraryAs(file, l, link.Target, shadowIfReadOnly); err != nil {
			return err
		}
	}
	return nil
}
