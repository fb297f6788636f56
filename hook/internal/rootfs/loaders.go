package rootfs

import (
	"bytes"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/hook/internal/mount"
	"github.com/davit-project/davit/internal/driver/elfinfo"
	"github.com/davit-project/davit/internal/driver/layout"
	"github.com/davit-project/davit/internal/driver/ldcache"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/sys/pathfd"
)

const (
	loaderConf = "/etc/ld.so.conf"
	// maxListBytes limits the image's lists of library directories.
	maxListBytes = 1 << 20
)

// glibcLoaders are the paths that each machine's programs name.
var glibcLoaders = map[elfinfo.Machine]string{
	elfinfo.AMD64:   "/lib64/ld-linux-x86-64.so.2",
	elfinfo.AArch64: "/lib/ld-linux-aarch64.so.1",
	elfinfo.I386:    "/lib/ld-linux.so.2",
}

// loaderCache is the image's ld.so.cache, with the bytes that it was read from.
type loaderCache struct {
	ldcache.Cache
	content []byte
}

// readCache takes a damaged cache for an empty one, as the loader does.
func readCache(root pathfd.Root) (loaderCache, error) {
	content, err := readOrNothing(root, ldcache.Path, ldcache.MaxBytes)
	if err != nil {
		return loaderCache{}, err
	}
	cache, err := ldcache.Parse(content)
	if errors.Is(err, ldcache.ErrDamaged) {
		return loaderCache{}, nil
	} else if err != nil {
		return loaderCache{}, fmt.Errorf("cannot read the image's %s: %w; run ldconfig in the image", ldcache.Path, err)
	}
	return loaderCache{*cache, content}, nil
}

// readOrNothing gives no content for what a loader could not use either.
func readOrNothing(root pathfd.Root, file string, limit int64) ([]byte, error) {
	data, err := root.ReadFile(file, limit)
	switch {
	case err == nil || pathfd.IsAbsent(err) || errors.Is(err, pathfd.ErrNotPlain):
		return data, nil
	case errors.Is(err, pathfd.ErrTooLarge) || errors.Is(err, unix.EACCES):
		return nil, fmt.Errorf("cannot read the image's %s: %w; fix or remove that file", file, err)
	default:
		return nil, fmt.Errorf("cannot read the image's %s: %w; check the engine's storage", file, err)
	}
}

// updateLoaders makes the libraries known by name to whichever loaders the image has.
func (in injection) updateLoaders(ls *libraries) error {
	if !in.bringsLibraries() {
		return nil
	}
	var dirs []string
	var entries []ldcache.Entry
	for _, l := range ls.all {
		dir := in.home.path + "/" + layout.OfLibrary(l, l.Name).Dir
		if !l.General && !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
		flags := ldcache.FlagsFor(l.Machine)
		for _, name := range l.LoadNames() {
			entries = append(entries, ldcache.Entry{Name: name, Path: dir + "/" + name, Flags: flags})
		}
	}
	muslArch, _, _ := strings.Cut(elfinfo.Native().Triplet(), "-")
	if in.root.Exists("/lib/ld-musl-" + muslArch + ".so.1") {
		if err := in.updateMuslPath("/etc/ld-musl-"+muslArch+".path", dirs); err != nil {
			return err
		}
		if !in.root.Exists(glibcLoaders[elfinfo.Native()]) && !in.root.Exists(ldcache.Path) {
			return nil
		}
	}
	if err := in.updateCache(ls.cache, entries); err != nil || in.readOnly {
		return err
	}
	in.linkBeneathHome(ls.cache, entries)
	return in.updateLoaderConf(dirs)
}

func (in injection) updateCache(old loaderCache, entries []ldcache.Entry) error {
	cache := old.Cache
	cache.Entries = slices.DeleteFunc(slices.Clone(cache.Entries), func(e ldcache.Entry) bool {
		return in.stage.holds(e.Path)
	})
	cache.Prepend(entries)
	content := cache.Bytes()
	if bytes.Equal(content, old.content) {
		return nil
	}
	return required(ldcache.Path, in.putFile(ldcache.Path, content, new(ldcache.Cache).Bytes()))
}

// linkBeneathHome lets the root load its own libraries again when it is later run without the device.
// The cache then still leads into the home, and the loader tries only the first entry for a name.
// So the image gets symlinks to its own copies in the directory that the home is mounted on.
func (in injection) linkBeneathHome(old loaderCache, entries []ldcache.Entry) {
	links := map[string]string{}
	isTheirs := func(file string) bool { return !in.stage.holds(file) && in.isImagesFile(file) }
	for _, entry := range entries {
		if theirs, found := lists.Find(old.Lookup(entry.Name, entry.Flags), isTheirs); found {
			links[entry.Path] = theirs
		}
	}
	if len(links) == 0 {
		return
	}
	// This container works without these links, so no failure here stops it.
	clone, err := mount.WritableClone(in.root.FD, in.stage.fd, mount.Writable)
	if err != nil {
		return
	}
	defer clone.Close()
	beneath, err := newImage(Container{Root: pathfd.Root{FD: clone}})
	if err != nil {
		return
	}
	defer beneath.closeDirectories()
	for file, theirs := range links {
		dir, err := beneath.directory(path.Dir(file), ifWritable)
		if err != nil {
			return
		}
		if link, _ := dir.fd.Readlink(path.Base(file)); link != theirs {
			_ = unix.Unlinkat(int(dir.fd), path.Base(file), 0)
			_ = dir.fd.Symlink(theirs, path.Base(file))
		}
	}
}

// updateMuslPath keeps musl's default directories, because the file takes their place.
func (in injection) updateMuslPath(file string, dirs []string) error {
	const defaults = "/lib\n/usr/local/lib\n/usr/lib\n"
	old, err := readOrNothing(in.root, file, maxListBytes)
	if err != nil {
		return err
	}
	if old == nil {
		old = []byte(defaults)
	}
	content := in.listFirst(dirs, strings.ReplaceAll(string(old), ":", "\n"))
	return required(file, in.putFile(file, content, []byte(defaults)))
}

// updateLoaderConf keeps the driver first for an ldconfig that runs in the container later.
// Only the top of this file comes before all that the image's own files can list.
func (in injection) updateLoaderConf(dirs []string) error {
	old, err := readOrNothing(in.root, loaderConf, maxListBytes)
	if err != nil {
		return err
	}
	content := in.listFirst(dirs, string(old))
	t, err := in.target(loaderConf, ifWritable)
	if err == nil && in.mayReplace(t) && !t.IsDir() && !bytes.Equal(content, old) {
		// An image that takes no write here takes none from its ldconfig either.
		_ = t.dir.fd.ReplaceFile(t.name, content, nil)
	}
	return optional(loaderConf, err)
}

// listFirst returns a list of directories, one on each line, with the home's in front.
func (in injection) listFirst(dirs []string, list string) []byte {
	var content []byte
	for _, dir := range dirs {
		content = append(content, dir+"\n"...)
	}
	for line := range strings.Lines(list) {
		if !in.stage.holds(line) {
			content = append(content, line...)
		}
	}
	return content
}
