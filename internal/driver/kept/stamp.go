package kept

import (
	"cmp"
	"encoding/binary"
	"hash/fnv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/internal/sys/pathfd"
)

// stamp is a hash of what stat says of some files. It leaves out their owners, which a user namespace shows otherwise.
type stamp uint64

func (s stamp) mix(values ...uint64) stamp {
	var buffer [40]byte
	data := binary.LittleEndian.AppendUint64(buffer[:0], uint64(s))
	for _, value := range values {
		data = binary.LittleEndian.AppendUint64(data, value)
	}
	hash := fnv.New64a()
	hash.Write(data)
	return stamp(hash.Sum64())
}

// withContent adds what a write to the file changes, and a further hard link to it does not.
func (s stamp) withContent(info pathfd.Info) stamp {
	return s.mix(info.Inode(), uint64(info.Type|info.Mode), uint64(info.Size), uint64(info.Modified))
}

// with adds what any change of the file does.
func (s stamp) with(info pathfd.Info) stamp { return s.withContent(info).mix(uint64(lastChange(info))) }

// lastChange passes over the ctime of a file with several names, because each link and unlink of Davit's own sets that.
func lastChange(info pathfd.Info) int64 {
	if info.Type == unix.S_IFREG && info.Links > 1 {
		return info.Modified
	}
	return info.Changed
}

// eachEntry describes entries below the driver's root. A missing one has only zeros.
func eachEntry(driverRoot string, entries []string, use func(pathfd.Info)) {
	root, err := pathfd.Open(cmp.Or(driverRoot, "/"))
	if err != nil {
		return
	}
	defer root.Close()
	for _, name := range entries {
		info, _ := root.StatEntry("." + name)
		use(info)
	}
}

func hostStamp(driverRoot string, entries []string) (s stamp) {
	eachEntry(driverRoot, entries, func(info pathfd.Info) { s = s.with(info) })
	return s
}

// fileTime is the clock that files get their times from. It moves in steps of some milliseconds.
func fileTime() int64 {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_REALTIME_COARSE, &now) // every Linux has this clock
	return now.Nano()
}

// settledStamp is hostStamp, unless an entry has changed since a look at the host began. Such a change may not
// be in the outcome, and one in the same step of the clock would leave the stamp as it is.
func settledStamp(driverRoot string, entries []string, began int64) (s stamp, isSettled bool) {
	isSettled = true
	eachEntry(driverRoot, entries, func(info pathfd.Info) {
		s = s.with(info)
		last := lastChange(info)
		if last%int64(time.Second) == 0 {
			last += int64(time.Second) - 1 // its file system counts whole seconds
		}
		// A time far ahead is from a clock that was wrong.
		isSettled = isSettled && (last < began || last > time.Now().Add(time.Second).UnixNano())
	})
	return s, isSettled
}
