package resolve

import (
	"errors"
	"fmt"
	"os"
	"path"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/internal/sys/pathfd"
)

// maxLinks is the kernel's own limit for one path.
const maxLinks = 40

var errPlanted = errors.New("an unprivileged user could have planted it")

// walker follows a path of the host one element at a time, to see who could have put each one there.
// The hook mounts with root's rights, so a planted symlink would hand any directory to a container.
type walker struct {
	root pathfd.Root
	// self is trusted like root: under a rootless engine it is the user who starts the container.
	self uint32
	// unmapped is the owner that a user namespace shows for root and for other users alike. It is 0 outside one.
	unmapped uint32
	// visited has the directories that walks have reached, by path.
	visited map[string]location
	links   int
	// chain has the paths of the symlinks that the last walk ended with, each of which leads to where it did.
	chain []string
	// dir is the directory that was looked into last, or -1. Two mounts of a directory have one ID, but not one path.
	dir     pathfd.FD
	dirPath string
	dirID   pathfd.FileID
	// onEntry, if set, is told of each entry that is looked at.
	onEntry func(name string, info pathfd.Info, err error)
}

// location is where a path leads.
type location struct {
	pathfd.Info
	// path holds no symlink.
	path string
	// replaceable says that an unprivileged user could make the path lead elsewhere later.
	replaceable bool
}

func newWalker(root pathfd.Root) *walker {
	var hostRoot unix.Stat_t
	_ = unix.Stat("/", &hostRoot) // a process can always see its own root
	top, _ := root.Stat()
	return &walker{
		root:     root,
		dir:      -1,
		self:     uint32(os.Geteuid()),
		unmapped: hostRoot.Uid,
		visited:  map[string]location{"/": {Info: top, path: "/"}},
	}
}

// OpenOwn opens a directory that nobody but root, or this process's user, can change or replace.
func OpenOwn(dir string) (pathfd.Root, error) {
	host, err := pathfd.Open("/")
	if err != nil {
		return pathfd.Root{}, err
	}
	defer host.Close()
	w := newWalker(host)
	isDelegated := false
	w.onEntry = func(_ string, info pathfd.Info, _ error) {
		isDelegated = isDelegated || info.IsDir() && !isWorldWritable(info) && w.isDelegated(info) || w.isUnprivileged(info.UID)
	}
	found, err := w.walk(dir)
	if err == nil && (isDelegated || isWorldWritable(found.Info)) {
		err = errors.New("an unprivileged user can write to it, or to a directory above it")
	}
	if err == nil {
		err = w.enter(found)
	}
	if err != nil {
		w.close()
		return pathfd.Root{}, fmt.Errorf("%s: %w", dir, err)
	}
	return pathfd.Root{FD: w.dir}, nil
}

// walk fails with errPlanted if an unprivileged user could have chosen where the path leads.
func (w *walker) walk(name string) (location, error) {
	w.links = 0
	w.chain = nil
	return w.follow(w.visited["/"], name, true)
}

// follow walks a path from a directory. Unless it is the last part, more elements come after it.
func (w *walker) follow(at location, name string, last bool) (location, error) {
	elements := strings.FieldsFunc(name, func(r rune) bool { return r == '/' })
	for i, element := range elements {
		next, err := w.step(at, element, last && i == len(elements)-1)
		if err != nil {
			return location{}, err
		}
		next.replaceable = next.replaceable || at.replaceable
		at = next
	}
	return at, nil
}

func (w *walker) step(parent location, element string, last bool) (location, error) {
	name := path.Join(parent.path, element)
	// A last element has a stricter check than a directory on the way.
	if known, ok := w.visited[name]; ok && (!last || element == "." || element == "..") {
		return known, nil
	}
	info, err := w.lstat(parent, element)
	if w.onEntry != nil {
		w.onEntry(name, info, err)
	}
	if err != nil {
		return location{}, err
	}
	if w.isPlanted(parent.Info, info, last) {
		return location{}, fmt.Errorf("%s: %w", name, errPlanted)
	}
	parent.replaceable = parent.replaceable || isWorldWritable(parent.Info) || w.isDelegated(parent.Info)
	if info.Type != unix.S_IFLNK {
		found := location{Info: info, path: name, replaceable: parent.replaceable}
		if info.IsDir() {
			w.visited[name] = found
		}
		return found, nil
	}

	w.links++
	if w.links > maxLinks {
		return location{}, unix.ELOOP
	}
	if last {
		w.chain = append(w.chain, name)
	}
	if path.IsAbs(info.Link) {
		parent.Info = w.visited["/"].Info
		parent.path = "/"
	}
	found, err := w.follow(parent, info.Link, last)
	if err == nil && w.isUnprivileged(info.UID) && found.UID != info.UID {
		return location{}, fmt.Errorf("%s: %w", name, errPlanted)
	}
	return found, err
}

// lstat describes one entry of a directory.
func (w *walker) lstat(parent location, element string) (pathfd.Info, error) {
	if err := w.enter(parent); err != nil {
		return pathfd.Info{}, err
	}
	if info, err := w.dir.StatEntry(element); err != nil || info.Type != unix.S_IFLNK {
		return info, err
	}
	// Only through one handle are a symlink's owner and its text those of the same symlink.
	entry, info, err := w.dir.Describe(element)
	if err == nil {
		entry.Close()
	}
	return info, err
}

// enter opens a directory, unless it is the one that is open. Most of a driver's files lie side by side.
func (w *walker) enter(wanted location) error {
	if w.dir >= 0 && w.dirPath == wanted.path && w.dirID == wanted.ID {
		return nil
	}
	dir, err := w.root.Dir(wanted.path)
	if err != nil {
		return err
	}
	if now, _ := dir.Stat(); now.ID != wanted.ID {
		dir.Close()
		return fmt.Errorf("%s: %w", wanted.path, errPlanted)
	}
	w.close()
	w.dir = dir
	w.dirPath = wanted.path
	w.dirID = wanted.ID
	return nil
}

func (w *walker) close() {
	if w.dir >= 0 {
		w.dir.Close()
		w.dir = -1
	}
}

// isPlanted reports whether someone whom root has not chosen could have made this entry of parent.
func (w *walker) isPlanted(parent, entry pathfd.Info, last bool) bool {
	// The owner of a hard link says nothing about who made it.
	hardLink := !entry.IsDir() && entry.Links > 1
	if !isWorldWritable(parent) {
		return hardLink && w.isDelegated(parent) && (entry.UID != parent.UID || !w.isUnprivileged(entry.UID))
	}
	// Without the sticky bit, anyone can give root's files other names. No driver has a symlink in such a place.
	if parent.Mode&unix.S_ISVTX == 0 || hardLink || entry.Type == unix.S_IFLNK {
		return true
	}
	if entry.UID == 0 || entry.UID == w.self {
		return false
	}
	// In a user namespace, root's own directories below /tmp could otherwise not be passed through.
	return entry.UID != w.unmapped || last || !entry.IsDir()
}

func (w *walker) isUnprivileged(uid uint32) bool {
	return uid != 0 && uid != w.self && uid != w.unmapped
}

// isDelegated reports whether root has given a directory to one user or group, as to a daemon's account.
func (w *walker) isDelegated(dir pathfd.Info) bool {
	return w.isUnprivileged(dir.UID) || dir.Mode&unix.S_IWGRP != 0 && w.isUnprivileged(dir.GID)
}

func isWorldWritable(dir pathfd.Info) bool { return dir.Mode&unix.S_IWOTH != 0 }
