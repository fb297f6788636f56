package hook

import (
	"errors"
	"math/rand/v2"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/internal/rootfs"
)

// createFile makes a new file, with the mode and owner of like if that is given.
// It never writes to one that exists, which may be a hard link to anything.
func createFile(dir rootfs.FD, name string, content []byte, like *unix.Stat_t) error {
	mode := uint32(0o644)
	if like != nil {
		mode = like.Mode & 0o777
	}
	fd, err := unix.Openat(int(dir), name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, mode)
	if err != nil {
		return err
	}
	if like != nil {
		_ = unix.Fchown(fd, int(like.Uid), int(like.Gid)) // only root may give a file away, and only root needs to
		err = unix.Fchmod(fd, mode)
	}
	for n := 0; len(content) > 0 && err == nil; content = content[max(n, 0):] {
		n, err = unix.Write(fd, content)
	}
	if err = errors.Join(err, unix.Close(fd)); err != nil {
		_ = unix.Unlinkat(int(dir), name, 0)
	}
	return err
}

// replaceFile puts a new file at name at once, without touching the old one's content.
func replaceFile(dir rootfs.FD, name string, content []byte, like *unix.Stat_t) error {
	at, temp := int(dir), ".davit-"+strconv.FormatUint(rand.Uint64(), 36)
	if err := createFile(dir, temp, content, like); err != nil {
		return err
	}
	// A rename over a file makes ext4 write the new one to disk first, and an exchange does not.
	// But on an overlay, an exchange copies the old file up and waits for the disk.
	var stat unix.Statfs_t
	if unix.Fstatfs(at, &stat) == nil && stat.Type != unix.OVERLAYFS_SUPER_MAGIC && unix.Renameat2(at, temp, at, name, unix.RENAME_EXCHANGE) == nil {
		return unix.Unlinkat(at, temp, 0)
	}
	err := unix.Renameat(at, temp, at, name)
	if err != nil {
		_ = unix.Unlinkat(at, temp, 0)
	}
	return err
}
