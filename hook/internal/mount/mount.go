// Package mount mounts onto descriptors, never onto paths that an image could swap.
// It uses the calls of Linux 5.12 where they work, and mount(2) through /proc elsewhere.
package mount

import (
	"errors"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/internal/sys/pathfd"
)

// Modern reports whether the kernel has the new calls, and lets this process use them.
var Modern = sync.OnceValue(func() bool {
	err := unix.MountSetattr(-1, "", unix.AT_EMPTY_PATH, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY})
	return errors.Is(err, unix.EBADF)
})

// Mode says how a bind mount may be used. Its bits mean the same to mount(2) and to mount_setattr(2).
type Mode uint

const (
	// ReadOnly is for driver files. It holds before the mount is attached, so no copy of it can be writable.
	ReadOnly Mode = unix.MS_NOSUID | unix.MS_NODEV | unix.MS_RDONLY
	// Writable is for what a driver and its daemon share.
	Writable Mode = unix.MS_NOSUID | unix.MS_NODEV
	// Node keeps a device node usable.
	Node Mode = unix.MS_NOSUID
	// AsItIs carries a tree over with its submounts and flags.
	AsItIs Mode = 0
)

// Bind mounts source onto the entry name of dir. It does not follow a link there, but covers it.
func Bind(source, dir pathfd.FD, name string, mode Mode) error {
	if !Modern() {
		return bindOld(source, dir, name, mode)
	}
	tree, err := cloneTree(source, true)
	if err != nil {
		return err
	}
	defer unix.Close(tree)
	if mode != AsItIs {
		if err := setAll(tree, mode); err != nil {
			return err
		}
	}
	return unix.MoveMount(tree, "", int(dir), name, unix.MOVE_MOUNT_F_EMPTY_PATH)
}

// setAll also cuts the mounts off from the host's, so that later mounts do not spread either way.
func setAll(tree int, mode Mode) error {
	change := unix.MountAttr{Attr_set: uint64(mode), Propagation: unix.MS_PRIVATE}
	return unix.MountSetattr(tree, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, &change)
}

// Detach takes back the mount on the entry name of dir.
func Detach(dir pathfd.FD, name string) error {
	return unix.Unmount(dir.ProcPath()+"/"+name, unix.MNT_DETACH|unix.UMOUNT_NOFOLLOW)
}

// Seal makes a mount read-only, and where the kernel can, those below it too.
func Seal(mount pathfd.FD) error {
	if Modern() {
		return setAll(int(mount), ReadOnly)
	}
	return SealTop(mount)
}

// SealTop makes one mount read-only, and leaves those below it alone.
func SealTop(mount pathfd.FD) error { return remount(mount, unix.MS_RDONLY, 0) }

// Restrict gives one mount those of a config's options that forbid something.
func Restrict(mount pathfd.FD, options []string) error {
	flags := map[string]uintptr{"ro": unix.MS_RDONLY, "nosuid": unix.MS_NOSUID, "nodev": unix.MS_NODEV, "noexec": unix.MS_NOEXEC}
	var set uintptr
	for _, option := range options {
		set |= flags[option]
	}
	return remount(mount, set, 0)
}

// WritableClone returns a private view of a mount that takes writes. With AsItIs it has the mounts below too,
// and with Writable it shows what lies beneath them. On old kernels it is made, for a moment, inside scratch.
func WritableClone(mount, scratch pathfd.FD, mode Mode) (pathfd.FD, error) {
	if !Modern() {
		return writableCloneOld(mount, scratch, mode)
	}
	tree, err := cloneTree(mount, mode == AsItIs)
	if err != nil {
		return -1, err
	}
	writable := unix.MountAttr{Attr_clr: unix.MOUNT_ATTR_RDONLY}
	return pathfd.FD(tree), unix.MountSetattr(tree, "", unix.AT_EMPTY_PATH, &writable)
}

func cloneTree(source pathfd.FD, recursive bool) (int, error) {
	flags := uint(unix.OPEN_TREE_CLONE | unix.OPEN_TREE_CLOEXEC | unix.AT_EMPTY_PATH)
	if recursive {
		flags |= unix.AT_RECURSIVE
	}
	return unix.OpenTree(int(source), "", flags)
}

// IsReadOnly reports whether the file's mount or file system refuses writes.
func IsReadOnly(fd pathfd.FD) bool {
	var stat unix.Statfs_t
	return unix.Fstatfs(int(fd), &stat) == nil && stat.Flags&unix.ST_RDONLY != 0
}
