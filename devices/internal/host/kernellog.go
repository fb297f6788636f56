package host

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/sys/hostfs"
)

// Report is what a message or a uevent of the kernel says of a card.
type Report struct {
	devices.Fault
	// Address is the card's place on the PCI bus.
	Address string `json:"address"`
	// Partitions, if set, blames only the card's partitions whose IDs start with it.
	Partitions string `json:"partitions,omitempty"`
	// Ended takes back the card's fault with this Code.
	Ended bool `json:"-"`
}

// KernelLog follows /dev/kmsg, which the kernel's Documentation/ABI/testing/dev-kmsg describes.
type KernelLog struct {
	fd int
	// unread is the start of a line. Only a regular file ends a read within one.
	unread []byte
}

// Record is one message of the kernel's log.
type Record struct {
	// Sequence counts the records since the boot.
	Sequence uint64
	// Message has the bytes that cannot be printed spelled out, such as \x0a.
	Message string
	uptime  time.Duration
}

// OpenKernelLog starts at the oldest record that the kernel still has.
func OpenKernelLog(root hostfs.FS) (*KernelLog, error) {
	const name = "/dev/kmsg"
	// Some containers have the console or /dev/null in its place.
	if node, isNode := root.Node(name); isNode && node.Numbers() != "1:11" {
		return nil, fmt.Errorf("%s is another device: %w", name, fs.ErrNotExist)
	}
	// An os.File would wait for the next record.
	fd, err := unix.Open(root.Path(name), unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: root.Path(name), Err: err}
	}
	return &KernelLog{fd: fd}, nil
}

// Close ends the reading.
func (l *KernelLog) Close() { _ = unix.Close(l.fd) }

// Read passes on the records that the kernel itself has logged since the last call.
func (l *KernelLog) Read(each func(Record)) {
	// A read fails unless a whole record fits.
	buffer := make([]byte, 16<<10)
	for {
		n, err := unix.Read(l.fd, buffer)
		// EPIPE means that the ring has overflowed. The next read has the oldest record that is left.
		if errors.Is(err, unix.EPIPE) || errors.Is(err, unix.EINTR) {
			continue
		} else if n <= 0 {
			return
		}
		l.unread = append(l.unread, buffer[:n]...)
		end := bytes.LastIndexByte(l.unread, '\n') + 1
		for line := range strings.Lines(string(l.unread[:end])) {
			if record, ok := parseRecord(line); ok {
				each(record)
			}
		}
		l.unread = append(l.unread[:0], l.unread[end:]...)
	}
}

// parseRecord reads "priority,sequence,microseconds,flags;message". What a process writes to the log
// never has the kernel's facility, 0, which is the priority without its three lowest bits.
func parseRecord(line string) (Record, bool) {
	header, message, hasMessage := strings.Cut(line, ";")
	var fields [3]uint64
	for i := range fields {
		var field string
		var err error
		field, header, _ = strings.Cut(header, ",")
		if fields[i], err = strconv.ParseUint(field, 10, 63); err != nil {
			return Record{}, false
		}
	}
	record := Record{Sequence: fields[1], Message: strings.TrimSuffix(message, "\n")}
	record.uptime = time.Duration(fields[2]) * time.Microsecond
	return record, hasMessage && fields[0]>>3 == 0
}

// Time is when the record was logged. The log's clock stops while the host sleeps, which makes earlier records late.
func (r Record) Time() time.Time {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // every kernel has that clock
	return time.Now().Add(min(r.uptime-time.Duration(now.Nano()), 0))
}
