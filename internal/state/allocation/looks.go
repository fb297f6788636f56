package allocation

import (
	"context"
	"hash/crc32"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// A vendor's library has a card open while it reads it, and the driver then refuses a reset or a change of MIG mode.
// This file keeps an exporter's looks and those changes apart. Each side announces itself, and then waits for the other.

const (
	lookPoll = 20 * time.Millisecond
	// longestLook ends the wait for a look, since any user can announce one, and a driver can hang in one.
	longestLook = 10 * time.Second
)

// lookLock is a byte of the directory for each kind. It needs no right to write, which a pod lacks.
func lookLock(kind string, lockType int16) *unix.Flock_t {
	return &unix.Flock_t{Type: lockType, Start: int64(crc32.ChecksumIEEE([]byte(kind))), Len: 1}
}

// StartLook waits until no device of a kind is being reset or partitioned. The next such change waits for end.
func (r Record) StartLook(ctx context.Context, kind string) (end func()) {
	isChange := func(e Entry) bool {
		return e.Stage == Partitioning && slices.ContainsFunc(e.Devices, func(d Device) bool { return d.Kind == kind })
	}
	for {
		dir, err := os.Open(r.partitions)
		if err != nil {
			return func() {} // nothing has been changed since the boot
		}
		_ = unix.FcntlFlock(dir.Fd(), unix.F_OFD_SETLK, lookLock(kind, unix.F_RDLCK)) // nobody can have it for writing
		if table, _, _ := r.read(r.partitions); ctx.Err() != nil || !slices.ContainsFunc(table.Entries, isChange) {
			return func() { _ = dir.Close() }
		}
		_ = dir.Close()
		time.Sleep(lookPoll)
	}
}

// AwaitLooks follows StartPartitioning. It returns when no exporter has a kind's devices open.
func (r Record) AwaitLooks(kind string) {
	dir, err := os.Open(r.partitions)
	if err != nil {
		return
	}
	defer dir.Close()
	for deadline := time.Now().Add(longestLook); time.Now().Before(deadline); time.Sleep(lookPoll) {
		lock := lookLock(kind, unix.F_WRLCK)
		if unix.FcntlFlock(dir.Fd(), unix.F_OFD_GETLK, lock) != nil || lock.Type == unix.F_UNLCK {
			return
		}
	}
}
