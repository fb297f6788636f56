package hook

import (
	"errors"
	"fmt"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/hook/internal/mount"
	"github.com/davit-project/davit/internal/hookcall"
	"github.com/davit-project/davit/internal/rootfs"
)

// stage is a kind's tmpfs. Nothing of the image is in it, so its paths can be trusted.
type stage struct {
	fd rootfs.FD
	// path is where the container sees it.
	path string
	made map[string]bool
	// next numbers what is staged under no name of its own.
	next int
}

var errNoStage = errors.New("not the spec's tmpfs")

func openStage(root rootfs.Root, kind string) (*stage, error) {
	path := rules.Dir(kind)
	fd, err := root.Dir(path)
	if err != nil {
		return nil, err
	}
	var stat unix.Statfs_t
	if unix.Fstatfs(int(fd), &stat) != nil || stat.Type != unix.TMPFS_MAGIC || stat.Blocks*uint64(stat.Bsize) != hookcall.StageKiB<<10 {
		fd.Close()
		return nil, errNoStage
	}
	return &stage{fd: fd, path: path, made: map[string]bool{}}, nil
}

// mkdir makes one folder, unless this run has made it already.
func (s *stage) mkdir(name string) error {
	if s.made[name] {
		return nil
	}
	s.made[name] = true
	return unix.Mkdirat(int(s.fd), name, 0o755)
}

// bind mounts a file of the host at dir/name, and returns the container's path for it.
func (s *stage) bind(source rootfs.FD, dir, name string) (string, error) {
	err := s.mkdir(dir)
	name = dir + "/" + name
	if err == nil {
		err = unix.Mknodat(int(s.fd), name, unix.S_IFREG|0o644, 0)
	}
	if err == nil {
		err = mount.Bind(source, s.fd, name, mount.SealedLater)
	}
	if err != nil {
		return "", fmt.Errorf("cannot mount %s/%s: %w", s.path, name, err)
	}
	return s.path + "/" + name, nil
}

// write makes a file, and returns a handle on it and the container's path for it.
func (s *stage) write(name string, content []byte) (rootfs.FD, string, error) {
	if err := createFile(s.fd, name, content, nil); err != nil {
		return -1, "", err
	}
	fd, err := s.fd.Entry(name, 0)
	return fd, s.path + "/" + name, err
}

func (s *stage) uniqueName(prefix string) string {
	s.next++
	return prefix + "." + strconv.Itoa(s.next)
}
