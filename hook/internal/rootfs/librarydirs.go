package rootfs

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/internal/driver/elfinfo"
	"github.com/davit-project/davit/internal/driver/ldcache"
	"github.com/davit-project/davit/internal/driver/resolve"
	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/sys/pathfd"
	"github.com/davit-project/davit/internal/text"
)

// linkFreeNames makes the libraries' symlinks wherever the image has nothing of that name, which is nearly
// everywhere, and returns their paths. It mounts nothing, so it can run beside the rest of a start.
// Whatever it cannot do is left to placeLibraries.
func linkFreeNames(c Container, s *stage, ls *libraries) (map[string]bool, error) {
	img, err := newImage(c)
	if err != nil {
		return nil, err
	}
	defer img.closeFolders()
	for _, l := range ls.all {
		for _, name := range [...]string{ls.usualDirs[l.Machine], ls.hostDir(l)} {
			img.trimFolders()
			dir, err := img.folder(cmp.Or(name, ls.usualDirs[l.Machine]), ifWritable)
			if err != nil || dir.owner != theImage {
				continue
			}
			for _, name := range l.Names() {
				file := dir.path + "/" + name
				if !img.placed[file] && img.writeFD(dir, ifWritable).Symlink(l.source(s, name).staged, name) == nil {
					img.placed[file] = true
				}
			}
		}
	}
	return img.placed, nil
}

// placeLibraries puts every name of every library where programs look for it.
func (in injection) placeLibraries(ls *libraries) error {
	if !in.bringsLibraries() {
		return nil
	}
	byStem := map[string][]*library{}
	for _, l := range ls.all {
		byStem[resolve.Stem(l.Name)] = append(byStem[resolve.Stem(l.Name)], l)
	}
	for _, dir := range in.libraryDirs(ls) {
		stale, err := in.findStaleCopies(dir, byStem)
		if err != nil {
			return err
		}
		for _, l := range ls.all {
			if err := in.placeLibrary(dir, l, ls, stale[l]); err != nil {
				return err
			}
		}
	}
	if err := in.placePlugIns(ls); err != nil {
		return err
	}
	return in.linkFirstStageDir()
}

// libraryDirs are the folders of the image that get libraries, or may hold a stale copy of them.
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
	dirs = append(dirs, strings.Split(in.container.variable("LD_LIBRARY_PATH"), ":")...)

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

// hostDir is the folder that a library has on the host, if it belongs at the same path in the container.
func (ls *libraries) hostDir(l *library) string {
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

// listUsualDir gets the names that findStaleCopies will need, while the second thread lists the host's libraries.
// An overlay also lists a folder much faster before anything has been written to it.
func (in injection) listUsualDir() {
	if !in.bringsLibraries() {
		return
	}
	dir, _ := findUsualDir(in.root, elfinfo.Native())
	if names, err := in.root.List(dir, maxListedNames); err == nil {
		in.listed[dir] = names
	}
}

// findStaleCopies looks through one folder. It also removes the symlinks that an earlier driver's version has left.
func (in injection) findStaleCopies(dir string, byStem map[string][]*library) (map[*library][]staleCopy, error) {
	names, isListed := in.listed[dir]
	var err error
	if !isListed {
		names, err = in.root.List(dir, maxListedNames)
	}
	if errors.Is(err, pathfd.ErrTooManyNames) {
		return nil, fmt.Errorf("cannot look through the image's %s: %w; keep fewer files there", dir, err)
	}
	stale := map[*library][]staleCopy{}
	for _, name := range names {
		namesakes := byStem[resolve.Stem(name)]
		if len(namesakes) == 0 || in.placed[dir+"/"+name] {
			continue
		}
		in.trimFolders()
		t, err := in.target(dir+"/"+name, ifWritable)
		if err != nil || t.owner.isVolume() {
			continue
		}
		isDriverName := named(namesakes, name) != nil
		if in.stage.holds(t.Link) {
			if !isDriverName && in.mayReplace(t) {
				_ = unix.Unlinkat(int(t.dir.fd), name, 0) // it leads nowhere, so it may as well stay
			}
			continue
		}
		if !in.isImagesFile(dir + "/" + name) {
			continue
		}
		info, err := readLibrary(in.root, dir+"/"+name)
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

// placeLibrary puts a library into a folder in which it belongs, or in which the image has an older copy of it.
func (in injection) placeLibrary(dir string, l *library, ls *libraries, stale []staleCopy) error {
	policy := ifWritable
	switch {
	case dir == ls.usualDirs[l.Machine]:
		policy = shadowIfReadOnly
	case dir == ls.hostDir(l):
	// A newer copy in a folder of its own is used only by whoever names that folder.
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
func (in injection) placeLibraryAs(file string, l *library, name string, policy writePolicy) error {
	return optional(file, in.placeFile(file, l.source(in.stage, name), policy))
}

// placePlugIns makes the further paths that the rules name, such as those in a loader's folder of back ends.
func (in injection) placePlugIns(ls *libraries) error {
	for _, link := range ls.driver.ImageLinks {
		file := strings.Replace(link.Path, rules.LibDirVar, ls.usualDirs[elfinfo.Native()], 1)
		l := named(ls.all, link.Target)
		if l == nil {
			continue
		}
		if err := in.placeLibraryAs(file, l, link.Target, shadowIfReadOnly); err != nil {
			return err
		}
	}
	return nil
}

// linkFirstStageDir keeps the library folder that the first release documented. A volume
// at /run gets that symlink only for a container whose LD_LIBRARY_PATH names the folder.
func (in injection) linkFirstStageDir() error {
	first := hookcall.FirstStageDir(in.Rules.Kind)
	if in.stage.path == first {
		return nil
	}
	policy := ifWritable
	isNamed := strings.Contains(in.container.variable("LD_LIBRARY_PATH"), first)
	// Through a symlink at /run, the image could choose which volume that is.
	if link, _ := in.root.Readlink("run"); link == "" && isNamed {
		policy = intoVolume
	}
	file := first + "/" + nativeDir
	return optional(file, in.link(file, in.stage.path+"/"+nativeDir, policy))
}
