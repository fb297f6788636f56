package mount

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/internal/sys/pathfd"
	"github.com/davit-project/davit/internal/text"
)

// ID names a mount of this namespace.
type ID int

// IDOf returns the mount that a file is on.
func IDOf(fd pathfd.FD) (ID, error) {
	var stat unix.Statx_t
	err := unix.Statx(int(fd), "", unix.AT_EMPTY_PATH|unix.AT_SYMLINK_NOFOLLOW, unix.STATX_MNT_ID, &stat)
	if err == nil && stat.Mask&unix.STATX_MNT_ID != 0 {
		return ID(stat.Mnt_id), nil
	}
	// Before Linux 5.8, only /proc tells.
	info, err := os.ReadFile("/proc/thread-self/fdinfo/" + strconv.Itoa(int(fd)))
	if err != nil {
		return 0, err
	}
	id, err := strconv.Atoi(text.Pairs(string(info), ":")["mnt_id"])
	if err != nil {
		return 0, errors.New("this kernel does not say which mount a file is on")
	}
	return ID(id), nil
}

// Table is the mounts of this namespace. Before the pivot it has the host's too.
type Table map[ID]*mountinfo.Info

// ReadTable reads the calling thread's mounts.
func ReadTable() (Table, error) {
	mounts, err := mountinfo.GetMounts(nil)
	return tableOf(mounts), err
}

func tableOf(mounts []*mountinfo.Info) Table {
	table := Table{}
	for _, m := range mounts {
		table[ID(m.ID)] = m
	}
	return table
}

// Spreads reports whether a mount made on this one could appear elsewhere too.
func (t Table) Spreads(id ID) bool {
	return t[id] == nil || strings.Contains(t[id].Optional, "shared:")
}

// IsOwnTmpfs reports whether id is a tmpfs that is mounted nowhere but below root, as /dev is.
func (t Table) IsOwnTmpfs(id, root ID) bool {
	if t[id] == nil || t[id].FSType != "tmpfs" {
		return false
	}
	for other := range t {
		if t.sameFileSystem(other, id) && !t.isBelow(other, root) {
			return false
		}
	}
	return true
}

// HostHas reports whether the first process has a mount of the same file system, or may have.
func HostHas(m *mountinfo.Info) bool {
	table, err := os.ReadFile("/proc/1/mountinfo")
	return err != nil || strings.Contains(string(table), fmt.Sprintf(" %d:%d ", m.Major, m.Minor))
}

// IsPartOf reports whether id is a bind mount of something inside the mount whole.
func (t Table) IsPartOf(id, whole ID) bool {
	return t.sameFileSystem(id, whole) && strings.HasPrefix(t[id].Root, strings.TrimSuffix(t[whole].Root, "/")+"/")
}

func (t Table) sameFileSystem(a, b ID) bool {
	return t[a] != nil && t[b] != nil && t[a].Major == t[b].Major && t[a].Minor == t[b].Minor
}

func (t Table) isBelow(id, root ID) bool {
	for range len(t) {
		if t[id] == nil {
			return false
		}
		id = ID(t[id].Parent)
		if id == root {
			return true
		}
	}
	return false
}
