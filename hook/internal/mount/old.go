package mount

import (
	"errors"

	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/internal/sys/pathfd"
)

func bindOld(source, dir pathfd.FD, name string, mode Mode) error {
	target, err := dir.Entry(name, 0)
	if err != nil {
		return err
	}
	defer target.Close()
	flags := uintptr(unix.MS_BIND)
	if mode == AsItIs {
		// mount(2) cannot make submounts read-only, so only this mode takes them along.
		flags |= unix.MS_REC
	}
	if err := unix.Mount(source.ProcPath(), target.ProcPath(), "", flags, ""); err != nil || mode == AsItIs {
		return err
	}
	// The first handle still names what was covered. If the entry was swapped meanwhile,
	// this one is not the new mount, which would then stay writable.
	mounted, err := dir.Entry(name, 0)
	if err != nil {
		return err
	}
	defer mounted.Close()
	if !mounted.IsSameFile(source) {
		return errors.New("it changed while it was being mounted")
	}
	if err := remount(mounted, uintptr(mode), 0); err != nil {
		return err
	}
	return unix.Mount("", mounted.ProcPath(), "", unix.MS_PRIVATE, "")
}

// remount repeats the flags that the mount has, because a user namespace may not drop them.
// The kernel keeps the atime flags by itself.
func remount(mount pathfd.FD, set, unset uintptr) error {
	var stat unix.Statfs_t
	if err := unix.Fstatfs(int(mount), &stat); err != nil {
		return err
	}
	kept := uintptr(stat.Flags) & (unix.MS_RDONLY | unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC)
	return unix.Mount("", mount.ProcPath(), "", unix.MS_BIND|unix.MS_REMOUNT|kept&^unset|set, "")
}

func writableCloneOld(mount, scratch pathfd.FD, mode Mode) (pathfd.FD, error) {
	const name = "clone"
	if err := unix.Mkdirat(int(scratch), name, 0o700); err != nil && !errors.Is(err, unix.EEXIST) {
		return -1, err
	}
	if err := bindOld(mount, scratch, name, mode); err != nil {
		return -1, err
	}
	clone, err := scratch.Entry(name, unix.O_DIRECTORY)
	if err != nil {
		return -1, err
	}
	// Made private first, or unmounting would spread to the mounts that these are copies of.
	if err := unix.Mount("", clone.ProcPath(), "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return -1, err
	}
	// The handle outlives the mount point, so the container never sees the clone.
	return clone, errors.Join(remount(clone, 0, unix.MS_RDONLY), unix.Unmount(clone.ProcPath(), unix.MNT_DETACH))
}

// Tmpfs mounts a new tmpfs onto dir.
func Tmpfs(dir pathfd.FD, options string) error {
	return unix.Mount("tmpfs", dir.ProcPath(), "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, options)
}
