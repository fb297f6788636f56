package files

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// Lock waits for the lock on the file at path, which it creates with its directories. Only the file's
// owner can open it, so no other user can hold the lock. Closing the file, or dying, releases it.
func Lock(path string) (*os.File, error) { return lock(path, unix.LOCK_EX) }

// TryLock is Lock, but fails with unix.EWOULDBLOCK instead of waiting.
func TryLock(path string) (*os.File, error) { return lock(path, unix.LOCK_EX|unix.LOCK_NB) }

// LockUntil is Lock, but stops waiting when ctx ends.
func LockUntil(ctx context.Context, path string) (*os.File, error) {
	return openAndLock(path, func(fd uintptr) error { return AwaitLock(ctx, fd) })
}

// AwaitLock takes the lock on an open file or directory, unless ctx ends first. It polls, because flock has no timeout.
func AwaitLock(ctx context.Context, fd uintptr) error {
	for {
		err := unix.Flock(int(fd), unix.LOCK_EX|unix.LOCK_NB)
		if !errors.Is(err, unix.EWOULDBLOCK) || ctx.Err() != nil {
			return err
		}
		time.Sleep(time.Millisecond)
	}
}

// LockRange is Lock for some bytes of the file, so that one file can hold many locks. A length of 0 means all
// from start on. These locks and that of Lock do not hold each other up.
func LockRange(path string, start, length int64) (*os.File, error) {
	return openAndLock(path, func(fd uintptr) error {
		return unix.FcntlFlock(fd, unix.F_OFD_SETLKW, &unix.Flock_t{Type: unix.F_WRLCK, Start: start, Len: length})
	})
}

func lock(path string, how int) (*os.File, error) {
	return openAndLock(path, func(fd uintptr) error { return unix.Flock(int(fd), how) })
}

func openAndLock(path string, take func(fd uintptr) error) (*os.File, error) {
	if err := MkdirAll(filepath.Dir(path)); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|unix.O_NOFOLLOW, 0o600)
	if err != nil {
		return nil, err
	}
	for err = unix.EINTR; errors.Is(err, unix.EINTR); {
		err = take(file.Fd())
	}
	if err != nil {
		file.Close()
		return nil, fmt.Errorf("cannot lock %s: %w", path, err)
	}
	return file, nil
}
