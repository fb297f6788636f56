package rootfs

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/internal/sys/pathfd"
)

// obstacle is something of the image's at the path where a driver's file belongs.
type obstacle string

func (o obstacle) Error() string { return string(o) }

const (
	errDirInTheWay     = obstacle("it is a directory, where the driver has a file")
	errKernelInterface = obstacle("it leads into /proc, /sys or their like")
	errSystemDir       = obstacle("a link in the image leads it onto a system directory")
	errSwapped         = obstacle("it changed while the hook ran")
)

// staleSpec is a path of the host that a spec names, and that is gone.
type staleSpec string

func (s staleSpec) Error() string { return "the spec names " + string(s) }

var (
	errVolume       = errors.New("a volume or a read-only mount is in the way, and lacks it")
	errSharedVolume = errors.New("a volume is in the way that would pass a mount on to the host")
)

// optional is the outcome for a path that the driver works without. Whatever the image
// or a volume has in the way is passed over, but a failure of the host is not.
func optional(file string, err error) error {
	_, isObstacle := errors.AsType[obstacle](err)
	blocked := errors.Is(err, errVolume) || errors.Is(err, errSharedVolume) || errors.Is(err, pathfd.ErrTooManyNames)
	if isObstacle || blocked || pathfd.IsAbsent(err) {
		return nil
	}
	return required(file, err)
}

// required is the outcome for a path that may not be left out. The fix names whoever can fix it.
func required(file string, err error) error {
	_, isObstacle := errors.AsType[obstacle](err)
	_, isStale := errors.AsType[staleSpec](err)
	var fix string
	switch {
	case err == nil:
		return nil
	case pathfd.IsAbsent(err):
		err = obstacle("the image has a file or a broken link on the way to it")
		fix = "fix the image"
	case isObstacle:
		fix = "fix that path in the image"
	case isStale:
		fix = "run `davit generate`"
	case errors.Is(err, errVolume):
		fix = "mount that volume elsewhere, or put the file into it"
	case errors.Is(err, errSharedVolume):
		fix = "mount that volume without shared propagation, or elsewhere"
	case errors.Is(err, pathfd.ErrTooManyNames):
		fix = "make that directory writable, or smaller"
	case errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT):
		fix = "free some space where the engine keeps its containers"
	default:
		fix = "the host refused that, and dmesg may say why"
	}
	return fmt.Errorf("cannot provide %s: %w; %s", file, err, fix)
}
