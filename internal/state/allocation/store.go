package allocation

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/spec/envlist"
	"github.com/davit-project/davit/internal/sys/files"
	"github.com/davit-project/davit/internal/sys/procs"
)

// This file keeps the record on disk. Each entry is a file of its own, so a damaged one costs no other.

const (
	// maxFileBytes is above an entry with as many devices as a kind can have.
	maxFileBytes = 1 << 20
	maxFiles     = 8192
	// lockTime is far above any wait for the lock, which is held for milliseconds.
	lockTime = 10 * time.Second
	suffix   = ".json"
)

// format 1 is that of holds and reservations, which were kept for exclusive and free devices only.
var format = files.Versioned[Entry]{Newest: 2}

// Record is one host's allocations.
type Record struct {
	// containers has the sticky bit, so that rootless engines can add entries, and cannot remove another user's.
	containers string
	// partitions is root's alone, because its entries make root delete partitions, and can stop any start.
	partitions string
	// exclusive is root's alone too. It has root's entries with an exclusive device, which can stop any start.
	exclusive string
	// holds has the files of format 1, which containers that were started before an upgrade may still have.
	holds     string
	processes procs.Table
	observer  procs.Observer
}

// Open returns the record of the host below root, whose processes are in a table. It reads no entry yet.
func Open(root string, processes procs.Table) Record {
	dir := filepath.Join(cmp.Or(root, "/"), "run/davit-allocations")
	return Record{
		containers: dir + "/containers", partitions: dir + "/partitions", exclusive: dir + "/exclusive",
		holds: "/run/davit-holds", processes: processes, observer: processes.Observer(),
	}
}

// Below is Open for a host whose /proc is below root too.
func Below(root string) Record { return Open(root, procs.Below(root)) }

// Dirs returns the directories that hold the record.
func (r Record) Dirs() []string {
	return []string{filepath.Dir(r.containers), r.partitions, r.exclusive, r.containers}
}

// Prepare makes the directories, and opens the record to rootless engines.
func (r Record) Prepare() error {
	for _, dir := range r.Dirs() {
		if err := files.MkdirAll(dir); err != nil {
			return err
		}
	}
	return os.Chmod(r.containers, fs.ModeSticky|0o777)
}

// Read returns the record without waiting for the lock.
func (r Record) Read() (Table, error) {
	table, _, err := r.readAll()
	return table, err
}

// readAll takes the directories in the order in which a reservation moves through them as its container starts.
func (r Record) readAll() (table Table, spent []string, err error) {
	return r.read(r.holds, r.containers, r.exclusive, r.partitions)
}

// read also returns the files that no longer count.
func (r Record) read(dirs ...string) (table Table, spent []string, err error) {
	var all []Entry
	for _, dir := range dirs {
		entries, err := r.readDir(dir)
		if err != nil {
			return table, nil, err
		}
		all = append(all, entries...)
	}
	taken := map[string]bool{}
	for _, e := range all {
		taken[e.Token] = taken[e.Token] || e.Stage == Running
	}
	var live, leftovers []Entry
	for _, e := range all {
		switch {
		case r.lives(e) && (e.Stage != Reserved || !taken[e.Token]):
			live = append(live, e)
		case e.Partition != nil && e.Process.Boot == r.observer.Boot:
			leftovers = append(leftovers, e)
		default:
			spent = append(spent, e.files...)
		}
	}
	sharePodmanLists(live)
	table = NewTable(mergeContainers(live)...)
	table.Leftovers = leftovers
	return table, spent, nil
}

// readDir starts again if a file has gone meanwhile, because its entry may have moved on to one that was not listed.
// Only a reader without the lock meets that, and only a partition that it missed would do harm.
func (r Record) readDir(dir string) (entries []Entry, err error) {
	const attempts = 8
	for range attempts {
		var names []string
		if names, err = list(dir); err != nil {
			return nil, err
		}
		entries = lists.Map(names, func(name string) Entry { return r.readFile(dir, name) })
		if dir != r.partitions || !slices.ContainsFunc(entries, func(e Entry) bool { return e.files == nil }) {
			break
		}
	}
	return entries, nil
}

// lives is the one answer to whether an entry's container exists, or is still to come.
func (r Record) lives(e Entry) bool {
	if !r.observer.Runs(e.Process) {
		return false
	}
	if e.Stage != Reserved || time.Now().Before(e.Until) {
		return true
	}
	// A service such as podman's outlives a start that failed. While a start goes on, the runtime's arguments name it.
	return e.Container != "" && slices.ContainsFunc(r.processes.All(), func(pid int) bool {
		return slices.Contains(r.processes.Arguments(pid), e.Container)
	})
}

// mergeContainers makes one entry of those that a container's hooks have written, and orders the result.
func mergeContainers(all []Entry) (merged []Entry) {
	slices.SortStableFunc(all, func(a, b Entry) int { return a.Since.Compare(b.Since) })
	positions := map[int]int{}
	for _, e := range all {
		at, isListed := positions[e.Process.PID]
		switch {
		case e.Stage != Running:
			merged = append(merged, e)
		case !isListed || merged[at].Container != e.Container:
			positions[e.Process.PID] = len(merged)
			merged = append(merged, e)
		default:
			merged[at].Devices = Merge(append(merged[at].Devices, e.Devices...))
			merged[at].Partition = cmp.Or(merged[at].Partition, e.Partition)
			merged[at].files = append(merged[at].files, e.files...)
		}
	}
	return merged
}

// list returns the names in a directory, which need not exist.
func list(dir string) ([]string, error) {
	f, err := files.OpenUnpolled(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer f.Close()
	names, _ := f.Readdirnames(maxFiles + 1)
	if len(names) > maxFiles {
		return names, fmt.Errorf("%s has over %d files, which is the limit; see whose they are, and delete them", dir, maxFiles)
	}
	return names, nil
}

// readFile returns an entry without a process for anything else that a user has put there, and an empty one for a
// file that is gone.
func (r Record) readFile(dir, name string) Entry {
	path := dir + "/" + name
	e := Entry{files: []string{path}}
	data, err := readPlain(path, maxFileBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return Entry{}
	}
	if err != nil || !strings.HasSuffix(name, suffix) || format.Decode(path, data, &e) != nil {
		// One that lacks the suffix is still being written. It has no device yet, but must not be removed.
		return Entry{files: e.files, Process: r.processIn(name), isDamaged: strings.HasSuffix(name, suffix)}
	}
	if e.Version == 1 {
		e.Stage = Running
		if !e.Until.IsZero() {
			e.Stage = Reserved
		}
		e.Devices = lists.Map(e.Devices, func(d Device) Device { return d.With(Exclusive) })
	}
	if dir != r.partitions {
		e.Partition = nil
	}
	return e
}

// readPlain neither follows a symlink nor waits for a FIFO, because a user may have chosen the path.
func readPlain(path string, limit int64) ([]byte, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_NOCTTY, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a file", path)
	}
	return files.ReadAll(f, path, limit)
}

// A file's name starts with its process, which is so known without reading it, and also if it is damaged.
const nameFormat = "%d-%d-%d-"

// partitionTag ends the name of an entry with a partition, so that a damaged one still keeps that from others.
func partitionTag(kind, parent, id string) string {
	return "-" + envlist.Hash(kind+" "+parent+" "+id)
}

func (r Record) processIn(name string) procs.Process {
	p := procs.Process{Boot: r.observer.Boot}
	if _, err := fmt.Sscanf(name, nameFormat, &p.PID, &p.Started, &p.Namespace); err != nil {
		return procs.Process{}
	}
	return p
}

// write stores an entry, in place of the files that it was read from.
// It does not wait for the disk: the record is on a tmpfs, and no entry outlasts the boot.
func (r Record) write(e *Entry) error {
	dir := r.containers
	if e.Partition != nil || e.Stage == Partitioning {
		dir = r.partitions
	} else if e.isExclusive() && !procs.IsRootless() {
		dir = r.exclusive
	}
	e.Version = format.Newest
	data, err := json.Marshal(e)
	if err != nil {
		return err
	}
	path := dir + "/" + fmt.Sprintf(nameFormat, e.Process.PID, e.Process.Started, e.Process.Namespace) + NewToken()
	if p := e.Partition; p != nil {
		path += partitionTag(p.Kind, p.Parent, p.ID)
	}
	err = create(path, data)
	if errors.Is(err, fs.ErrNotExist) {
		if err = r.Prepare(); err == nil {
			err = create(path, data)
		}
	}
	if err == nil {
		err = unix.Rename(path, path+suffix)
	}
	if err != nil {
		_ = os.Remove(path)
		return unwritable(err)
	}
	remove(e.files)
	e.files = []string{path + suffix}
	return nil
}

// create makes a file that every user can read, whatever the umask.
func create(path string, data []byte) error {
	fd, err := unix.Open(path, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o644)
	if err != nil {
		return &fs.PathError{Op: "create", Path: path, Err: err}
	}
	defer unix.Close(fd)
	if n, err := unix.Write(fd, data); err != nil || n < len(data) {
		return &fs.PathError{Op: "write", Path: path, Err: cmp.Or(err, error(unix.ENOSPC))}
	}
	return unix.Fchmod(fd, 0o644)
}

// remove leaves another user's files, until root or that user comes by.
func remove(paths []string) {
	for _, path := range paths {
		_ = unix.Unlink(path)
	}
}

func unwritable(err error) error {
	if errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("cannot record who has the devices: %w; run `sudo davit generate` first", err)
	}
	return fmt.Errorf("cannot record who has the devices: %w", err)
}

// NewToken returns a token for a reservation. It is no secret, and crypto/rand would slow each start of the hook.
func NewToken() string { return strconv.FormatUint(rand.Uint64(), 16) }

// locked runs action with the record as it is, while nobody else chooses, takes or splits a device.
func (r Record) locked(action func(Table) error) error {
	// The lock is the directory itself, which every user can open.
	dir, err := os.Open(r.containers)
	if errors.Is(err, fs.ErrNotExist) {
		if err = r.Prepare(); err == nil {
			dir, err = os.Open(r.containers)
		}
	}
	if err != nil {
		return unwritable(err)
	}
	defer dir.Close()
	ctx, cancel := context.WithTimeout(context.Background(), lockTime)
	defer cancel()
	if err := files.AwaitLock(ctx, dir.Fd()); err != nil {
		return fmt.Errorf("%s stays locked (%w); lslocks shows by whom", r.containers, err)
	}
	table, spent, err := r.readAll()
	if err != nil {
		return err
	}
	remove(spent)
	return action(table)
}

// Sweep removes the files that no longer count, and returns what is left.
func (r Record) Sweep() (Table, error) {
	table, spent, err := r.readAll()
	// Without the lock, a file that lacks the suffix may be one that is being written.
	remove(lists.Filter(spent, func(path string) bool { return strings.HasSuffix(path, suffix) }))
	return table, err
}

// sweepSome looks at two files by chance for each start. That keeps the record near twice the number of containers
// on a host without the service. One start in many does it for all, because listing the files costs most.
func (r Record) sweepSome() {
	const starts = 16
	if rand.IntN(starts) != 0 {
		return
	}
	names, _ := list(r.containers)
	for range min(len(names), 2*starts) {
		if name := names[rand.IntN(len(names))]; !r.observer.Runs(r.processIn(name)) {
			remove([]string{r.containers + "/" + name})
		}
	}
}

// PartitionsChanged returns a value that differs after any change of partitions has begun or ended.
func (r Record) PartitionsChanged() time.Time {
	info, err := os.Stat(r.partitions)
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}
