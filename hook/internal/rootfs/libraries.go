package rootfs

import (
	"path"
	"slices"

	"github.com/davit-project/davit/internal/driver/elfinfo"
	"github.com/davit-project/davit/internal/driver/kept"
	"github.com/davit-project/davit/internal/driver/layout"
	"github.com/davit-project/davit/internal/driver/ldcache"
	"github.com/davit-project/davit/internal/driver/resolve"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/sys/pathfd"
	"github.com/davit-project/davit/internal/text"
)

// libraries are those that one container gets, with what the choice has read of its image.
type libraries struct {
	driver *kept.Driver
	// all has the host's libraries, or the image's newer ones under the host's names.
	all resolve.Libraries
	// usualDirs has the image's library directory for each machine that it runs.
	usualDirs map[elfinfo.Machine]string
	// usualNames are those that the native one had before the driver went in. Nil means that they are not known.
	usualNames []string
	cache      loaderCache
}

func (in injection) bringsLibraries() bool {
	return len(in.Rules.Libraries) > 0 || in.Rules.Manifests != nil
}

// chooseLibraries only reads the image.
func (in injection) chooseLibraries() (*libraries, error) {
	native := elfinfo.Native()
	usualDir, libc := findUsualDir(in.root, native)
	chosen := &libraries{usualDirs: map[elfinfo.Machine]string{native: usualDir}}
	runs32Bit := len(in.Rules.Libraries32) > 0 && in.root.Exists(glibcLoaders[elfinfo.I386])
	if runs32Bit {
		chosen.usualDirs[elfinfo.I386], _ = findUsualDir(in.root, elfinfo.I386)
	}
	var err error
	options := resolve.Options{With32Bit: runs32Bit, AllManifests: in.AllManifests}
	if chosen.driver, err = kept.Resolve(in.Rules, options); err != nil {
		return nil, err
	}
	if err := in.checkUnreadManifests(chosen.driver.Driver); err != nil {
		return nil, err
	}
	if in.bringsLibraries() {
		if chosen.cache, err = readCache(in.root); err != nil {
			return nil, err
		}
		// An overlay lists a directory much faster before anything has been written to it.
		chosen.usualNames, _ = in.root.List(usualDir, maxListedNames)
	}
	chosen.all = lists.Filter(chosen.driver.Libraries, func(l *resolve.Library) bool {
		return !l.General || chosen.needsHostsCopy(in.root, l, libc)
	})
	if in.Rules.Newer != nil {
		chosen.all = in.preferNewer(chosen.all, chosen.driver.Version)
	}
	return chosen, nil
}

// hasNewer reports whether a directory of the home gets one of the image's own libraries, which have no Source.
func (ls *libraries) hasNewer(dir string) bool {
	return slices.ContainsFunc(ls.all, func(l *resolve.Library) bool {
		return l.Source == "" && layout.OfLibrary(l, l.Name).Dir == dir
	})
}

// findUsualDir returns the directory in which the image's distribution keeps a machine's libraries, and the
// path of its glibc, if it has one. That shows the layout, where an empty directory may be any tool's leftover.
func findUsualDir(root pathfd.Root, machine elfinfo.Machine) (dir, libc string) {
	for _, dir := range [...]string{"/lib/" + machine.Triplet(), "/lib64", "/lib32", "/lib"} {
		for _, libc := range [...]string{"/usr" + dir + "/libc.so.6", dir + "/libc.so.6"} {
			if info, err := resolve.ReadLibrary(root, libc); err == nil && info.Machine == machine {
				return "/usr" + dir, libc
			}
		}
	}
	if machine != elfinfo.Native() {
		return "/usr/lib32", ""
	}
	return "/usr/lib", ""
}

// needsHostsCopy reports whether a general library goes in: if the image has none, or has
// an older one and a glibc that the host's copy can run on. The image's own programs use it too.
func (ls *libraries) needsHostsCopy(root pathfd.Root, l *resolve.Library, libc string) bool {
	theirs, found := ls.imagesCopy(root, l)
	if !found {
		return true
	}
	// A file that is named for its SONAME does not tell its version.
	if theirs == l.SONAME || text.CompareNatural(theirs, l.Name) >= 0 {
		return false
	}
	offered, err := root.OpenPlain(libc)
	if err != nil {
		return false
	}
	defer offered.Close()
	handle, err := l.Open()
	if err != nil {
		return true // mounting it reports that
	}
	defer handle.Close()
	ours, err := handle.OpenForReading()
	if err != nil {
		return false
	}
	defer ours.Close()
	return elfinfo.NewestGlibc(ours) <= elfinfo.NewestGlibc(offered)
}

// imagesCopy returns the name of the file that the image's loader would take for a library.
func (ls *libraries) imagesCopy(root pathfd.Root, l *resolve.Library) (name string, found bool) {
	candidates := ls.cache.Lookup(l.SONAME, ldcache.FlagsFor(l.Machine))
	usual := ls.usualDirs[l.Machine]
	for _, dir := range [...]string{usual, usual[len("/usr"):], "/usr/lib", "/lib"} {
		candidates = append(candidates, dir+"/"+l.SONAME)
	}
	for _, file := range candidates {
		fd, err := root.OpenPlain(file)
		if err != nil {
			continue
		}
		defer fd.Close()
		if info, err := elfinfo.Read(fd); err == nil && info.Machine == l.Machine {
			realPath, _ := fd.RealPath()
			return nameBeforeAside(path.Base(realPath)), true
		}
	}
	return "", false
}
