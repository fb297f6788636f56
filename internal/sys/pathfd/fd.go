package pathfd

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// FD is an open file. It is a bare descriptor, because a start opens hundreds of them.
type FD int

// Close gives up the descriptor.
func (fd FD) Close() { unix.Close(int(fd)) }

// ProcPath names this very file to calls that take only a path, whatever was renamed meanwhile.
func (fd FD) ProcPath() string { return "/proc/self/fd/" + strconv.Itoa(int(fd)) }

// Read reads as a file does.
func (fd FD) Read(b []byte) (int, error) {
	n, err := unix.Read(int(fd), b)
	if err == nil && n == 0 && len(b) > 0 {
		err = io.EOF
	}
	return max(n, 0), err
}

// ReadAt reads as a file does.
func (fd FD) ReadAt(b []byte, offset int64) (int, error) {
	n, err := unix.Pread(int(fd), b, offset)
	if err == nil && n < len(b) {
		err = io.EOF
	}
	return max(n, 0), err
}

// Info is what Stat tells.
type Info struct {
	// Type is one of the S_IF constants.
	Type uint32
	// Mode is the rest of st_mode.
	Mode     uint32
	UID, GID uint32
	Links    uint64
	Size     int64
	ID       FileID
	// Modified and Changed are st_mtime and st_ctime, in nanoseconds.
	Modified, Changed int64
	// Link is what a symlink says. Only Describe sets it.
	Link string
}

// FileID is the same for every name of one file.
type FileID struct{ device, inode uint64 }

// Inode is the file's number in its file system, which unlike the ID outlasts a reboot.
func (i Info) Inode() uint64 { return i.ID.inode }

// IsDir reports whether the file is a directory.
func (i Info) IsDir() bool { return i.Type == unix.S_IFDIR }

// Stat describes the file.
func (fd FD) Stat() (Info, error) {
	var stat unix.Stat_t
	err := unix.Fstat(int(fd), &stat)
	return infoOf(&stat), err
}

// StatEntry describes one name in this directory, without following a link or reading it.
func (fd FD) StatEntry(name string) (Info, error) {
	var stat unix.Stat_t
	err := unix.Fstatat(int(fd), name, &stat, unix.AT_SYMLINK_NOFOLLOW)
	return infoOf(&stat), err
}

func infoOf(stat *unix.Stat_t) Info {
	return Info{
		Type: stat.Mode & unix.S_IFMT, Mode: stat.Mode &^ unix.S_IFMT, UID: stat.Uid, GID: stat.Gid,
		Links: uint64(stat.Nlink), //nolint:unconvert // it has 32 bits on arm64
		Size:  stat.Size, ID: FileID{stat.Dev, stat.Ino},
		Modified: stat.Mtim.Nano(), Changed: stat.Ctim.Nano(),
	}
}

// Entry returns a handle on one name in this directory, without following a link.
func (fd FD) Entry(name string, flags int) (FD, error) {
	entry, err := unix.Openat(int(fd), name, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC|flags, 0)
	return FD(entry), err
}

// Describe is Entry, with what the entry is. The caller closes the handle unless there is an error.
func (fd FD) Describe(name string) (FD, Info, error) {
	entry, err := fd.Entry(name, 0)
	if err != nil {
		return -1, Info{}, err
	}
	info, err := entry.Stat()
	if err == nil && info.Type == unix.S_IFLNK {
		info.Link, err = entry.Readlink("")
	}
	if err != nil {
		entry.Close()
	}
	return entry, info, err
}

// Readlink reads one link in this directory.
func (fd FD) Readlink(name string) (string, error) {
	var target [unix.PathMax]byte
	n, err := unix.Readlinkat(int(fd), name, target[:])
	return string(target[:max(n, 0)]), err
}

// RealPath returns the path by which this process sees the file, without symlinks.
func (fd FD) RealPath() (string, error) { return os.Readlink(fd.ProcPath()) }

// IsSameFile reports whether both descriptors name one file.
func (fd FD) IsSameFile(other FD) bool {
	ours, ourErr := fd.Stat()
	theirs, theirErr := other.Stat()
	return ourErr == nil && theirErr == nil && ours.ID == theirs.ID
}

// ErrTooManyNames is a directory past the limit that Names was given.
var ErrTooManyNames = errors.New("it has too many entries")

// Names lists this directory. It stops once it has seen more than limit names.
func (fd FD) Names(limit int) ([]string, error) {
	dir, err := unix.Openat(int(fd), ".", unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(dir)
	// The list is made once its length is known, because growing it would leave garbage of four times its size.
	var batches []string
	var buffer [16 << 10]byte
	for count := 0; count <= limit; {
		n, err := unix.Getdents(dir, buffer[:])
		if n <= 0 {
			names := make([]string, 0, count)
			for _, batch := range batches {
				names = slices.AppendSeq(names, namesIn(batch))
			}
			return names, err
		}
		batch := string(buffer[:n])
		batches = append(batches, batch)
		for range namesIn(batch) {
			count++
		}
	}
	return nil, fmt.Errorf("%w, over the limit of %d", ErrTooManyNames, limit)
}

// namesIn yields the names in what getdents64 returned. They are slices of that one string, where
// unix.ParseDirent allocates each: a millisecond of a start, for a directory of 5,000 libraries.
func namesIn(batch string) iter.Seq[string] {
	const lengthAt, nameAt = 16, 19 // in struct linux_dirent64
	return func(yield func(string) bool) {
		for rest := batch; rest != ""; {
			length := binary.NativeEndian.Uint16([]byte(rest[lengthAt : lengthAt+2]))
			name, _, _ := strings.Cut(rest[nameAt:length], "\x00")
			if name != "." && name != ".." && !yield(name) {
				return
			}
			rest = rest[length:]
		}
	}
}
