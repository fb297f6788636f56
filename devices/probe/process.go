package probe

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/davit-project/davit/internal/sys/programs"
)

// process is one run of a back end.
type process struct {
	cmd      *exec.Cmd
	socket   *os.File
	requests *json.Encoder
	replies  chan reply
	killed   chan struct{}
	exited   chan struct{}
	output   *output
	// library is the last one that the back end began to load.
	library string
}

func startProcess(s source) (*process, error) {
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC|syscall.SOCK_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	ours := os.NewFile(uintptr(pair[0]), "back end")
	theirs := os.NewFile(uintptr(pair[1]), "parent")
	defer theirs.Close()

	p := &process{
		socket:   ours,
		requests: json.NewEncoder(ours),
		replies:  make(chan reply),
		killed:   make(chan struct{}),
		exited:   make(chan struct{}),
		output:   &output{kind: s.Kind},
		library:  "its back end",
	}
	// This path is the running program even after a package upgrade has replaced the file.
	p.cmd = exec.Command("/proc/self/exe", programs.BackendFlag, s.Kind)
	p.cmd.Args[0] = os.Args[0]
	p.cmd.ExtraFiles = []*os.File{theirs}
	p.cmd.Stdout = p.output
	p.cmd.Stderr = p.output
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	p.cmd.WaitDelay = 100 * time.Millisecond
	if err := p.cmd.Start(); err != nil {
		return nil, errors.Join(err, ours.Close())
	}
	go func() {
		_ = p.cmd.Wait() // causeOfDeath reads the status
		close(p.exited)
	}()
	go p.readReplies(json.NewDecoder(ours))
	_ = p.requests.Encode(s) // a failure shows as the end of the replies
	return p, nil
}

func (p *process) readReplies(in *json.Decoder) {
	defer close(p.replies)
	for {
		var message reply
		if in.Decode(&message) != nil {
			return
		}
		select {
		case p.replies <- message:
		case <-p.killed:
			return
		}
	}
}

// kill does not wait: a process that is stuck in a driver may never end.
func (p *process) kill() {
	close(p.killed)
	select {
	case <-p.exited:
	default:
		_ = syscall.Kill(-p.cmd.Process.Pid, syscall.SIGKILL)
	}
	p.socket.Close()
}

func (p *process) endsSoon() bool {
	select {
	case <-p.exited:
		return true
	case <-time.After(time.Second):
		return false
	}
}

// causeOfDeath completes a sentence about the library.
func (p *process) causeOfDeath() error {
	const fix = "reinstall it, or switch the kind off in the config"
	if !p.endsSoon() {
		return errors.New("broke the connection to Davit; " + fix)
	}
	said := p.output.String()
	// Go catches a library's fatal signal, prints its name, and exits.
	for line := range strings.Lines(said) {
		if strings.HasPrefix(line, "SIG") && strings.Contains(line, ": ") {
			return fmt.Errorf("crashed (%s); %s", strings.TrimSpace(line), fix)
		}
	}
	if status, ok := p.cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return fmt.Errorf("crashed (%s); %s", status.Signal(), fix)
	}
	said, _, _ = strings.Cut(strings.TrimSpace(said), "\n")
	if said != "" {
		said = fmt.Sprintf(" after printing %.200q", said)
	}
	return fmt.Errorf("called exit with status %d%s; %s", p.cmd.ProcessState.ExitCode(), said, fix)
}

// output logs the start of what a child prints, and drops the rest.
type output struct {
	kind  string
	mutex sync.Mutex
	kept  bytes.Buffer
}

func (o *output) Write(b []byte) (int, error) {
	const limit = 64 << 10
	o.mutex.Lock()
	defer o.mutex.Unlock()
	part := b[:min(len(b), limit-o.kept.Len())]
	o.kept.Write(part)
	for line := range bytes.Lines(part) {
		slog.With("kind", o.kind).Debug(string(bytes.TrimSpace(line)))
	}
	return len(b), nil
}

func (o *output) String() string {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	return o.kept.String()
}
