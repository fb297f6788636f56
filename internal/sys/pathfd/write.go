package pathfd

import (
	"errors"
	"math/rand/v2"
	"strconv"

	"golang.org/x/sys/unix"
)

// CreateFile makes a new file, with the mode and owner of like if that is given.
// It never writes to one that exists, which may be a hard link to anything.
func (fd FD) CreateFile(name string, content []byte, like *unix.Stat_t) error {
	mode := uint32(0o644)
	if like != nil {
		mode = like.Mode & 0o777
	}
	file, err := unix.Openat(int(fd), name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, mode)
	if err != nil {
		return err
	}
	if like != nil {
		_ = unix.Fchown(file, int(like.Uid), int(like.Gid)) // only root may give a file away, and only root needs to
		err = unix.Fchmod(file, mode)
	}
	for len(content) > 0 && err == nil {
		var n int
		n, err = unix.Write(file, content)
		content = content[max(n, 0):]
	}
	err = errors.Join(err, unix.Close(file))
	if err != nil {
		_ = unix.Unlinkat(int(fd), name, 0)
	}
	return err
}

// ReplaceFile puts a new file at name at once, without touching the old one's content.
func (fd FD) ReplaceFile(name string, content []byte, like *unix.Stat_t) error {
	at := int(fd)
	temp := ".davit-" + strconv.FormatUint(rand.Uint64(), 36)
	if err := fd.CreateFile(temp, content, like); err != nil {
		return err
	}
	// A rename over a file makes ext4 write the new one to disk first, and an exchange does not.
	// But on an overlay, an exchange copies the old file up and waits for the disk.
	if !fd.IsOverlay() && fd.Exchange(temp, name) == nil {
		return unix.Unlinkat(at, temp, 0)
	}
	err := unix.Renameat(at, temp, at, name)
	if err != nil {
		_ = unix.Unlinkat(at, temp, 0)
	}
	return err
}

// Exchange swaps two entries of this directory in one step.
func (fd FD) Exchange(a, b string) error {
	return unix.Renameat2(int(fd), a, int(fd), b, unix.RENAME_EXCHANGE)
}

// Symlink makes the entry name in this directory.
func (fd FD) Symlink(target, name string) error { return unix.Symlinkat(target, int(fd), name) }
