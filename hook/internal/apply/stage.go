package apply

import (
	"errors"
	"fmt"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/hook/internal/mount"
	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/sys/rootfs"
)

// stage is a kind's tmpfs.
type stage struct {
	fd rootfs.FD
	// path is where the container sees it.
	path    string
	folders map[string]rootfs.FD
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
	if !isStage(fd) {
		fd.Close()
		return nil, errNoStage
	}
	return &stage{fd: fd, path: path, folders: map[string]rootfs.FD{}}, nil
}

func isStage(fd rootfs.FD) bool {
	var stat unix.Statfs_t
	return unix.Fstatfs(int(fd), &stat) == nil && stat.Type == unix.TMPFS_MAGIC && stat.Blocks*uint64(stat.Bsize) == hookcall.StageKiB<<10
}

// twin is the same stage for another thread, which uses other folders of it.
func (s *stage) twin() *stage { return &stage{fd: s.fd, path: s.path, folders: map[string]rootfs.FD{}} }

// folder makes one folder at its first use. The image's links can lead into the stage, and so have
// something mounted on that folder later; the handle stays with the folder itself.
func (s *stage) folder(name string) (rootfs.FD, error) {
	if fd, made := s.folders[name]; made {
		return fd, nil
	}
	if err := unix.Mkdirat(int(s.fd), name, 0o755); err != nil {
		return -1, err
	}
	fd, err := s.fd.Entry(name, unix.O_DIRECTORY)
	if err == nil && !isStage(fd) {
		err = errSwapped
	}
	if err == nil {
		s.folders[name] = fd
	}
	return fd, err
}

// bind mounts a file of the host at dir/name, and returns the container's path for it.
func (s *stage) bind(source rootfs.FD, dir, name string) (string, error) {
	staged := s.path + "/" + dir + "/" + name
	fd, err := s.folder(dir)
	if err == nil {
		err = makeMountPoint(fd, name, false)
	}
	if err == nil {
		err = mount.Bind(source, fd, name, mount.SealedLater)
	}
	if err != nil {
		return "", fmt.Errorf("cannot mount %s: %w", staged, err)
	}
	return staged, nil
}

// write makes a file, and returns a handle on it and the container's path for it.
func (s *stage) write(name string, content []byte) (rootfs.FD, string, error) {
	if err := s.fd.CreateFile(name, content, nil); err != nil {
		return -1, "", err
	}
	fd, err := s.fd.Entry(name, 0)
	return fd, s.path + "/" + name, err
}

func (s *stage) uniqueName(prefix string) string {
	s.next++
	return prefix + "." + strconv.Itoa(s.next)
}
