package hookcall

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"

	"tags.cncf.io/container-device-interface/specs-go"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/internal/state/allocation"
	"github.com/davit-project/davit/internal/sys/programs"
	"github.com/davit-project/davit/internal/text/devicename"
)

// The hook loads no vendor library, so it has the davit program do whatever needs a driver.
const (
	// Davit is that program's file name.
	Davit = "davit"
	// JobCommand is its hidden command, which reads a Job as JSON on standard input, and prints a Result.
	JobCommand = "hook-job"

	releaseCommand = "release"
)

// Job is one piece of work for davit. Exactly one of its pointers is set.
// Nothing stores a Job, because the two programs are installed together.
type Job struct {
	Host   Host
	Limit  *LimitJob  `json:",omitempty"`
	Choose *ChooseJob `json:",omitempty"`
	Split  *SplitJob  `json:",omitempty"`
}

// Host makes davit look at the host that a spec was made of, and renew that spec.
type Host struct {
	Root string
	// ConfigFile is empty for the default.
	ConfigFile string
	SpecDir    string
}

// LimitJob sets one container's memory limits on one kind's devices.
type LimitJob struct {
	// Rules say where the driver is. They may come from a program with another config than the host's.
	Rules rules.Rules
	// Cgroup holds the container and nothing else. It is empty on a host with cgroup v1.
	Cgroup string
	Limits []Limit
}

// Limit holds for each device that has one of Nodes, which are paths in the container.
type Limit struct {
	devices.MemoryLimit
	Nodes []string
}

// ChooseJob reserves some free devices of a kind.
type ChooseJob struct {
	allocation.Reservation
	Kind  devicename.Kind
	Count int
	// Beside are those that the container gets anyway.
	Beside []allocation.Device
	// UserStateDir takes the place of the config's state_dir for a rootless engine, which cannot write there.
	UserStateDir string
}

// SplitJob makes a partition for a container, on the first of the Parents that has room.
type SplitJob struct {
	allocation.Reservation
	Kind     devicename.Kind
	Template string
	Parents  []string
}

// Result is what a Job has reserved.
type Result struct {
	Devices []allocation.Device
	// Names are those of the same devices in the spec. Deleting another partition changes none of them.
	Names []string
}

// davitEnv is all that davit is given: a hook without an environment would inherit the image's.
func davitEnv() []string { return []string{"PATH=/usr/sbin:/usr/bin:/sbin:/bin"} }

// ReleaseArgs returns the command line that gives back the partition with a token.
func (h Host) ReleaseArgs(token string) []string {
	args := []string{Davit, "--root=" + h.Root}
	if h.ConfigFile != "" {
		args = append(args, "--config="+h.ConfigFile)
	}
	return append(args, "partition", releaseCommand, "--output-dir="+h.SpecDir, token)
}

// ReleaseHook returns the poststop hook with those arguments.
func ReleaseHook(args []string) (specs.Hook, error) {
	const timeoutSeconds = 120
	path, err := programs.Sibling(Davit)
	return specs.Hook{HookName: "poststop", Path: path, Args: args, Env: davitEnv(), Timeout: new(timeoutSeconds)}, err
}

// Release runs that command line now.
func Release(args []string) error {
	_, err := runDavit(args, nil, nil)
	return err
}

// Run has davit do the job, in the cgroup with this directory unless that is nil. davit's messages become the error.
func (j Job) Run(cgroup *os.File) (result Result, err error) {
	input, err := json.Marshal(j)
	if err != nil {
		return result, err
	}
	output, err := runDavit([]string{Davit, JobCommand}, input, cgroup)
	if err == nil {
		err = json.Unmarshal(output, &result)
	}
	return result, err
}

// List has davit ask a kind's driver for its devices, on the host below a root.
func List(root, kind string) ([]devices.Device, error) {
	output, err := runDavit([]string{Davit, "--root=" + root, "list", "--json", "--kind=" + kind}, nil, nil)
	var inventory devices.Inventory
	if err == nil {
		err = json.Unmarshal(output, &inventory)
	}
	return inventory.Devices, err
}

func runDavit(args []string, input []byte, cgroup *os.File) ([]byte, error) {
	program, err := programs.Sibling(Davit)
	if err != nil {
		return nil, err
	}
	if !programs.IsExecutable(program) {
		return nil, fmt.Errorf("%s is missing; install it beside the hook", program)
	}
	var stderr strings.Builder
	cmd := &exec.Cmd{
		Path: program, Args: args, Env: davitEnv(), Dir: "/",
		Stdin: bytes.NewReader(input), Stderr: &stderr,
		// If the engine gives up on this hook, davit must not go on to make something that nobody gets.
		SysProcAttr: &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM},
	}
	if cgroup != nil {
		cmd.SysProcAttr.UseCgroupFD = true
		cmd.SysProcAttr.CgroupFD = int(cgroup.Fd())
	}
	output, err := cmd.Output()
	if errors.Is(err, syscall.ENOSYS) || errors.Is(err, syscall.E2BIG) && cgroup != nil {
		return nil, errors.New("this kernel cannot start a process in another cgroup; use Linux 5.7 or later")
	} else if err != nil {
		said := strings.NewReplacer(Davit+": ", "", "\n", "; ").Replace(strings.TrimSpace(stderr.String()))
		return nil, errors.New(cmp.Or(said, err.Error()))
	}
	return output, nil
}
