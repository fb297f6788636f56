// Package vm tests the packages on booted hosts: real systemd, udev, cgroups, SELinux and kernel modules, in QEMU.
// The guests need no KVM and reach no network. guest/build makes them.
package vm

import (
	"bufio"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/davit-project/davit/tests/need"
	"github.com/davit-project/davit/tests/rig"
)

// patience only ends a test that hangs. Emulation on a busy machine is slow.
const patience = 10 * time.Minute

// guest is a running host. What it writes to its disk outlives a reboot, but not the test.
type guest struct {
	t       *testing.T
	release int
	dir     string
	jobs    net.Conn
	answers *bufio.Reader
	monitor net.Conn
}

// eachRelease runs a test for each guest, one at a time.
func eachRelease(t *testing.T, test func(t *testing.T, release int)) {
	for _, release := range []int{12, 13} {
		t.Run(fmt.Sprint("debian", release), func(t *testing.T) { test(t, release) })
	}
}

// boot starts a guest that has one NVIDIA card, with its driver.
func boot(t *testing.T, release int, kernelOptions ...string) guest {
	image := need.Tool(t, fmt.Sprint("guest-", release))
	g := bootKernel(t, release, kernelOptions, "-kernel", image+"/kernel", "-initrd", image+"/initrd")
	g.must(`tar -xf /share/nvidia.tar -C / --keep-directory-symlink; ldconfig`)
	return g
}

// bootKernel starts a release's disk with the kernel that QEMU's flags name.
func bootKernel(t *testing.T, release int, kernelOptions []string, flags ...string) guest {
	return bootThrough(t, exec.Command, share, release, kernelOptions, flags...)
}

// bootThrough is bootKernel with another way to run QEMU, and another folder for /share.
func bootThrough(t *testing.T, command func(string, ...string) *exec.Cmd, share func(*testing.T) string,
	release int, kernelOptions []string, flags ...string,
) guest {
	need.Root(t)
	qemu := need.Program(t, "qemu-system-x86_64")
	image := need.Tool(t, fmt.Sprint("guest-", release))
	g := guest{t: t, release: release, dir: t.TempDir()}
	listen := func(name string) *net.UnixListener {
		listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: filepath.Join(g.dir, name)})
		rig.Check(t, err)
		t.Cleanup(func() { _ = listener.Close() })
		return listener
	}
	jobs := listen("jobs")
	monitor := listen("monitor")
	options := "console=ttyS0 quiet mitigations=off no_timer_check " + strings.Join(kernelOptions, " ")
	cmd := command(qemu, "-nodefaults", "-display", "none", "-nic", "none", "-m", "2G", "-smp", "2",
		"-accel", "tcg", "-cpu", "max,-avx,-avx2,-la57", "-append", options,
		"-drive", "if=virtio,format=raw,snapshot=on,file="+image+"/disk",
		"-virtfs", "local,mount_tag=share,security_model=none,readonly=on,path="+share(t),
		"-device", "pci-testdev,addr=10", "-device", "virtio-serial",
		"-chardev", "socket,id=jobs,path="+g.dir+"/jobs", "-device", "virtserialport,chardev=jobs,name=jobs",
		"-monitor", "unix:"+g.dir+"/monitor", "-serial", "file:"+g.dir+"/console")
	cmd.Args = append(cmd.Args, flags...)
	cmd.Stderr = os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	rig.Check(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	// The time counts from here, because building the packages for the share can take minutes.
	deadline := time.Now().Add(patience)
	err := errors.Join(jobs.SetDeadline(deadline), monitor.SetDeadline(deadline))
	rig.Check(t, err)
	g.jobs, err = jobs.Accept()
	rig.Check(t, err)
	g.monitor, err = monitor.Accept()
	rig.Check(t, err)
	g.answers = bufio.NewReader(g.jobs)
	g.awaitBoot()
	return g
}

func (g guest) awaitBoot() {
	g.t.Helper()
	g.answer()
	g.must(`mount -t 9p -o ro,trans=virtio,msize=512000 share /share; systemctl is-system-running --wait || true`)
}

// reboot stops nothing first, as after a power cut. That is quick, and leaves the engines the most to do.
func (g guest) reboot() {
	g.t.Helper()
	g.must("sync")
	g.tellQEMU("system_reset")
	g.awaitBoot()
}

func (g guest) tellQEMU(command string) {
	_, err := fmt.Fprintln(g.monitor, command)
	rig.Check(g.t, err)
}

func (g guest) answer() (output string, succeeded bool) {
	g.t.Helper()
	rig.Check(g.t, g.jobs.SetReadDeadline(time.Now().Add(patience)))
	answer, err := g.answers.ReadString(0)
	if err != nil {
		console, _ := os.ReadFile(g.dir + "/console")
		g.t.Fatalf("the guest does not answer: %v\n%s", err, console[max(len(console)-4000, 0):])
	}
	status, output, _ := strings.Cut(strings.TrimSuffix(answer, "\x00"), " ")
	return output, status == "0"
}

// try runs a bash script as root, which ends at its first failure.
func (g guest) try(script string) (output string, succeeded bool) {
	g.t.Helper()
	_, err := g.jobs.Write([]byte(script + "\x00"))
	rig.Check(g.t, err)
	return g.answer()
}

func (g guest) must(script string) string {
	g.t.Helper()
	output, succeeded := g.try(script)
	if !succeeded {
		g.t.Fatalf("%s\n%s", script, output)
	}
	return output
}

// says wants each of the words in what a script prints, however it ends.
func (g guest) says(script string, words ...string) {
	g.t.Helper()
	output, _ := g.try(script)
	for _, word := range words {
		if !strings.Contains(output, word) {
			g.t.Errorf("%s\nwant %q in:\n%s", script, word, output)
			return
		}
	}
}

// eventually waits until a command succeeds.
func (g guest) eventually(command string) {
	g.t.Helper()
	g.must("for ((end = SECONDS + 90; SECONDS < end; )); do { " + command + "; } && exit; sleep 0.5; done; exit 1")
}

// step runs a part of a test. Each builds on the guest as the last one left it.
func (g guest) step(name string, part func(g guest)) {
	g.t.Run(name, func(t *testing.T) {
		g.t = t
		defer func() {
			if t.Failed() {
				log, _ := g.try("journalctl -b -o short-monotonic -n 30 -u davit")
				t.Log(log)
			}
		}()
		part(g)
	})
}

// slowStep is a step that -short leaves out.
func (g guest) slowStep(name string, part func(g guest)) {
	if !testing.Short() {
		g.step(name, part)
	}
}
