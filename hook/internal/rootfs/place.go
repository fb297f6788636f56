package rootfs

import (
	"errors"
	"path"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/hook/internal/mount"
	"github.com/davit-project/davit/internal/driver/resolve"
	"github.com/davit-project/davit/internal/sys/pathfd"
)

// target is one name in the container, and what is there now.
type target struct {
	dir  *directory
	name string
	// Info has the Type 0 where there is nothing.
	pathfd.Info
	// owner differs from the directory's where something is mounted on the name.
	owner owner
}

func (img *image) target(file string, policy writePolicy) (target, error) {
	dir, err := img.directory(path.Dir(file), policy)
	if err != nil {
		return target{}, err
	}
	return img.targetIn(dir, path.Base(file))
}

func (img *image) targetIn(dir *directory, name string) (target, error) {
	t := target{dir: dir, name: name, owner: dir.owner}
	entry, info, err := dir.fd.Describe(name)
	if errors.Is(err, unix.ENOENT) {
		return t, nil
	} else if err != nil {
		return t, err
	}
	defer entry.Close()
	t.Info = info
	t.owner, err = img.ownerOf(entry)
	return t, err
}

func (t target) exists() bool { return t.Type != 0 }

// cover mounts source on the target, which exists.
func (t target) cover(source pathfd.FD, mode mount.Mode) error {
	if t.owner == aSharedVolume {
		return errSharedVolume
	}
	return mount.Bind(source, t.dir.fd, t.name, mode)
}

// mayReplace reports whether the target is the image's own to change.
func (img *image) mayReplace(t target) bool {
	return !img.readOnly && t.dir.owner == theImage && t.owner == theImage
}

// link makes a symlink where the container has nothing.
func (img *image) link(file, to string, policy writePolicy) error {
	t, err := img.target(file, policy)
	if err != nil || t.exists() {
		return err
	}
	return img.create(t.dir, policy, func(dir pathfd.FD) error { return dir.Symlink(to, t.name) })
}

// source is a driver's file.
type source struct {
	// path is the container's for it. inStage leads there too.
	path, inStage string
	open          resolve.Opener
}

// isNamedBy reports whether a symlink's text leads to the file.
func (src source) isNamedBy(link string) bool { return link == src.path || link == src.inStage }

// placeFile makes a driver's file appear at a path. What a user has mounted there wins.
func (img *image) placeFile(file string, src source, policy writePolicy) error {
	if img.placed[file] {
		return nil
	}
	img.trimDirectories()
	t, err := img.target(file, policy)
	if err == nil {
		err = img.placeAt(t, src, policy)
	}
	img.placed[file] = err == nil
	return err
}

func (img *image) placeAt(t target, src source, policy writePolicy) error {
	// An engine leaves an empty directory where it was told to mount a file that the host lacked.
	if t.IsDir() && img.mayReplace(t) && unix.Unlinkat(int(t.dir.fd), t.name, unix.AT_REMOVEDIR) == nil {
		t.Type = 0
	}
	switch {
	case !t.exists():
		return img.create(t.dir, policy, func(dir pathfd.FD) error { return dir.Symlink(src.path, t.name) })
	case src.isNamedBy(t.Link) || t.owner.isVolume():
		return nil
	case t.IsDir():
		return errDirInTheWay
	}
	return src.cover(img.setAside(t))
}

func (src source) cover(t target) error {
	fd, err := src.open()
	if err != nil {
		return err
	}
	defer fd.Close()
	return t.cover(fd, mount.ReadOnly)
}

// asideSuffix ends the hidden name of an entry that was set aside: .libx.so.1.davit0 for libx.so.1.
const asideSuffix = ".davit"

// setAside returns the entry to cover, so that the target leads to another file in this container only.
//
// Where it can, it moves the image's entry to a hidden name beside it, and leaves a symlink to that name.
// A package manager can then replace the target, and a container without the device still gets the image's file.
func (img *image) setAside(t target) target {
	prefix := "." + t.name + asideSuffix
	if strings.HasPrefix(t.Link, prefix) && !strings.Contains(t.Link, "/") {
		aside, err := img.targetIn(t.dir, t.Link)
		if err == nil && aside.exists() && !aside.IsDir() {
			return aside
		}
	}
	if !img.mayReplace(t) || t.isCostlyToMove() {
		return t
	}
	// Earlier names stay taken, because a running container may have its mount on one.
	const tries = 100
	for n := range tries {
		aside := target{dir: t.dir, name: prefix + strconv.Itoa(n)}
		err := t.dir.fd.Symlink(aside.name, aside.name)
		if errors.Is(err, unix.EEXIST) {
			continue
		} else if err != nil {
			break
		}
		if t.dir.fd.Exchange(aside.name, t.name) == nil {
			return aside
		}
		_ = unix.Unlinkat(int(t.dir.fd), aside.name, 0) // a leftover would do no harm
		break
	}
	return t
}

// nameBeforeAside undoes what setAside did to a name.
func nameBeforeAside(name string) string {
	name, _, _ = strings.Cut(strings.TrimPrefix(name, "."), asideSuffix)
	return name
}

// isCostlyToMove reports whether a rename would first copy a large file out of the image, at each new container.
func (t target) isCostlyToMove() bool {
	const large = 4 << 20
	return t.Size > large && t.dir.fd.IsOverlay()
}

// putFile gives a file a new content. A writable image keeps it, so that the container's own tools can
// replace it in turn. Elsewhere it is covered, and blank is what is left beneath if there was nothing.
func (img *image) putFile(file string, content, blank []byte) error {
	t, err := img.target(file, shadowAlways)
	switch {
	case err != nil:
		return err
	case t.IsDir():
		return errDirInTheWay
	case img.mayReplace(t) && t.dir.fd.ReplaceFile(t.name, content, nil) == nil:
		return nil
	case !t.exists():
		err := img.create(t.dir, shadowAlways, func(dir pathfd.FD) error { return dir.CreateFile(t.name, blank, nil) })
		if err != nil {
			return err
		}
	}
	src, err := img.stage.write(img.stage.uniqueName(t.name), content)
	if err != nil {
		return err
	}
	return src.cover(t)
}
