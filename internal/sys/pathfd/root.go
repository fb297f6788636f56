// Package pathfd opens paths below a root that may be hostile. Links resolve inside the root,
// as they will for the container, and nothing is read before it is known to be a plain file.
package pathfd

import (
	"errors"
	"fmt"
	"io"
	"os"

	pathrs "github.com/cyphar/filepath-securejoin/pathrs-lite"
	"golang.org/x/sys/unix"
)

// Root is a handle on a root directory.
type Root struct{ FD }

// Open takes the handle through which every other path is opened.
func Open(path string) (Root, error) {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return Root{}, &os.PathError{Op: "open", Path: path, Err: err}
	}
	return Root{FD(fd)}, nil
}

// Handle returns a descriptor that names a file without opening it, so a FIFO or a device does nothing.
func (r Root) Handle(name string) (FD, error) { return r.OpenWith(name, unix.O_PATH) }

// Dir is Handle for a directory.
func (r Root) Dir(name string) (FD, error) { return r.OpenWith(name, unix.O_PATH|unix.O_DIRECTORY) }

// OpenTrusted opens a file for reading at once. It is for the host's roots only.
func (r Root) OpenTrusted(name string) (FD, error) {
	return r.OpenWith(name, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY)
}

// Exists reports whether name leads to something.
func (r Root) Exists(name string) bool {
	fd, err := r.Handle(name)
	if err == nil {
		fd.Close()
	}
	return err == nil
}

// IDOf returns the ID of the file that name leads to, or the zero value if there is none.
func (r Root) IDOf(name string) FileID {
	fd, err := r.Handle(name)
	if err != nil {
		return FileID{}
	}
	defer fd.Close()
	info, _ := fd.Stat()
	return info.ID
}

// List returns the names in a directory, as FD.Names does.
func (r Root) List(dir string, limit int) ([]string, error) {
	fd, err := r.Dir(dir)
	if err != nil {
		return nil, err
	}
	defer fd.Close()
	return fd.Names(limit)
}

// ReadlinkAt reads one symlink in a directory.
func (r Root) ReadlinkAt(dir, name string) (string, error) {
	fd, err := r.Dir(dir)
	if err != nil {
		return "", err
	}
	defer fd.Close()
	return fd.Readlink(name)
}

// OpenWith takes the flags of open(2). Any without O_PATH are for the host's roots only.
func (r Root) OpenWith(name string, flags int) (FD, error) {
	const inRoot = unix.RESOLVE_IN_ROOT | unix.RESOLVE_NO_MAGICLINKS
	fd, err := unix.Openat2(int(r.FD), name, &unix.OpenHow{Flags: uint64(flags | unix.O_CLOEXEC), Resolve: inRoot})
	// EAGAIN is a mount or a rename somewhere during a walk through "..". EPERM is an old seccomp filter.
	if errors.Is(err, unix.ENOSYS) || errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EPERM) {
		return r.walk(name, flags)
	}
	return FD(fd), err
}

// walk is the slower way, which retries and also works on kernels before 5.6.
func (r Root) walk(name string, flags int) (FD, error) {
	duplicate, err := unix.FcntlInt(uintptr(r.FD), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return -1, err
	}
	root := os.NewFile(uintptr(duplicate), "root")
	defer root.Close()
	handle, err := pathrs.OpenatInRoot(root, name)
	if errno := unix.Errno(0); errors.As(err, &errno) {
		return -1, errno
	} else if err != nil {
		return -1, err
	}
	defer handle.Close()
	return FD(handle.Fd()).reopen(flags)
}

func (fd FD) reopen(flags int) (FD, error) {
	opened, err := unix.Open(fd.ProcPath(), flags|unix.O_CLOEXEC, 0)
	return FD(opened), err
}

// OpenForReading opens the file that a Handle names.
func (fd FD) OpenForReading() (FD, error) { return fd.reopen(unix.O_RDONLY | unix.O_NONBLOCK) }

// ErrNotPlain is a FIFO, a device, a directory, or a file that the kernel makes up.
var ErrNotPlain = errors.New("not a plain file")

// OpenPlain opens a plain file for reading.
func (r Root) OpenPlain(name string) (FD, error) {
	handle, err := r.Handle(name)
	if err != nil {
		return -1, err
	}
	defer handle.Close()
	info, err := handle.Stat()
	if err != nil {
		return -1, err
	}
	// The runtime has not yet masked /proc and /sys, so a link there could read the host's secrets.
	if info.Type != unix.S_IFREG || handle.IsKernelInterface() {
		return -1, ErrNotPlain
	}
	return handle.OpenForReading()
}

// ErrTooLarge is a file past the limit that ReadFile was given.
var ErrTooLarge = errors.New("the file is too large")

// ReadFile returns a plain file of at most limit bytes.
func (r Root) ReadFile(name string, limit int64) ([]byte, error) {
	fd, err := r.OpenPlain(name)
	if err != nil {
		return nil, err
	}
	defer fd.Close()
	info, err := fd.Stat()
	if err != nil {
		return nil, err
	} else if info.Size > limit {
		return nil, fmt.Errorf("%w: it has %d bytes, over the limit of %d", ErrTooLarge, info.Size, limit)
	}
	data := make([]byte, info.Size)
	n, err := fd.ReadAt(data, 0)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return data[:n], err
}

// IsKernelInterface reports whether the file is in /proc, /sys or their like.
func (fd FD) IsKernelInterface() bool {
	const mqueueMagic = 0x19800202
	var stat unix.Statfs_t
	if unix.Fstatfs(int(fd), &stat) != nil {
		return true
	}
	switch stat.Type {
	case unix.PROC_SUPER_MAGIC, unix.SYSFS_MAGIC, unix.CGROUP_SUPER_MAGIC, unix.CGROUP2_SUPER_MAGIC,
		unix.DEVPTS_SUPER_MAGIC, unix.DEBUGFS_MAGIC, unix.TRACEFS_MAGIC, unix.SECURITYFS_MAGIC, unix.SELINUX_MAGIC,
		unix.BPF_FS_MAGIC, unix.EFIVARFS_MAGIC, unix.PSTOREFS_MAGIC, mqueueMagic:
		return true
	}
	return false
}

// IsOverlay reports whether the file is on an overlay, where changing a file of the image first copies it.
func (fd FD) IsOverlay() bool {
	var stat unix.Statfs_t
	err := unix.Fstatfs(int(fd), &stat)
	return err == nil && (stat.Type == unix.OVERLAYFS_SUPER_MAGIC || stat.Type == unix.FUSE_SUPER_MAGIC)
}

// IsAbsent reports whether err says only that a path leads nowhere.
func IsAbsent(err error) bool {
	return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP)
}
