// Package hostfs reads a trusted host below a folder, as if that folder were the root.
// It is not for container images: package rootfs opens those.
package hostfs

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	securejoin "github.com/cyphar/filepath-securejoin"
	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/sys/glob"
)

// CgroupDir is where a host mounts the hierarchy of cgroup v2, or those of v1.
const CgroupDir = "/sys/fs/cgroup"

// FS is the absolute, clean path of a root. Its methods take and return paths below it.
type FS string

// Path returns a path by which this process reaches name, as if its links were followed inside the root.
func (f FS) Path(name string) string {
	name = filepath.Join("/", name)
	if f == "/" || f == "" || f.staysInside(name) {
		return filepath.Join(string(f), name)
	}
	if resolved, err := securejoin.SecureJoin(string(f), name); err == nil {
		return resolved
	}
	return filepath.Join(string(f), name)
}

// staysInside asks the kernel whether the links on the way are all relative and below the root,
// as they are in sysfs. That takes one walk, where following them here takes a call for each element.
func (f FS) staysInside(name string) bool {
	root, err := unix.Open(string(f), unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(root)
	how := unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_BENEATH}
	fd, err := unix.Openat2(root, "."+name, &how)
	if err == nil {
		unix.Close(fd)
	}
	return err == nil || errors.Is(err, unix.ENOENT)
}

// LinkPath is Path without following the last element.
func (f FS) LinkPath(name string) string {
	return filepath.Join(f.Path(filepath.Dir(name)), filepath.Base(name))
}

// Resolve returns the path that name leads to, or "" if there is nothing.
func (f FS) Resolve(name string) string {
	resolved, err := securejoin.SecureJoin(filepath.Join("/", string(f)), name)
	if err != nil {
		return ""
	}
	if _, err := os.Lstat(resolved); err != nil {
		return ""
	}
	return filepath.Join("/", strings.TrimPrefix(resolved, string(f)))
}

// Stat follows links.
func (f FS) Stat(name string) (fs.FileInfo, error) { return os.Stat(f.Path(name)) }

// Exists reports whether name leads to something.
func (f FS) Exists(name string) bool {
	_, err := f.Stat(name)
	return err == nil
}

// Text returns a small file's content without the space around it, or "" if it cannot be read.
func (f FS) Text(name string) string {
	data, _ := os.ReadFile(f.Path(name))
	return strings.TrimSpace(string(data))
}

// Int returns the number in a sysfs file, decimal or with 0x.
func (f FS) Int(name string) (int64, bool) {
	n, err := strconv.ParseInt(f.Text(name), 0, 64)
	return n, err == nil
}

// List returns the names in a folder, or none if it cannot be read.
func (f FS) List(dir string) []string {
	entries, _ := os.ReadDir(f.Path(dir))
	return lists.Map(entries, fs.DirEntry.Name)
}

// Glob returns what exists and matches the patterns: in their order, then in natural order.
func (f FS) Glob(patterns ...string) []string {
	var found []string
	seen := map[string]bool{}
	for _, pattern := range patterns {
		for _, name := range glob.Expand(pattern, f.List) {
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
	var stat unix.Stat_t
	err := unix.Stat(f.Path(name), &stat)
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
