package kept

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/internal/driver/layout"
	"github.com/davit-project/davit/internal/driver/ldcache"
	"github.com/davit-project/davit/internal/driver/resolve"
	"github.com/davit-project/davit/internal/sys/files"
	"github.com/davit-project/davit/internal/sys/hostfs"
	"github.com/davit-project/davit/internal/sys/pathfd"
)

// builder fills a new generation. Only its owner can enter that until it is whole.
type builder struct {
	dir    string
	driver *Driver
	trace  *resolve.Trace
	// previous may be nil.
	previous *generation
	records  map[string]record
}

func (b *builder) build(began int64) error {
	// Under SELinux, what is made in a directory gets its label, and containers may read a library directory's.
	if libraries := b.driver.Libraries; len(libraries) > 0 {
		copyLabel(b.hostOf(&libraries[0].File).Path(path.Dir(libraries[0].RealPath)), b.dir)
	}
	for _, step := range []func() error{b.takeFiles, b.addOtherNames, b.layOut, b.addFirmware} {
		if err := step(); err != nil {
			return err
		}
	}
	if err := b.writeIndex(began); err != nil {
		return err
	}
	if slices.ContainsFunc(b.driver.All(), b.isPrivate) {
		return nil
	}
	return os.Chmod(b.dir, 0o755)
}

func (b *builder) hostOf(file *resolve.File) hostfs.FS {
	return hostfs.FS(RootOf(*file, b.driver.rules))
}

func (b *builder) inRoot(name string) string { return path.Join(b.dir, rootDir, name) }

// isPrivate reports whether a directory keeps other users from a file, which the generation then has to do too.
func (b *builder) isPrivate(file *resolve.File) bool {
	if file.Kept {
		info, _ := b.previous.Stat()
		return info.Mode&unix.S_IXOTH == 0
	}
	for dir := path.Dir(file.RealPath); dir != "/"; dir = path.Dir(dir) {
		if stat, _ := b.hostOf(file).Stat(dir); stat.Mode&unix.S_IXOTH == 0 {
			return true
		}
	}
	return false
}

// takeFiles makes every hard link that it can, and then the copies, if there is room for them all.
func (b *builder) takeFiles() error {
	var before map[string]record
	if b.previous != nil {
		before = b.previous.records()
	}
	b.records = map[string]record{}
	var toCopy []*resolve.File
	var bytes int64
	for _, file := range b.driver.All() {
		if _, isTaken := b.records[file.RealPath]; isTaken {
			continue
		}
		origin := stamp(0).with(file.Info)
		b.records[file.RealPath] = record{Origin: origin}
		target := b.inRoot(file.RealPath)
		if err := files.MkdirAll(path.Dir(target)); err != nil {
			return err
		}
		hasCopy := before[file.RealPath].Origin == origin && b.previous.isIntact(file.RealPath, before)
		switch {
		case b.mayLink(file) && link(file, target) == nil:
		case hasCopy && unix.Linkat(int(b.previous.FD), rootDir+file.RealPath, unix.AT_FDCWD, target, 0) == nil:
			copyLabel(b.hostOf(file).Path(file.RealPath), target) // restorecon may have changed it
		default:
			toCopy = append(toCopy, file)
			bytes += file.Size
		}
	}
	if err := checkRoom(b.dir, bytes); err != nil {
		return err
	}
	for _, file := range toCopy {
		if err := copyFile(file, b.inRoot(file.RealPath)); err != nil {
			return err
		}
	}
	return nil
}

// mayLink is false where a hard link would let another user change the kept file, keep an old set-user-ID program
// alive, make the hook take the host's file for a planted one, or let restorecon give that the state_dir's label.
func (b *builder) mayLink(file *resolve.File) bool {
	isOwn := func(uid, mode uint32) bool { return int(uid) == os.Geteuid() && mode&(unix.S_IWGRP|unix.S_IWOTH) == 0 }
	dir, err := b.hostOf(file).Stat(path.Dir(file.RealPath))
	return err == nil && isOwn(dir.Uid, dir.Mode) && isOwn(file.UID, file.Mode) && file.Mode&(unix.S_ISUID|unix.S_ISGID) == 0 &&
		labelOf(b.hostOf(file).Path(file.RealPath)) == nil
}

func link(file *resolve.File, target string) error {
	fd, err := file.Open()
	if err != nil {
		return err
	}
	defer fd.Close()
	return unix.Linkat(unix.AT_FDCWD, fd.ProcPath(), unix.AT_FDCWD, target, unix.AT_SYMLINK_FOLLOW)
}

// copyFile shares the blocks where the file system can, because io.Copy calls copy_file_range.
func copyFile(file *resolve.File, target string) error {
	fd, err := file.Open()
	if err != nil {
		return err
	}
	defer fd.Close()
	from, err := os.Open(fd.ProcPath())
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := os.OpenFile(target, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(to, from)
	_ = to.Chown(-1, int(file.GID)) // only root may, and only root's copies serve others
	copyLabel(fd.ProcPath(), target)
	return errors.Join(err, to.Chmod(fs.FileMode(file.Mode&0o755)), os.Chtimes(target, time.Time{}, time.Unix(0, file.Modified)),
		to.Sync(), to.Close())
}

// addOtherNames gives each file the paths by which the rules found it, and lets a loader find each library.
func (b *builder) addOtherNames() error {
	names := map[string]string{}
	for _, host := range []hostfs.FS{hostfs.FS(path.Join(b.driver.rules.Keep, currentLink, rootDir)), hostfs.FS(b.driver.rules.Root)} {
		for _, name := range b.trace.Asked {
			if realPath := host.Resolve(name); b.records[realPath] != (record{}) {
				names[name] = realPath
			}
		}
	}
	var entries []ldcache.Entry
	for _, l := range b.driver.Libraries {
		name := path.Join(path.Dir(l.Source), cmp.Or(l.SONAME, l.Name))
		names[name] = l.RealPath
		entries = append(entries, ldcache.Entry{Name: path.Base(name), Path: name, Flags: ldcache.FlagsFor(l.Machine)})
	}
	for _, file := range b.driver.All() {
		names[file.Source] = file.RealPath
	}
	for name, realPath := range names {
		if err := files.MkdirAll(b.inRoot(path.Dir(name))); err != nil {
			return err
		}
		// A relative symlink is right for a loader that is outside this root too.
		target := strings.Repeat("../", strings.Count(name, "/")-1) + realPath[1:]
		if err := os.Symlink(target, b.inRoot(name)); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	var cache ldcache.Cache
	cache.Prepend(entries)
	return files.Write(b.inRoot(ldcache.Path), cache.Bytes(), 0o644)
}

func (b *builder) layOut() error {
	r := b.driver.rules
	for _, dir := range layout.Of(b.driver.Driver, r.Beside, layout.Home(r.Kind)) {
		name := path.Join(b.dir, homeDir, dir.Name)
		if err := files.MkdirAll(name); err != nil {
			return err
		}
		fd, err := pathfd.Open(name)
		if err != nil {
			return err
		}
		err = dir.Fill(fd.FD, func(entry string, file *resolve.File) error {
			return os.Link(b.inRoot(file.RealPath), path.Join(name, entry))
		})
		fd.Close()
		if err != nil {
			return err
		}
	}
	return nil
}

func (b *builder) addFirmware() error {
	for _, file := range firmwareOf(b.driver.Driver) {
		name := path.Join(b.dir, firmwareDir, strings.TrimPrefix(file.Destination, firmwarePrefix))
		if err := files.MkdirAll(path.Dir(name)); err != nil {
			return err
		}
		if err := os.Link(b.inRoot(file.RealPath), name); err != nil {
			return err
		}
	}
	return nil
}

func (b *builder) writeIndex(began int64) error {
	dir, err := pathfd.Open(b.dir)
	if err != nil {
		return err
	}
	defer dir.Close()
	r := b.driver.rules
	g := generation{Root: dir, index: index{
		Format: format, Root: rootOf(r), Boot: bootOf(r), Rules: rulesStamp(r), Driver: *b.driver.Driver, Outdated: b.driver.Outdated,
	}}
	g.Own = g.ownStamp()
	for realPath, known := range b.records {
		info, _ := dir.StatEntry(rootDir + realPath)
		b.records[realPath] = record{Content: stamp(0).withContent(info), Origin: known.Origin}
	}
	// A root that is gone has no entries. The stamp of its own entry tells when it is back.
	g.Watched = []string{"/"}
	if host, err := pathfd.Open(cmp.Or(r.Root, "/")); err == nil {
		g.Watched = b.trace.Entries(host)
		host.Close()
	}
	var isSettled bool
	if g.Host, isSettled = settledStamp(r.Root, g.Watched, began); !isSettled {
		g.Host++ // so that nobody takes this generation for fresh
	}
	return errors.Join(writeJSON(path.Join(b.dir, filesFile), b.records), writeJSON(path.Join(b.dir, indexFile), g.index))
}

func writeJSON(file string, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return files.Write(file, data, 0o644)
}
