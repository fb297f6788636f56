// Package hostfs reads a trusted host below a directory, as if that directory were the root.
// It is not for container images: package pathfd opens those.
package hostfs

import (
	"io"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	securejoin "github.com/cyphar/filepath-securejoin"
	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/internal/sys/pathfd"
	"github.com/davit-project/davit/internal/text"
)

// CgroupDir is where a host mounts the hierarchy of cgroup v2, or those of v1.
const CgroupDir = "/sys/fs/cgroup"

// FS is the absolute, clean path of a root. Its methods take and return paths below it.
type FS string

func (f FS) isOwnRoot() bool { return f == "/" || f == "" }

// Path returns a path by which this process reaches name, as if its links were followed inside the root.
func (f FS) Path(name string) string {
	name = filepath.Join("/", name)
	if f.isOwnRoot() {
		return name
	}
	if resolved, err := securejoin.SecureJoin(string(f), name); err == nil {
		return resolved
	}
	return filepath.Join(string(f), name)
}

// open leaves the links to the kernel. That takes one walk, where Path takes a call for each element.
func (f FS) open(name string, flags int) (pathfd.FD, error) {
	if f.isOwnRoot() {
		fd, err := unix.Open(filepath.Join("/", name), flags|unix.O_CLOEXEC, 0)
		return pathfd.FD(fd), err
	}
	root, err := pathfd.Open(string(f))
	if err != nil {
		return -1, err
	}
	defer root.Close()
	return root.OpenWith(filepath.Join("/", name), flags)
}

// LinkPath is Path without following the last element.
func (f FS) LinkPath(name string) string {
	return filepath.Join(f.Path(filepath.Dir(name)), filepath.Base(name))
}

// Resolve returns the path that name leads to, or "" if there is nothing.
func (f FS) Resolve(name string) string {
	root := "/"
	if !f.isOwnRoot() {
		root = f.realPath("/")
	}
	resolved := f.realPath(name)
	below, isInside := strings.CutPrefix(resolved, root)
	if resolved == "" || !isInside {
		return ""
	}
	return filepath.Join("/", below)
}

// realPath is where this process sees the file that name leads to, or "".
func (f FS) realPath(name string) string {
	fd, err := f.open(name, unix.O_PATH)
	if err != nil {
		return ""
	}
	defer fd.Close()
	path, _ := fd.RealPath()
	return path
}

// Readlink returns what a symlink in a directory says, or "".
func (f FS) Readlink(dir, name string) string {
	fd, err := f.open(dir, unix.O_PATH|unix.O_DIRECTORY)
	if err != nil {
		return ""
	}
	defer fd.Close()
	target, _ := fd.Readlink(name)
	return target
}

// Stat follows links. It gives zeros with an error.
func (f FS) Stat(name string) (stat unix.Stat_t, err error) {
	fd, err := f.open(name, unix.O_PATH)
	if err != nil {
		return stat, err
	}
	defer fd.Close()
	err = unix.Fstat(int(fd), &stat)
	return stat, err
}

// Exists reports whether name leads to something.
func (f FS) Exists(name string) bool {
	fd, err := f.open(name, unix.O_PATH)
	if err == nil {
		fd.Close()
	}
	return err == nil
}

// Text returns a small file's content without the space around it, or "" if it cannot be read.
func (f FS) Text(name string) string {
	fd, err := f.open(name, unix.O_RDONLY)
	if err != nil {
		return ""
	}
	defer fd.Close()
	data, _ := io.ReadAll(fd)
	return strings.TrimSpace(string(data))
}

// Int returns the number in a sysfs file, decimal or with 0x.
func (f FS) Int(name string) (int64, bool) {
	n, err := strconv.ParseInt(f.Text(name), 0, 64)
	return n, err == nil
}

// List returns the names in a directory in order, or none if it cannot be read.
func (f FS) List(dir string) []string {
	fd, err := f.open(dir, unix.O_PATH|unix.O_DIRECTORY)
	if err != nil {
		return nil
	}
	defer fd.Close()
	names, _ := fd.Names(math.MaxInt)
	slices.Sort(names)
	return names
}

// Glob returns what exists and matches the patterns: in their order, then in natural order.
func (f FS) Glob(patterns ...string) []string {
	var found []string
	seen := map[string]bool{}
	for _, pattern := range patterns {
		for _, name := range text.ExpandGlob(pattern, f.List) {
			if !seen[name] && f.Exists(name) {
				seen[name] = true
				found = append(found, name)
			}
		}
	}
	return found
}

// Nodes is Glob for device nodes only.
func (f FS) Nodes(patterns ...string) []string {
	return slices.DeleteFunc(f.Glob(patterns...), func(name string) bool {
		_, ok := f.Node(name)
		return !ok
	})
}

// Node is a device node's identity and owner.
type Node struct {
	Block        bool
	Major, Minor uint32
	GID          uint32
}

// Node describes the device node that name leads to.
func (f FS) Node(name string) (Node, bool) {
	stat, err := f.Stat(name)
	format := stat.Mode & unix.S_IFMT
	node := Node{Major: unix.Major(stat.Rdev), Minor: unix.Minor(stat.Rdev), GID: stat.Gid}
	node.Block = format == unix.S_IFBLK
	return node, err == nil && (format == unix.S_IFCHR || node.Block)
}

// Numbers spells the node as /dev/char and /sys/dev do: 195:0.
func (n Node) Numbers() string {
	return strconv.Itoa(int(n.Major)) + ":" + strconv.Itoa(int(n.Minor))
}

// BootID is new at each start of the kernel. It is empty if that is unknown.
func (f FS) BootID() string { return f.Text("/proc/sys/kernel/random/boot_id") }
