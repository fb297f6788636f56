// Package rundavit runs the davit program for the steps that need a vendor's library, which the hook never loads.
package rundavit

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"

	"github.com/davit-project/davit/internal/sys/programs"
)

// Program is davit's file name.
const Program = "davit"

// Path returns where davit is, if it is installed.
func Path() (string, error) { return programs.Sibling(Program) }

// Env is all that davit is given: a hook without one would inherit the image's.
func Env() []string { return []string{"PATH=/usr/sbin:/usr/bin:/sbin:/bin"} }

// Call is one run of davit.
type Call struct {
	// Args start with Program.
	Args  []string
	Stdin []byte
	// Cgroup, if set, is the directory of the cgroup that davit starts in.
	Cgroup *os.File
}

// Run returns what davit printed as its result. Its own messages become the error.
func (c Call) Run() (string, error) {
	program, err := Path()
	if err != nil {
		return "", err
	}
	if !programs.IsExecutable(program) {
		return "", fmt.Errorf("%s is missing; install it beside the hook", program)
	}
	var stderr strings.Builder
	cmd := &exec.Cmd{Path: program, Args: c.Args, Env: Env(), Dir: "/", Stdin: bytes.NewReader(c.Stdin), Stderr: &stderr}
	// If the engine gives up on this hook, davit must not go on to make something that nobody gets.
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	if c.Cgroup != nil {
		cmd.SysProcAttr.UseCgroupFD = true
		cmd.SysProcAttr.CgroupFD = int(c.Cgroup.Fd())
	}
	stdout, err := cmd.Output()
	if errors.Is(err, syscall.ENOSYS) || errors.Is(err, syscall.E2BIG) && c.Cgroup != nil {
		return "", errors.New("this kernel cannot start a process in another cgroup; use Linux 5.7 or later")
	} else if err != nil {
		said := strings.NewReplacer(Program+": ", "", "\n", "; ").Replace(strings.TrimSpace(stderr.String()))
		err = errors.New(cmp.Or(said, err.Error()))
	}
	return strings.TrimSpace(string(stdout)), err
}
