// Package daemons runs real container engines for tests, each on a throw-away view of this machine.
package daemons

import (
	"bufio"
	"bytes"
	"context"
	_ "embed"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/davit-project/davit/tests/need"
)

//go:embed machine.sh
var machineScript string

// patience bounds every wait. It is long because the machine may be busy.
const patience = 2 * time.Minute

// Machine is a set of mount, PID and network namespaces. In it /run is empty, and changes to /etc, /usr, /opt,
// /dev and /var's lib, log and cache are thrown away, so engines and Davit run at their usual paths.
// Other directories, the test's temporary ones among them, are shared. Its processes end with the test.
type Machine struct {
	// Env is the environment of the commands and daemons that are started from now on.
	Env []string

	tb      testing.TB
	pid     int
	scratch string
	cgroup  string
}

// NewMachine starts a Machine.
func NewMachine(tb testing.TB) *Machine {
	tb.Helper()
	return startMachine(tb)
}

// NewMachineOn starts a Machine with another distribution's root directory as its "/". All changes to that are
// thrown away. Of the real machine it sees only the temporary directory and the tools.
func NewMachineOn(tb testing.TB, root string) *Machine {
	tb.Helper()
	return startMachine(tb, root, os.TempDir(), need.ToolsDir())
}

func startMachine(tb testing.TB, scriptArgs ...string) *Machine {
	tb.Helper()
	need.Root(tb)
	need.Program(tb, "nsenter")
	need.Program(tb, "busybox")
	m := &Machine{tb: tb, scratch: tb.TempDir(), Env: []string{"PATH=/usr/sbin:/usr/bin:/sbin:/bin", "HOME=/run/home", "LC_ALL=C"}}
	init := exec.Command("sh", append([]string{"-c", machineScript, "machine", m.scratch}, scriptArgs...)...)
	init.Env = m.Env
	init.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID | syscall.CLONE_NEWNET, Unshareflags: syscall.CLONE_NEWNS}
	var complaints bytes.Buffer
	init.Stderr = &complaints
	lifeline, err := init.StdinPipe()
	m.check(err)
	stdout, err := init.StdoutPipe()
	m.check(err)
	err = init.Start()
	need.That(tb, err == nil, "needs namespaces: %v", err)
	if line, _ := bufio.NewReader(stdout).ReadString('\n'); line != "ready\n" {
		need.That(tb, false, "needs overlay mounts: %v: %s", init.Wait(), &complaints)
	}
	m.pid, m.cgroup = init.Process.Pid, "/davit-test-"+strconv.Itoa(init.Process.Pid)
	tb.Cleanup(func() {
		lifeline.Close()
		_ = init.Wait() // The kernel has ended every other process in there by now.
		m.removeCgroups()
	})
	return m
}

// Path returns the name by which the test reaches a file of the machine, such as /run/cdi.
func (m *Machine) Path(path string) string {
	return filepath.Join("/proc", strconv.Itoa(m.pid), "root", path)
}

// WriteFile makes a file in the machine, and its directories.
func (m *Machine) WriteFile(path, content string) {
	m.tb.Helper()
	m.check(os.MkdirAll(filepath.Dir(m.Path(path)), 0o755))
	m.check(os.WriteFile(m.Path(path), []byte(content), 0o644))
}

// ReadFile returns the content of a file in the machine.
func (m *Machine) ReadFile(path string) string {
	m.tb.Helper()
	data, err := os.ReadFile(m.Path(path))
	m.check(err)
	return string(data)
}

// PrependPath lets programs in dir take precedence for what is started from now on.
func (m *Machine) PrependPath(dir string) {
	i := slices.IndexFunc(m.Env, func(v string) bool { return strings.HasPrefix(v, "PATH=") })
	m.Env[i] = "PATH=" + dir + ":" + strings.TrimPrefix(m.Env[i], "PATH=")
}

// Command prepares a program to run in the machine.
func (m *Machine) Command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "nsenter", append([]string{"--target", strconv.Itoa(m.pid), "--mount", "--pid", "--net", "--"}, args...)...)
	cmd.Env, cmd.WaitDelay = m.Env, 10*time.Second
	return cmd
}

// Try runs a program in the machine and returns its standard output. The error holds all that it printed.
func (m *Machine) Try(args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	var stderr bytes.Buffer
	cmd := m.Command(ctx, args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s%s", strings.Join(args, " "), err, out, &stderr)
	}
	return string(out), err
}

// Must is Try for a program that has to succeed.
func (m *Machine) Must(args ...string) string {
	m.tb.Helper()
	out, err := m.Try(args...)
	m.check(err)
	return out
}

// Written lists the files and directories that have been made or changed in the thrown-away directories and in /run.
func (m *Machine) Written() (paths []string) {
	m.tb.Helper()
	for _, top := range []struct{ dir, as string }{{filepath.Join(m.scratch, "upper"), "/"}, {"/run", "/run"}} {
		m.check(fs.WalkDir(os.DirFS(m.Path(top.dir)), ".", func(name string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type()&fs.ModeCharDevice == 0 { // Overlays mark a deletion with such a node.
				paths = append(paths, filepath.Join(top.as, name))
			}
			return err
		}))
	}
	return paths
}

// Eventually waits until try succeeds.
func (m *Machine) Eventually(try func() error) {
	m.tb.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(50 * time.Millisecond) {
		if err := try(); err == nil {
			return
		} else if time.Now().After(deadline) {
			m.tb.Fatal(err)
		}
	}
}

// StartDaemon waits until ready succeeds, and returns a function that stops the daemon.
func (m *Machine) StartDaemon(ready func() error, args ...string) (stop func()) {
	m.tb.Helper()
	log, err := os.CreateTemp(m.tb.TempDir(), "log")
	m.check(err)
	defer log.Close()
	// nsenter passes no signal on, so the daemon notes its own process ID.
	cmd := m.Command(context.Background(), append([]string{"sh", "-c", `echo $$ >"$0.pid" && exec "$@"`, log.Name()}, args...)...)
	cmd.Stdout, cmd.Stderr = log, log
	m.check(cmd.Start())
	ended := make(chan struct{})
	go func() {
		_ = cmd.Wait() // Its log says more than its status.
		close(ended)
	}()
	stop = func() {
		select {
		case <-ended:
			return
		default:
		}
		_, _ = m.Try("sh", "-c", `kill "$(cat "$0.pid")"`, log.Name())
		select {
		case <-ended:
		case <-time.After(patience):
			m.tb.Errorf("%s does not stop", args[0])
		}
	}
	m.tb.Cleanup(func() {
		if stop(); m.tb.Failed() {
			text, _ := os.ReadFile(log.Name())
			m.tb.Logf("the log of %s ends:\n%s", args[0], text[max(0, len(text)-4000):])
		}
	})
	m.Eventually(func() error {
		select {
		case <-ended:
			m.tb.Fatalf("%s ended at its start", args[0])
		default:
		}
		return ready()
	})
	return stop
}

// removeCgroups deletes the machine's own cgroup from each hierarchy. Cgroups are not in a namespace here.
func (m *Machine) removeCgroups() {
	tops, _ := filepath.Glob("/sys/fs/cgroup/*" + m.cgroup)
	var dirs []string
	for _, top := range append(tops, "/sys/fs/cgroup"+m.cgroup) {
		_ = filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				dirs = append(dirs, path)
			}
			return nil
		})
	}
	for _, dir := range slices.Backward(dirs) {
		_ = os.Remove(dir)
	}
}

func (m *Machine) check(err error) {
	m.tb.Helper()
	if err != nil {
		m.tb.Fatal(err)
	}
}

// Cgroup is the path below which the machine's containers belong. It is removed with the machine.
func (m *Machine) Cgroup() string { return m.cgroup }
