package rootfs

import (
	"path"

	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/hook/internal/mount"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/sys/pathfd"
)

// systemDirs must stay the container's own. The runtime and the engine go on to write
// into some of them with root's rights, and to mask parts of others.
var systemDirs = []string{"/dev", "/proc", "/sys", "/etc", "/run", "/var/run", "/usr"}

// placeMount mounts source at file itself. Directories need that, for ".." to work in them.
// What a user has mounted there wins.
func (img *image) placeMount(file string, source pathfd.FD, isDir bool, mode mount.Mode) error {
	img.trimDirectories()
	t, err := img.target(file, shadowIfReadOnly)
	if err == nil && isDir && t.Type == unix.S_IFLNK {
		t, err = img.follow(file)
	}
	switch {
	case err != nil || t.exists() && t.owner.isVolume():
		return err
	case !t.exists():
		err = img.create(t.dir, shadowIfReadOnly, mountPoint(t.name, isDir))
	case isDir && !t.IsDir():
		err = unix.ENOTDIR
	case !isDir && t.IsDir():
		err = errDirInTheWay
	}
	if err != nil {
		return err
	}
	if !isDir {
		return t.cover(source, mode)
	}
	return img.coverDirectory(t, func() error { return t.cover(source, mode) })
}

// coverDirectory runs a mount on the target, and takes it back if a system directory then leads elsewhere.
// Only that look afterwards finds a link which leads nowhere until the directory is mounted.
func (img *image) coverDirectory(t target, cover func() error) error {
	clear(img.directories) // some may be below what is covered now
	before := lists.Map(systemDirs, img.root.IDOf)
	if err := cover(); err != nil {
		return err
	}
	for i, name := range systemDirs {
		if img.root.IDOf(name) != before[i] {
			if err := mount.Detach(t.dir.fd, t.name); err != nil {
				return err
			}
			return errSystemDir
		}
	}
	return nil
}

// follow returns the directory that a path leads to as a target, however many symlinks are on the way.
func (img *image) follow(name string) (target, error) {
	f, err := img.directory(name, ifWritable)
	if err != nil {
		return target{}, err
	}
	return img.targetOf(f)
}

// targetOf returns a directory as an entry of the one above it.
func (img *image) targetOf(f *directory) (target, error) {
	if f.fd.IsSameFile(img.root.FD) {
		return target{}, errSystemDir
	}
	realPath, err := f.fd.RealPath()
	if err != nil {
		return target{}, err
	}
	parent, err := f.fd.Entry("..", unix.O_DIRECTORY)
	if err != nil {
		return target{}, err
	}
	img.directoryFDs = append(img.directoryFDs, parent)
	return target{
		dir:   &directory{fd: parent},
		name:  path.Base(realPath),
		Info:  pathfd.Info{Type: unix.S_IFDIR},
		owner: f.owner,
	}, nil
}

// mountPoint is makeMountPoint for image.create.
func mountPoint(name string, isDir bool) func(dir pathfd.FD) error {
	return func(dir pathfd.FD) error { return makeMountPoint(dir, name, isDir) }
}

func makeMountPoint(dir pathfd.FD, name string, isDir bool) error {
	if isDir {
		return unix.Mkdirat(int(dir), name, 0o755)
	}
	return unix.Mknodat(int(dir), name, unix.S_IFREG|0o644, 0)
}
