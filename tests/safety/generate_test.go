package safety

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"
	"tags.cncf.io/container-device-interface/pkg/cdi"

	"github.com/davit-project/davit/tests/need"
	"github.com/davit-project/davit/tests/rig"
	"github.com/davit-project/davit/tests/sim"
)

// wholeSpecs fails unless the engines' own library takes both kinds' specs.
func wholeSpecs(dir string) error {
	for _, name := range []string{"davit-nvidia.com-gpu.json", "davit-vendor.com-gpu.json"} {
		if _, err := cdi.ReadSpec(filepath.Join(dir, name), 0); err != nil {
			return err
		}
	}
	return nil
}

// filesOfTwoKinds counts the spec directory's files on a host with two kinds, so that a leftover shows.
const filesOfTwoKinds = 5

func TestGenerateKilledAtEachStep(t *testing.T) {
	t.Parallel()
	strace, dir := need.Program(t, "strace"), t.TempDir()
	host := rig.Host(t, sim.Scenario{NVIDIA: &sim.NVIDIA{GPUs: 2}, Declared: &sim.Declared{Numbers: []int{0}}})
	generate := func(hook string) []string {
		return rig.DavitCommand(t, host, "generate", "--output-dir", dir, "--hook-path", hook).Args
	}
	for _, call := range []string{"flock", "write", "fchmod", "fsync", "renameat"} {
		kills := 0
		for killed := true; killed; kills++ {
			rig.Davit(t, host, "generate", "--output-dir", dir).Want(t, 0)
			if entries, _ := os.ReadDir(dir); len(entries) != filesOfTwoKinds {
				t.Fatalf("after a kill at %s and a new run, the directory has %v", call, entries)
			}
			inject := fmt.Sprintf("--inject=%s:signal=KILL:when=%d", call, kills+1)
			killed = exec.Command(strace, append([]string{"-f", "--detach-on=execve", "-o", os.DevNull, inject}, generate("/other")...)...).Run() != nil
			if err := wholeSpecs(dir); err != nil {
				t.Fatalf("killed at %s number %d: %v", call, kills+1, err)
			}
		}
		if kills < 2 {
			t.Errorf("generate was never killed at %s", call)
		}
	}
	// strace counts calls for each thread, so the loop may pass over one. This kills at any write into a spec itself.
	inPlace := []string{"-f", "--detach-on=execve", "-o", os.DevNull, "-P", dir + "/davit-vendor.com-gpu.json", "--inject=write:signal=KILL"}
	if err := errors.Join(exec.Command(strace, append(inPlace, generate("/third")...)...).Run(), wholeSpecs(dir)); err != nil {
		t.Errorf("generate wrote into a spec that engines may be reading: %v", err)
	}
}

// A kill cannot show this, because the kernel still writes its cache out. A loss of power would.
func TestASpecReachesTheDiskBeforeItsNameDoes(t *testing.T) {
	t.Parallel()
	host, dir, trace := rig.Host(t, rig.Scenario(t, "declared")), t.TempDir(), t.TempDir()+"/trace"
	flags := []string{"-f", "--detach-on=execve", "--decode-fds=path", "--trace=fsync,/^rename", "-o", trace}
	generate := rig.DavitCommand(t, host, "generate", "--output-dir", dir).Args
	rig.Run(t, exec.Command(need.Program(t, "strace"), append(flags, generate...)...)).Want(t, 0)
	calls, err := os.ReadFile(trace)
	rig.Check(t, err)
	rename := regexp.MustCompile(`rename.*?"(.+?)".*"` + regexp.QuoteMeta(dir+"/davit-vendor.com-gpu.json"))
	at := rename.FindSubmatchIndex(calls)
	if at == nil {
		t.Fatalf("the spec was not renamed into place:\n%s", calls)
	}
	before, temporary, after := string(calls[:at[0]]), string(calls[at[2]:at[3]]), string(calls[at[1]:])
	after, _, _ = strings.Cut(after, " rename")
	if !strings.Contains(before, "<"+temporary+">") || !strings.Contains(after, "<"+dir+">") {
		t.Errorf("want an fsync of the file before its rename, and one of the directory after it:\n%s", calls)
	}
}

func TestGenerateWaitsForTheLock(t *testing.T) {
	t.Parallel()
	host, dir := rig.Host(t, rig.Scenario(t, "declared")), t.TempDir()
	lock, err := os.Create(dir + "/.davit-lock")
	rig.Check(t, err)
	defer lock.Close()
	rig.Check(t, unix.Flock(int(lock.Fd()), unix.LOCK_EX))
	cmd, ended := rig.DavitCommand(t, host, "generate", "--output-dir", dir), make(chan error, 1)
	rig.Check(t, cmd.Start())
	go func() { ended <- cmd.Wait() }()
	waiting := regexp.MustCompile(fmt.Sprintf(`-> FLOCK .* %d `, cmd.Process.Pid))
	for locks := []byte(nil); !waiting.Match(locks); locks, _ = os.ReadFile("/proc/locks") {
		select {
		case err := <-ended:
			t.Fatalf("generate ended while another held the lock: %v", err)
		case <-time.After(10 * time.Millisecond):
		}
	}
	// It looks at the host only once it has the lock, so the run that writes last has the newest view.
	host.Node("/dev/vendor77", 240, 77)
	rig.Check(t, unix.Flock(int(lock.Fd()), unix.LOCK_UN))
	rig.Check(t, <-ended)
	if spec, _ := os.ReadFile(dir + "/davit-vendor.com-gpu.json"); !strings.Contains(string(spec), "vendor77") {
		t.Error("the spec is of the host as it was before the wait")
	}
}

func TestGenerateOnAFullDisk(t *testing.T) {
	t.Parallel()
	s := newScene(t, modes[0])
	s.Must("mount", "-t", "tmpfs", "-o", "size=128k", "small", "/run/cdi")
	s.Generate()
	s.Must("sh", "-c", "cat /dev/zero >/run/cdi/filler; true")
	list := s.Must("sh", "-c", "cd /run/cdi; ls -A; cksum *.json")
	s.Davit("generate", "--hook-path=/other").Want(t, 1, "no space left on device")
	s.Davit("generate", "--format=yaml").Want(t, 1, "no space left on device")
	if after := s.Must("sh", "-c", "cd /run/cdi; ls -A; cksum *.json"); after != list {
		t.Errorf("the directory had\n%s\nand has\n%s", list, after)
	}
	s.expect(bothLoaders(t), rig.Answers{loadCUDA: hostCUDA})
}

func TestTwentyGeneratesWhileContainersStart(t *testing.T) {
	t.Parallel()
	s := newScene(t, modes[0])
	var writers, readers sync.WaitGroup
	var done atomic.Bool
	for i := range 20 {
		writers.Go(func() {
			if result := s.Davit("generate", fmt.Sprint("--cdi-version=0.", 5+i%3, ".0")); result.Status != 0 {
				t.Errorf("generate: %s", result.Stderr)
			}
		})
	}
	readers.Go(func() {
		for !done.Load() && !t.Failed() {
			if err := wholeSpecs(s.Path("/run/cdi")); err != nil {
				t.Error(err)
			}
		}
	})
	go func() {
		writers.Wait()
		done.Store(true)
	}()
	defer readers.Wait()
	for root := bothLoaders(t); !done.Load(); {
		s.expect(root, rig.Answers{loadCUDA: hostCUDA})
	}
	if names := strings.Fields(s.Must("ls", "-A", "/run/cdi")); len(names) != filesOfTwoKinds {
		t.Errorf("the directory has %v", names)
	}
}
