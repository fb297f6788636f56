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
	"github.com/davit-project/davit/internal/driver/layout"
	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/sys/pathfd"
)

// stage is a kind's tmpfs.
type stage struct {
	fd    pathfd.FD
	mount mount.ID
	// path is where the container sees it. It is one of places, at which a spec of some release mounts it.
	path   string
	places [2]string
	// home is where its files usually appear.
	home string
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
			return &stage{fd: fd, mount: id, path: place, places: places, home: layout.Home(kind)}, err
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

// holds reports whether a path is in this kind's stage or home, as an earlier start may have written it into the image.
func (s *stage) holds(file string) bool {
	isBelow := func(place string) bool { return strings.HasPrefix(file, place+"/") }
	return isBelow(s.home) || slices.ContainsFunc(s.places[:], isBelow)
}

// makeStageDirectory makes a directory in the stage's tmpfs. The image's links can lead there, and so have
// something mounted on that directory later; the descriptor stays with the directory itself.
func makeStageDirectory(parent pathfd.FD, name string) (pathfd.FD, error) {
	if err := makeMountPoint(parent, name, true); err != nil && !errors.Is(err, unix.EEXIST) {
		return -1, err
	}
	fd, err := parent.Entry(name, unix.O_DIRECTORY)
	if err != nil {
		return -1, err
	}
	if !isStage(fd) {
		fd.Close()
		return -1, errors.New("a volume covers its directory")
	}
	return fd, nil
}

// write makes a file at the top of the stage, with which to cover another.
func (s *stage) write(name string, content []byte) (source, error) {
	open := func() (pathfd.FD, error) { return s.fd.Entry(name, 0) }
	return source{open: open}, s.fd.CreateFile(name, content, nil)
}

func (s *stage) uniqueName(prefix string) string {
	s.unnamed++
	return prefix + "." + strconv.Itoa(s.unnamed)
}

func errNoStage(kind string) error {
	return fmt.Errorf("the container lacks the spec's tmpfs at %s; remove any volume that covers it, or run `davit generate`",
		rules.Dir(kind))
}
