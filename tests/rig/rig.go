// Package rig puts Davit's real programs, a simulated host and a real engine together for a test.
package rig

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/davit-project/davit/tests/daemons"
	"github.com/davit-project/davit/tests/need"
	"github.com/davit-project/davit/tests/sim"
)

// OldKernelHook returns a davit-hook that is denied the calls that kernels after 4.18 added.
func OldKernelHook(tb testing.TB) string {
	tb.Helper()
	built, err := sim.Compile("oldkernel.c", "-static", fmt.Sprintf("-DPROGRAM=%q", Bin(tb, "davit-hook")))
	Check(tb, err)
	dir := &sim.Host{Root: Dir(tb)}
	dir.Copy(built, "davit-hook")
	Check(tb, dir.Err())
	return dir.Path("davit-hook")
}

// Dir returns a temporary directory that every user may enter.
func Dir(tb testing.TB) string {
	tb.Helper()
	dir := tb.TempDir()
	Check(tb, errors.Join(os.Chmod(filepath.Dir(dir), 0o755), os.Chmod(dir, 0o755)))
	return dir
}

// Check ends the test at an error.
func Check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// Scenario loads one of the scenarios of package sim.
func Scenario(tb testing.TB, name string) sim.Scenario {
	tb.Helper()
	scenario, err := sim.Load(name)
	Check(tb, err)
	return scenario
}

// Host builds a simulated host. An error in a later change to it fails the test too.
func Host(tb testing.TB, scenario sim.Scenario) *sim.Host {
	tb.Helper()
	need.Root(tb)
	need.Program(tb, "gcc")
	host, err := sim.Build(Dir(tb), scenario)
	return watched(tb, host, err)
}

// PlayKernel acts on writes to a simulated host's sysfs until the test ends.
func PlayKernel(tb testing.TB, host *sim.Host) {
	ctx, stop := context.WithCancel(context.Background())
	var group sync.WaitGroup
	group.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
			host.Settle()
		}
	})
	tb.Cleanup(func() { stop(); group.Wait() })
}

// Image builds a fresh container root.
func Image(tb testing.TB, image sim.Image) *sim.Host {
	tb.Helper()
	need.Program(tb, "busybox")
	need.Program(tb, "musl-gcc")
	root, err := sim.BuildImage(Dir(tb), image)
	return watched(tb, root, err)
}

func watched(tb testing.TB, host *sim.Host, err error) *sim.Host {
	tb.Helper()
	Check(tb, err)
	tb.Cleanup(func() {
		if err := host.Err(); err != nil {
			tb.Error(err)
		}
	})
	return host
}

// Result is how a program ended.
type Result struct {
	Stdout, Stderr string
	Status         int
}

// Run runs a prepared command to its end.
func Run(tb testing.TB, cmd *exec.Cmd) Result {
	tb.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil && cmd.ProcessState == nil {
		tb.Fatal(err)
	}
	return Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// Want ends the test unless the program ended with this status and printed each of the words.
func (r Result) Want(tb testing.TB, status int, words ...string) Result {
	tb.Helper()
	if r.Status != status || slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(r.Stdout+r.Stderr, word) }) {
		tb.Fatalf("want status %d and %q, got status %d\nstdout: %s\nstderr: %s", status, words, r.Status, r.Stdout, r.Stderr)
	}
	return r
}

func davitArgs(tb testing.TB, host *sim.Host, args []string) []string {
	return append([]string{Bin(tb, "davit"), "--root", host.Root, "--config", host.ConfigFile()}, args...)
}

// DavitCommand prepares davit to run on a simulated host. Give generate an --output-dir.
func DavitCommand(tb testing.TB, host *sim.Host, args ...string) *exec.Cmd {
	args = davitArgs(tb, host, args)
	return exec.Command(args[0], args[1:]...)
}

// Davit runs a DavitCommand.
func Davit(tb testing.TB, host *sim.Host, args ...string) Result {
	tb.Helper()
	return Run(tb, DavitCommand(tb, host, args...))
}

// Rig is a simulated host whose specs go to the /run/cdi of a throw-away machine.
type Rig struct {
	*daemons.Machine
	Host *sim.Host

	tb     testing.TB
	podman daemons.Podman
	// asUser runs podman rootless.
	asUser []string
}

// New returns a rig with podman.
func New(tb testing.TB, scenario sim.Scenario) *Rig {
	tb.Helper()
	return WithPodman(tb, daemons.NewPodman(tb), scenario)
}

// WithPodman is New for another podman.
func WithPodman(tb testing.TB, podman daemons.Podman, scenario sim.Scenario) *Rig {
	tb.Helper()
	r := On(tb, podman.Machine, scenario)
	r.podman = podman
	return r
}

// On returns a rig on another engine's machine. The host's config becomes the machine's /etc/davit.
func On(tb testing.TB, machine *daemons.Machine, scenario sim.Scenario) *Rig {
	tb.Helper()
	r := &Rig{Machine: machine, Host: Host(tb, scenario), tb: tb}
	r.Must("ln", "-s", filepath.Dir(r.Host.ConfigFile()), "/etc/davit")
	return r
}

// Exec runs a program in the machine.
func (r *Rig) Exec(args ...string) Result {
	r.tb.Helper()
	return Run(r.tb, r.Command(context.Background(), args...))
}

// Davit runs davit in the machine, on the simulated host.
func (r *Rig) Davit(args ...string) Result {
	r.tb.Helper()
	return r.Exec(davitArgs(r.tb, r.Host, args)...)
}

// Generate writes the specs, which must succeed.
func (r *Rig) Generate(flags ...string) *Rig {
	r.tb.Helper()
	r.Davit(append([]string{"generate"}, flags...)...).Want(r.tb, 0)
	return r
}

// Install puts Davit's programs into the machine's /usr/bin, with those of some further names that davit-nvidia-compat has.
func (r *Rig) Install(toolkitNames ...string) *Rig {
	r.tb.Helper()
	r.Must("cp", Bin(r.tb, "davit"), Bin(r.tb, "davit-hook"), Bin(r.tb, "davit-runtime"), "/usr/bin")
	for _, name := range toolkitNames {
		program := cmp.Or(map[string]string{"nvidia-ctk": "davit", "nvidia-container-runtime": "davit-runtime"}[name], "davit-hook")
		r.Must("ln", "-s", program, "/usr/bin/"+name)
	}
	return r
}

// ToolkitNames are the main programs of davit-nvidia-compat.
var ToolkitNames = strings.Fields("nvidia-ctk nvidia-container-runtime nvidia-container-runtime-hook nvidia-cdi-hook nvidia-container-cli")

// AsUser returns a command line for the user of a rootless rig.
func (r *Rig) AsUser(args ...string) []string { return slices.Concat(r.asUser, args) }
