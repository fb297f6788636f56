package apply

import (
	"errors"
	"fmt"
	"path"

	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/hook/internal/mount"
	"github.com/davit-project/davit/internal/sys/rootfs"
)

// spot is one name in the container, and what is there now.
type spot struct {
	*folder
	name string
	// kind is an S_IF constant, or 0 where there is nothing.
	kind uint32
	// holder differs from the folder's owner where something is mounted on the name.
	holder owner
}

func (img *image) spot(file string, e effort) (spot, error) {
	f, err := img.folder(path.Dir(file), e)
	if err != nil {
		return spot{}, err
	}
	s := spot{folder: f, name: path.Base(file), holder: f.owner}
	entry, err := f.view.Entry(s.name, 0)
	if errors.Is(err, unix.ENOENT) {
		return s, nil
	} else if err != nil {
		return s, err
	}
	defer entry.Close()
	info, err := entry.Stat()
	if s.kind = info.Type; err == nil {
		s.holder, err = img.ownerOf(entry)
	}
	return s, err
}

// linksTo reports whether an earlier start left this very link.
func (s spot) linksTo(target string) bool {
	if s.kind != unix.S_IFLNK {
		return false
	}
	got, _ := s.view.Readlink(s.name)
	return got == target
}

// cover mounts source on the spot, which exists.
func (s spot) cover(source rootfs.FD, mode mount.Mode) error {
	if s.holder == aSharedVolume {
		return errLeftAlone
	}
	return mount.Bind(source, s.view, s.name, mode)
}

var errFolderInTheWay = errors.New("it is a folder, where the driver has a file")

// link makes a link where the image has nothing.
func (img *image) link(file, target string) error {
	s, err := img.spot(file, ifWritable)
	if err != nil || s.kind != 0 {
		return err
	}
	return img.create(s.folder, ifWritable, func(pen rootfs.FD) error { return unix.Symlinkat(target, int(pen), s.name) })
}

// placeFile makes source, which is at staged, appear at file too. Where the image has nothing it
// gets a link, because a mount would leave an empty file in it. What a user mounted there wins.
func (img *image) placeFile(file string, source rootfs.FD, staged string, e effort) error {
	s, err := img.spot(file, e)
	switch {
	case err != nil || s.linksTo(staged):
		return err
	case s.kind == 0:
		return img.create(s.folder, e, func(pen rootfs.FD) error { return unix.Symlinkat(staged, int(pen), s.name) })
	case s.holder >= aVolume:
		return errLeftAlone
	case s.kind == unix.S_IFDIR:
		return errFolderInTheWay
	default:
		return s.cover(source, mount.ReadOnly)
	}
}

// placeMount mounts source at file itself. Folders need that, for ".." to work in them.
func (img *image) placeMount(file string, source rootfs.FD, isDir bool, mode mount.Mode) error {
	s, err := img.spot(file, shadowIfReadOnly)
	if err != nil {
		return err
	}
	switch {
	case s.kind == 0:
		err = img.create(s.folder, shadowIfReadOnly, func(pen rootfs.FD) error { return makeMountPoint(pen, s.name, isDir) })
	case isDir && s.kind == unix.S_IFLNK:
		s, err = img.follow(file)
	case isDir && s.kind != unix.S_IFDIR:
		err = unix.ENOTDIR
	case !isDir && s.kind == unix.S_IFDIR:
		err = errFolderInTheWay
	}
	if err == nil && s.kind != 0 && s.holder >= aVolume {
		err = errLeftAlone
	}
	if err != nil {
		return err
	}
	clear(img.folders) // some may be below what is covered now
	if !isDir {
		return s.cover(source, mode)
	}
	return img.coverFolder(s, source, mode)
}

// systemFolders must stay the container's own. The runtime and the engine go on to write
// into some of them with root's rights, and to mask parts of others.
var systemFolders = [...]string{"/dev", "/proc", "/sys", "/etc", "/run", "/var/run", "/usr"}

var errSystemFolder = errors.New("a link in the image makes it cover a system folder")

// coverFolder mounts a folder, and takes the mount back if a system folder then leads elsewhere.
// Only that look afterwards finds a link which leads nowhere until the folder is mounted.
func (img *image) coverFolder(s spot, source rootfs.FD, mode mount.Mode) error {
	before := img.systemFolderIDs()
	if err := s.cover(source, mode); err != nil || img.systemFolderIDs() == before {
		return err
	}
	if err := mount.Detach(s.view, s.name); err != nil {
		return err
	}
	return errSystemFolder
}

func (img *image) systemFolderIDs() (ids [len(systemFolders)]rootfs.FileID) {
	for i, name := range systemFolders {
		if dir, err := img.root.Dir(name); err == nil {
			info, _ := dir.Stat()
			ids[i] = info.ID
			dir.Close()
		}
	}
	return ids
}

// follow returns the spot of the folder that a link leads to.
func (img *image) follow(link string) (spot, error) {
	target, err := img.folder(link, ifWritable)
	if err != nil {
		return spot{}, err
	}
	parent, name, err := img.entryOf(target)
	if err == nil {
		img.handles = append(img.handles, parent)
	}
	return spot{folder: &folder{view: parent}, name: name, kind: unix.S_IFDIR, holder: target.owner}, err
}

// putFile gives file a new content. A writable image keeps it, so that the container's own
// tools can replace it in turn. Elsewhere it is covered, and blank is what is left beneath if there was nothing.
func (img *image) putFile(file string, content, blank []byte) error {
	s, err := img.spot(file, shadowAlways)
	if err != nil {
		return err
	}
	if s.kind == unix.S_IFDIR {
		return errFolderInTheWay
	}
	if !img.readOnly && s.owner == theImage && s.holder == theImage && s.view.ReplaceFile(s.name, content, nil) == nil {
		return nil
	}
	if s.kind == 0 {
		if err := img.create(s.folder, shadowAlways, func(pen rootfs.FD) error { return pen.CreateFile(s.name, blank, nil) }); err != nil {
			return err
		}
	}
	source, _, err := img.stage.write(img.stage.uniqueName(s.name), content)
	if err != nil {
		return err
	}
	defer source.Close()
	return s.cover(source, mount.ReadOnly)
}

// optional words the outcome of placing something that a user's volume may take the place of.
func optional(file string, err error) error {
	if errors.Is(err, errLeftAlone) {
		return nil
	}
	return essential(file, err)
}

// essential words the outcome of placing something that the driver cannot do without.
func essential(file string, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, errLeftAlone):
		return fmt.Errorf("cannot provide %s: %w; mount that volume without shared propagation, or elsewhere", file, err)
	case rootfs.IsAbsent(err):
		return fmt.Errorf("cannot provide %s: the image has a file or a broken link on the way to it; mend the image", file)
	default:
		return fmt.Errorf("cannot provide %s: %w; mend that path in the image", file, err)
	}
}
