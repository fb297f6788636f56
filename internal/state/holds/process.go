package holds

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/davit-project/davit/internal/sys/hostfs"
)

// Process is one process, and no later one with the same ID.
type Process struct {
	// PID is as /proc has it. A hook that runs in a container's PID namespace still sees the runtime's /proc.
	PID int `json:"pid"`
	// Started is in clock ticks since the Boot.
	Started string `json:"started"`
	Boot    string `json:"boot"`
}

// ProcessOf identifies a running process.
func ProcessOf(pid int) (Process, error) {
	p := Process{PID: pid, Started: startOf(pid), Boot: bootID()}
	if p.Started == "" {
		return p, fmt.Errorf("process %d is not running", pid)
	}
	return p, nil
}

func bootID() string { return hostfs.FS("/").BootID() }

// startOf returns "" for a process that has ended. It reads the file itself, because the hook links this package,
// and a library for /proc would slow each of its starts.
func startOf(pid int) string {
	// These count from the field after the name, which may hold spaces and parentheses. See proc_pid_stat(5).
	const state, threads, startTime = 0, 17, 19
	stat, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	// A process whose first thread has ended looks like a zombie while its other threads run.
	if len(fields) <= startTime || fields[state] == "Z" && fields[threads] == "1" {
		return ""
	}
	return fields[startTime]
}

// seesEveryProcess is false where /proc is mounted with hidepid. Other users' holds would all look ended there.
func seesEveryProcess() bool { return startOf(1) != "" }
