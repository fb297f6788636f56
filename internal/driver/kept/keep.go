package kept

import (
	"errors"
	"fmt"
	"os"
	"path"
	"time"

	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/internal/driver/resolve"
	"github.com/davit-project/davit/internal/sys/files"
	"github.com/davit-project/davit/internal/sys/pathfd"
)

// Drift is empty while what is kept is up to date. Otherwise it is a text that changes whenever the host does.
func Drift(r rules.Rules) string {
	current, err := openRunning(r)
	if err != nil {
		return err.Error()
	}
	defer current.close()
	if current.isFresh() && current.Boot == bootOf(r) {
		return ""
	}
	return fmt.Sprint(hostStamp(r.Root, current.Watched), current.ownStamp())
}

// Keep brings what is kept up to date, and removes the generations that nobody needs.
// Whenever it fails or is killed, the last generation stays as it is.
func Keep(r rules.Rules) error {
	lock, err := files.Lock(path.Join(r.Keep, lockFile))
	if err != nil {
		return err
	}
	defer lock.Close()
	// This also makes room, if a run was killed while it copied.
	sweep(r)
	const attempts, clockStep = 3, 10 * time.Millisecond
	for attempt := 0; attempt < attempts && Drift(r) != ""; attempt++ {
		time.Sleep(time.Duration(attempt) * clockStep) // the host has changed a moment ago
		if err = renew(r); err == nil {
			sweep(r)
		}
	}
	LendFirmware(r)
	return err
}

// renew makes a generation of what a container would get now.
func renew(r rules.Rules) error {
	r, _ = split(r)
	version, err := resolve.RunningVersion(r)
	if err != nil {
		return err
	}
	began := fileTime()
	previous, _ := openCurrent(r, version) // one that is damaged is replaced
	defer previous.close()
	trace := new(resolve.Trace)
	driver, err := choose(r, resolve.Options{Version: version, With32Bit: true, Trace: trace}, previous)
	if err != nil {
		return err
	}
	defer driver.Close()
	if err := checkDir(r.Keep); err != nil {
		return err
	}
	dir, err := os.MkdirTemp(r.Keep, version+"-")
	if err != nil {
		return err
	}
	b := builder{dir: dir, driver: driver, previous: previous, trace: trace}
	if err = b.build(began); err == nil {
		err = replaceLink(path.Base(dir), path.Join(r.Keep, currentLink))
	}
	if err != nil {
		return errors.Join(err, os.RemoveAll(dir))
	}
	return nil
}

func replaceLink(target, link string) error {
	next := link + ".next"
	_ = os.Remove(next) // of a run that was killed
	if err := os.Symlink(target, next); err != nil {
		return err
	}
	copyLabel(next, next) // that of the generation, which engines may read
	return os.Rename(next, link)
}

// checkDir says why the hook could not use a generation in dir.
func checkDir(dir string) error {
	root, err := resolve.OpenOwn(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	if isNoExec(root.FD) {
		return errNoExec
	}
	return nil
}

var errNoRoom = errors.New("its file system has too little free space")

// checkRoom refuses copies that would take most of what is free, so that this feature never fills a disk.
func checkRoom(dir string, bytes int64) error {
	var stat unix.Statfs_t
	if err := unix.Statfs(dir, &stat); err != nil {
		return err
	}
	// A tmpfs without a size has no blocks.
	if stat.Blocks > 0 && stat.Bavail*uint64(stat.Bsize) < 2*uint64(bytes) {
		return fmt.Errorf("%w: a copy needs %d MiB, and as much must stay free", errNoRoom, bytes>>20+1)
	}
	return nil
}

// Check returns nil if the driver is kept, and otherwise what stands in the way, or ErrNotKept. It changes nothing.
func Check(r rules.Rules, driver *Driver) error {
	current, _ := openRunning(r)
	defer current.close()
	if current != nil && current.changedLibrary(current.records()) == "" && len(driver.Without(&current.Driver).Libraries) == 0 {
		return nil
	}
	dir := r.Keep
	for pathfd.IsAbsent(unix.Access(dir, unix.F_OK)) {
		dir = path.Dir(dir)
	}
	var stat unix.Statfs_t
	if unix.Statfs(dir, &stat) == nil && stat.Flags&unix.ST_RDONLY != 0 {
		return unix.EROFS
	}
	if err := checkDir(dir); err != nil {
		return err
	}
	var bytes int64
	for _, file := range driver.All() {
		bytes += file.Size
	}
	if err := checkRoom(dir, bytes); err != nil {
		return err
	}
	return ErrNotKept
}

// ErrNotKept means that nothing stands in the way of Keep.
var ErrNotKept = errors.New("it has not been kept yet")
