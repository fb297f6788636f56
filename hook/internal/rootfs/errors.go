package rootfs

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/internal/sys/pathfd"
)

// obstacle is something of the image's or the user's at the path where a driver's file belongs.
type obstacle struct{ what, fix string }

func (o obstacle) Error() string { return o.what }

const fixThePath = "fix that path in the image"

var (
	errDirInTheWay     = obstacle{"it is a directory, where the driver has a file", fixThePath}
	errKernelInterface = obstacle{"it leads into /proc, /sys or their like", fixThePath}
	errSystemDir       = obstacle{"a link in the image leads it onto a system directory", fixThePath}
	errSwapped         = obstacle{"it changed while the hook ran", fixThePath}
	errNoWay           = obstacle{"the image has a file or a broken link on the way to it", "fix the image"}
	errVolume          = obstacle{"a volume or a read-only mount is in the way, and lacks it",
		"mount that volume elsewhere, or put the file into it"}
	errSharedVolume = obstacle{"a volume is in the way that would pass a mount on to the host",
		"mount that volume without shared propagation, or elsewhere"}
)

// staleSpec is a path of the host that a spec names, and that is gone.
type staleSpec string

func (s staleSpec) Error() string { return "the spec names " + string(s) }

// optional is the outcome for a path that the driver works without. Whatever the image
// or a volume has in the way is passed over, but a failure of the host is not.
func optional(file string, err error) error {
	_, isObstacle := errors.AsType[obstacle](err)
	if isObstacle || errors.Is(err, pathfd.ErrTooManyNames) || pathfd.IsAbsent(err) {
		return nil
	}
	return required(file, err)
}

// required is the outcome for a path that may not be left out. The fix names whoever can fix it.
func required(file string, err error) error {
	if pathfd.IsAbsent(err) {
		err = errNoWay
	}
	inTheWay, isObstacle := errors.AsType[obstacle](err)
	_, isStale := errors.AsType[staleSpec](err)
	var fix string
	switch {
	case err == nil:
		return nil
	case isObstacle:
		fix = inTheWay.fix
	case isStale:
		fix = "run `davit generate`"
	case errors.Is(err, pathfd.ErrTooManyNames):
		fix = "make that directory writable, or smaller"
	case errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT):
		fix = "free some space where the engine keeps its containers"
	default:
		fix = "the host refused that, and dmesg may say why"
	}
	return fmt.Errorf("cannot provide %s: %w; %s", file, err, fix)
}
