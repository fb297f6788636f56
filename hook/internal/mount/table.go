package mount

import (
	"errors"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/internal/sys/rootfs"
)

// ID names a mount of this namespace.
type ID int

// IDOf returns the mount that a file is on.
func IDOf(fd rootfs.FD) (ID, error) {
	var stat unix.Statx_t
	err := unix.Statx(int(fd), "", unix.AT_EMPTY_PATH|unix.AT_SYMLINK_NOFOLLOW, unix.STATX_MNT_ID, &stat)
	if err == nil && stat.Mask&unix.STATX_MNT_ID != 0 {
		return ID(stat.Mnt_id), nil
	}
	info, err := os.ReadFile("/proc/thread-self/fdinfo/" + strconv.Itoa(int(fd)))
	if err != nil {
		return 0, err
	}
	_, rest, _ := strings.Cut(string(info), "mnt_id:")
	number, _, _ := strings.Cut(rest, "\n")
	id, err := strconv.Atoi(strings.TrimSpace(number))
	if err != nil {
		return 0, errors.New("this kernel does not say which mount a file is on")
	}
	return ID(id), nil
}

// Table is the mounts of this namespace. Before the pivot it has the host's too.
type Table map[ID]entry

type entry struct {
	parent        ID
	device        string
	tmpfs, shared bool
}

// ReadTable reads the calling thread's mounts.
func ReadTable() (Table, error) {
	data, err := os.ReadFile("/proc/thread-self/mountinfo")
	return parseTable(string(data)), err
}

func parseTable(mountinfo string) Table {
	table := Table{}
	for line := range strings.Lines(mountinfo) {
		head, tail, _ := strings.Cut(line, " - ")
		fields := strings.SplitN(head, " ", 7)
		if len(fields) < 6 {
			continue
		}
		id, _ := strconv.Atoi(fields[0])
		parent, _ := strconv.Atoi(fields[1])
		shared := len(fields) == 7 && strings.Contains(fields[6], "shared:")
		table[ID(id)] = entry{ID(parent), fields[2], strings.HasPrefix(tail, "tmpfs "), shared}
	}
	return table
}

// Spreads reports whether a mount made on this one could appear elsewhere too.
func (t Table) Spreads(id ID) bool {
	e, known := t[id]
	return !known || e.shared
}

// IsOwnTmpfs reports whether id is a tmpfs that is mounted nowhere but below root, as /dev is.
func (t Table) IsOwnTmpfs(id, root ID) bool {
	if !t[id].tmpfs {
		return false
	}
	for other, e := range t {
		if e.device == t[id].device && !t.isBelow(other, root) {
			return false
		}
	}
	return true
}

func (t Table) isBelow(id, root ID) bool {
	for range len(t) {
		e, known := t[id]
		if !known || e.parent == id {
			return false
		}
		if id = e.parent; id == root {
			return true
		}
	}
	return false
}
