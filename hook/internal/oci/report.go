package oci

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/internal/sys/pathfd"
	"github.com/davit-project/davit/internal/sys/procs"
	"github.com/davit-project/davit/internal/text"
)

// ReportError prints one line where the engine will show it. crun and podman give their hooks
// /dev/null for output, so then the line goes to the parent's own standard error.
func ReportError(program string, err error) {
	line := program + ": " + text.Line(err.Error()) + "\n"
	ours, _ := os.Stderr.Stat()
	if null, _ := os.Stat(os.DevNull); !os.SameFile(ours, null) {
		fmt.Fprint(os.Stderr, line)
		return
	}
	parent := procs.Host.Parent(procs.Host.Self())
	log := parentLog(parent)
	if stderr := parentFile(parent, 2); stderr != nil {
		defer stderr.Close()
		fmt.Fprint(stderr, line)
	} else if log != nil {
		log = replaceIfEmpty(log)
	}
	// podman shows the log's record if that is the only one, and otherwise the runtime's standard error.
	if log != nil {
		defer log.Close()
		WriteRuntimeLog(log, program, err)
	}
}

// replaceIfEmpty puts a new file in the place of an empty log, so that the runtime's own record goes to the old one.
// That is the only way to the engine where SELinux keeps a hook from the runtime's standard error.
func replaceIfEmpty(log *os.File) *os.File {
	path, _ := pathfd.FD(log.Fd()).RealPath()
	opened, _ := log.Stat()
	info, _ := os.Lstat(path)
	if !os.SameFile(info, opened) || !info.Mode().IsRegular() || info.Size() > 0 || os.Remove(path) != nil {
		return log
	}
	log.Close()
	log, _ = os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode())
	return log
}

// parentFile borrows a descriptor, or opens its file anew where the kernel cannot lend it.
func parentFile(parent int, fd int) *os.File {
	if process, err := unix.PidfdOpen(os.Getppid(), 0); err == nil {
		defer unix.Close(process)
		if borrowed, err := unix.PidfdGetfd(process, fd, 0); err == nil {
			return os.NewFile(uintptr(borrowed), "parent")
		}
	}
	f, _ := os.OpenFile(procs.Host.Path(parent, "fd/"+strconv.Itoa(fd)), os.O_WRONLY|os.O_APPEND|unix.O_NONBLOCK, 0)
	return f
}

// parentLog returns the file that the parent was given as --log.
func parentLog(parent int) *os.File {
	const firstFree, searched = 3, 16
	log := ParseCommand(procs.Host.Arguments(parent)[1:]).Log
	for fd := firstFree; log != "" && fd < searched; fd++ {
		if target, _ := os.Readlink(procs.Host.Path(parent, "fd/"+strconv.Itoa(fd))); target == log {
			return parentFile(parent, fd)
		}
	}
	return nil
}

// WriteRuntimeLog writes an error as runtimes do in their logs, where engines look for it.
func WriteRuntimeLog(log io.Writer, program string, err error) {
	_ = json.NewEncoder(log).Encode(map[string]string{
		"level": "error", "msg": program + ": " + text.Line(err.Error()), "time": time.Now().UTC().Format(time.RFC3339),
	})
}

// LogInjection adds a line to the config's log_file, if there is one. It never stops a start.
func LogInjection(file, format string, args ...any) {
	if file == "" {
		return
	}
	const flags = os.O_WRONLY | os.O_APPEND | os.O_CREATE | unix.O_NOFOLLOW | unix.O_NONBLOCK
	if log, err := os.OpenFile(file, flags, 0o640); err == nil {
		defer log.Close()
		fmt.Fprintln(log, time.Now().UTC().Format(time.RFC3339), text.Line(fmt.Sprintf(format, args...)))
	}
}
