package probe

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"github.com/davit-project/davit/devices/internal/host"
	"github.com/davit-project/davit/internal/sys/hostfs"
)

// Listeners is for a program that runs for long on one host. Probers that share it read each record of the kernel's
// log once, hear uevents too, and remember the faults even if they may not store them. It keeps no device open.
// The zero value is ready, and safe for concurrent use.
type Listeners struct {
	mutex   sync.Mutex
	log     *host.KernelLog
	uevents *host.Uevents
	// nextRecord is the number after that of the last record that was read.
	nextRecord uint64
	// heard has the last report of each fault.
	heard []report
}

// Poll stores the faults that the kernel has reported on the host below root. Call it often enough that the kernel's
// log does not overflow in between. It returns a text that changes whenever the host's faults do.
func (l *Listeners) Poll(root string) string {
	root, _ = filepath.Abs(cmp.Or(root, "/")) // New reports a root that is wrong
	return fmt.Sprint(l.faults(hostfs.FS(root)))
}

// faults returns the host's faults. Without Listeners it reads the whole log, and no uevents.
func (l *Listeners) faults(root hostfs.FS) []report {
	if l == nil {
		l = new(Listeners)
		_ = l.readOnce(root) // most hosts keep the log from ordinary users, who then have what is stored
		return storeFaults(root, l.heard)
	}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	// Neither has to be there: the log and the stored faults stand in for uevents, and those for the log.
	if l.uevents == nil {
		l.uevents, _ = host.OpenUevents()
	}
	if l.log == nil {
		l.log, _ = host.OpenKernelLog(root)
	}
	// The kernel logs a line and then sends its uevent, which says more, and so has to count as the later one.
	var events []host.Uevent
	if l.uevents != nil {
		events = l.uevents.Read()
	}
	if l.log != nil {
		l.readLog()
	}
	for _, event := range events {
		l.hearUevent(event)
	}
	return storeFaults(root, l.heard)
}

func (l *Listeners) readOnce(root hostfs.FS) (err error) {
	if l.log, err = host.OpenKernelLog(root); err != nil {
		return err
	}
	defer l.log.Close()
	l.readLog()
	return nil
}

func (l *Listeners) readLog() {
	readers := []func(string) (host.Report, bool){host.WedgedByMessage}
	for _, newBackend := range builtIn {
		if reader, ok := newBackend(host.Host{}).(host.LogReader); ok {
			readers = append(readers, reader.ReadMessage)
		}
	}
	l.log.Read(func(record host.Record) {
		l.nextRecord = record.Sequence + 1
		for _, read := range readers {
			if r, found := read(record.Message); found {
				r.Time = record.Time()
				l.hear(report{r, position{Record: record.Sequence}})
			}
		}
	})
}

func (l *Listeners) hearUevent(event host.Uevent) {
	if r, found := host.WedgedByUevent(event); found {
		r.Time = time.Now()
		number, _ := strconv.ParseUint(event["SEQNUM"], 10, 64)
		l.hear(report{r, position{Record: l.nextRecord, Uevent: number}})
	}
}

func (l *Listeners) hear(r report) {
	r.Time = r.Time.UTC().Truncate(time.Second)
	l.heard = withReport(l.heard, r)
}
