package procs

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/moby/sys/userns"
)

// tick is the unit of the times in /proc. Linux fixes USER_HZ at 100 on the architectures that Davit runs on.
const tick = 10 * time.Millisecond

// Process identifies one process, and no later one that gets the same ID.
type Process struct {
	PID int `json:"pid"`
	// Started is in ticks since the Boot, on the host's own clock.
	Started int64  `json:"started,string"`
	Boot    string `json:"boot"`
	// Namespace is the PID namespace in which PID counts, or 0 if that is not known.
	Namespace uint64 `json:"pidNamespace,omitempty"`
}

// Is allows one tick of difference, which a reader in a time namespace can get from rounding.
func (p Process) Is(other Process) bool {
	return p.PID == other.PID && p.Boot == other.Boot && max(p.Started-other.Started, other.Started-p.Started) <= 1
}

// Observer tells which processes of a Table run. It corrects for the namespaces that the caller is in.
type Observer struct {
	table Table
	// Boot is the kernel's ID of this boot.
	Boot string
	// namespace is the table's PID namespace. It is 0 unless the caller is in that one itself.
	namespace uint64
	// clockOffset is what the caller's time namespace adds to every start time that it reads.
	clockOffset time.Duration
}

// Observer reads what is the same for all processes.
func (t Table) Observer() Observer {
	o := Observer{table: t, Boot: strings.TrimSpace(t.read("sys/kernel/random/boot_id"))}
	var namespace syscall.Stat_t
	if t.Self() == os.Getpid() && syscall.Stat(string(t)+"/self/ns/pid", &namespace) == nil {
		o.namespace = namespace.Ino
	}
	_, line, _ := strings.Cut(t.read("self/timens_offsets"), "boottime")
	if offset := strings.Fields(line); len(offset) >= 2 {
		seconds, _ := strconv.ParseInt(offset[0], 10, 64)
		nanoseconds, _ := strconv.ParseInt(offset[1], 10, 64)
		o.clockOffset = time.Duration(seconds)*time.Second + time.Duration(nanoseconds)
	}
	return o
}

// Identify fails for a process that has ended.
func (o Observer) Identify(pid int) (Process, error) {
	// These count from the field after the name, which may hold spaces and parentheses. See proc_pid_stat(5).
	const state, threads, startTime = 0, 17, 19
	stat := o.table.readOf(pid, "stat")
	fields := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])
	// A process whose first thread has ended looks like a zombie while its other threads run.
	if len(fields) <= startTime || fields[state] == "Z" && fields[threads] == "1" {
		return Process{}, fmt.Errorf("process %d is not running", pid)
	}
	ticks, err := strconv.ParseInt(fields[startTime], 10, 64)
	// With a negative offset the kernel's unsigned sum wraps around, and this product wraps back.
	started := (time.Duration(ticks)*tick - o.clockOffset) / tick
	return Process{PID: pid, Started: int64(started), Boot: o.Boot, Namespace: o.namespace}, err
}

// Runs reports whether a process has yet to end. One that the caller cannot see counts as running,
// because whatever it holds must not be given to another.
func (o Observer) Runs(p Process) bool {
	if p.Boot != o.Boot || p.PID <= 0 {
		return false
	}
	if p.Namespace != 0 && o.namespace != 0 && p.Namespace != o.namespace {
		return true
	}
	if now, err := o.Identify(p.PID); err == nil {
		return now.Is(p)
	}
	return o.mayHide(p.PID)
}

// mayHide reports whether /proc is mounted with hidepid, and may have another user's process with this ID.
func (o Observer) mayHide(pid int) bool {
	if o.table.read("1/stat") != "" {
		return false
	}
	// From inside another PID namespace, not even a signal can tell.
	return o.namespace == 0 || errors.Is(syscall.Kill(pid, 0), syscall.EPERM)
}

// IsBeforeBoot is for a record that names no boot. It goes by the clock, which may have been set since.
func (t Table) IsBeforeBoot(moment time.Time) bool {
	var booted int64
	_, line, _ := strings.Cut(t.read("stat"), "\nbtime ")
	_, err := fmt.Sscan(line, &booted)
	return err == nil && moment.Unix() < booted
}

// IsRootless reports whether this process lacks the rights of the host's root, as under a rootless engine.
func IsRootless() bool { return os.Geteuid() != 0 || userns.RunningInUserNS() }
