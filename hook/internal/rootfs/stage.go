package rootfs

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/hook/internal/mount"
	"github.com/davit-project/davit/internal/driver/resolve"
	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/sys/pathfd"
)

// stage is a kind's tmpfs.
type stage struct {
	fd    pathfd.FD
	mount mount.ID
	// path is where the container sees it. It is one of places, at which a spec of some release mounts it.
	path        string
	places      [2]string
	directories map[string]pathfd.FD
	// unnamed counts what is staged under no name of its own.
	unnamed int
}

func openStage(root pathfd.Root, kind string) (*stage, error) {
	places := [...]string{rules.Dir(kind), hookcall.FirstStageDir(kind)}
	for _, place := range places {
		fd, err := root.Dir(place)
		if err != nil {
			continue
		}
		if isStage(fd) {
			id, err := mount.IDOf(fd)
			return &stage{fd: fd, mount: id, path: place, places: places, directories: map[string]pathfd.FD{}}, err
		}
		fd.Close()
	}
	return nil, errNoStage(kind)
}

func hasStage(root pathfd.Root, kind string) bool {
	s, err := openStage(root, kind)
	if err == nil {
		s.fd.Close()
	}
	return err == nil
}

func isStage(fd pathfd.FD) bool {
	var stat unix.Statfs_t
	err := unix.Fstatfs(int(fd), &stat)
	return err == nil && stat.Type == unix.TMPFS_MAGIC && stat.Blocks*uint64(stat.Bsize) == hookcall.StageKiB<<10
}

// isBelow is true also where that cannot be told.
func (s *stage) isBelow(dir pathfd.FD) bool {
	own, ownErr := s.fd.RealPath()
	above, err := dir.RealPath()
	return ownErr != nil || err != nil || strings.HasPrefix(own, above+"/")
}

// holds reports whether a path is in this kind's stage, as an earlier start may have written it into the image.
func (s *stage) holds(file string) bool {
	return slices.ContainsFunc(s.places[:], func(place string) bool { return strings.HasPrefix(file, place+"/") })
}

// directory makes one directory at its first use. The image's links can lead into the stage, and so have
// something mounted on that directory later; the descriptor stays with the directory itself.
func (s *stage) directory(name string) (pathfd.FD, error) {
	if fd, made := s.directories[name]; made {
		return fd, nil
	}
	if err := makeMountPoint(s.fd, name, true); err != nil && !errors.Is(err, unix.EEXIST) {
		return -1, err
	}
	fd, err := s.fd.Entry(name, unix.O_DIRECTORY)
	if err != nil {
		return -1, err
	}
	if !isStage(fd) {
		return -1, errors.New("a volume covers its directory")
	}
	s.directories[name] = fd
	return fd, nil
}

// source names a file that is, or will be, mounted at dir/name.
func (s *stage) source(dir, name string, open resolve.Opener) source {
	return source{staged: s.path + "/" + dir + "/" + name, open: open}
}

// bind mounts a file at dir/name, with symlinks to it for its further names.
// The runtime may have followed an earlier start's symlink with a user's mount, which then wins.
func (s *stage) bind(open resolve.Opener, dir, name string, aliases ...string) (source, error) {
	file, err := open()
	if err != nil {
		return source{}, err
	}
	defer file.Close()
	fd, err := s.directory(dir)
	if err == nil {
		err = makeMountPoint(fd, name, false)
	}
	if err == nil {
		err = mount.Bind(file, fd, name, mount.ReadOnly)
	}
	for _, alias := range aliases {
		if err == nil || errors.Is(err, unix.EEXIST) {
			err = fd.Symlink(name, alias)
		}
	}
	if err != nil && !errors.Is(err, unix.EEXIST) {
		return source{}, fmt.Errorf("cannot mount %s/%s/%s: %w", s.path, dir, name, err)
	}
	return s.source(dir, name, open), nil
}

// write makes a file at the top of the stage.
func (s *stage) write(name string, content []byte) (source, error) {
	open := func() (pathfd.FD, error) { return s.fd.Entry(name, 0) }
	return source{staged: s.path + "/" + name, open: open}, s.fd.CreateFile(name, content, nil)
}

func (s *stage) uniqueName(prefix string) string {
	s.unnamed++
	return prefix + "." + strconv.Itoa(s.unnamed)
}

// flatten spells a path as one name that no other path has, and that is the same at each start.
func flatten(file string) string {
	return strings.ReplaceAll(strings.ReplaceAll(file[1:], "+", "++"), "/", "+_")
}

func errNoStage(kind string) error {
	return fmt.Errorf("the container lacks the spec's tmpfs at %s; remove any volume that covers it, or run `davit generate`",
		rules.Dir(kind))
}
