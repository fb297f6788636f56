package holds

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// container returns the hold of a new process, and a function that kills that without reaping it.
func container(t *testing.T, id string, names ...string) (Hold, func()) {
	t.Helper()
	cmd := exec.Command("sleep", "600")
	check(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	process, err := ProcessOf(cmd.Process.Pid)
	check(t, err)
	h := Hold{Container: id, Process: process}
	for _, name := range names {
		device, err := ParseDevice("a.com/gpu=" + name)
		check(t, err)
		h.Devices = append(h.Devices, device)
	}
	return h, func() {
		check(t, cmd.Process.Kill())
		check(t, unix.Waitid(unix.P_PID, process.PID, new(unix.Siginfo), unix.WEXITED|unix.WNOWAIT, nil))
	}
}

func wantRefusal(t *testing.T, err error, words string) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(err), words) {
		t.Errorf("got %v, want %q", err, words)
	}
}

func TestAHoldLastsAsLongAsItsProcess(t *testing.T) {
	dir := Dir(t.TempDir())
	first, kill := container(t, "first", "0", "1:0,1,7")
	check(t, dir.Take(first))
	check(t, dir.Take(first))
	for _, name := range []string{"0", "0:3,0,3", "1", "1:5,1,7"} {
		second, _ := container(t, "second", "2", name)
		wantRefusal(t, dir.Take(second), "container first")
	}
	// A refused container has taken nothing, and another partition is another device.
	third, _ := container(t, "third", "2", "1:1,1,8")
	check(t, dir.Take(third))
	kill()
	second, _ := container(t, "second", "0")
	check(t, dir.Take(second))
	if left, _ := os.ReadDir(string(dir)); len(left) != 2 {
		t.Errorf("two containers run, and there are %v", left)
	}
}

func TestNoLaterProcessInheritsAHold(t *testing.T) {
	for what, change := range map[string]func(*Process){
		"another boot":  func(p *Process) { p.Boot += "0" },
		"a reused ID":   func(p *Process) { p.Started += "0" },
		"no such thing": func(p *Process) { *p = Process{Boot: p.Boot} },
	} {
		dir := Dir(t.TempDir())
		old, _ := container(t, "old", "0")
		change(&old.Process)
		check(t, dir.Take(old))
		if table, err := dir.Read(); err != nil || len(table) > 0 {
			t.Errorf("%s: got %v, %v", what, table, err)
		}
	}
}

func TestAReservationEnds(t *testing.T) {
	for how, end := range map[string]func(Dir, Hold, func()){
		"with its creator":  func(_ Dir, _ Hold, kill func()) { kill() },
		"if it is canceled": func(dir Dir, _ Hold, _ func()) { dir.Cancel("T") },
		"with its container": func(dir Dir, _ Hold, _ func()) {
			own, kill := container(t, "own", "0")
			own.Token = "T"
			check(t, dir.Take(own))
			kill()
		},
		"in time": func(dir Dir, _ Hold, _ func()) {
			paths, _ := filepath.Glob(string(dir) + "/*")
			h := dir.readFile(filepath.Base(paths[0]))
			h.Until = h.Until.Add(-reservationTime - time.Second)
			check(t, format.Write(paths[0], h))
		},
	} {
		t.Log(how)
		dir := Dir(t.TempDir())
		engine, kill := container(t, "", "0")
		check(t, dir.Reserve(engine.Process, "T", func(Table) ([]Device, error) { return engine.Devices, nil }))
		other, _ := container(t, "other", "0")
		wantRefusal(t, dir.Take(other), "is creating")
		end(dir, engine, kill)
		check(t, dir.Take(other))
	}
}

func TestOneOfManyAtOnceGetsTheDevice(t *testing.T) {
	dir := Dir(t.TempDir())
	var winners atomic.Int32
	var group sync.WaitGroup
	begin := make(chan struct{})
	for range 20 {
		h, _ := container(t, "any", "0")
		group.Go(func() {
			if <-begin; dir.Take(h) == nil {
				winners.Add(1)
			}
		})
	}
	close(begin)
	if group.Wait(); winners.Load() != 1 {
		t.Errorf("%d have it", winners.Load())
	}
}

// Every user can write to the directory, and root's hook reads it.
func TestWhatAUserPlantsIsNoHold(t *testing.T) {
	dir := Dir(t.TempDir())
	elsewhere := Dir(t.TempDir())
	h, _ := container(t, "elsewhere", "0")
	check(t, elsewhere.Take(h))
	target, _ := filepath.Glob(string(elsewhere) + "/*")
	check(t, os.Symlink(target[0], string(dir)+"/link"))
	check(t, unix.Mkfifo(string(dir)+"/fifo", 0o666))
	check(t, os.MkdirAll(string(dir)+"/dir/below", 0o755))
	check(t, os.WriteFile(string(dir)+"/junk", []byte(`{"version": 1, "devices": 7`), 0o644))
	own, _ := container(t, "own", "0")
	check(t, dir.Take(own))
	if table, err := elsewhere.Read(); err != nil || len(table) != 1 {
		t.Errorf("the link's target has become %v, %v", table, err)
	}
}

func TestVersion1OpensWhole(t *testing.T) {
	dir := Dir(t.TempDir())
	h, _ := container(t, "")
	stored := fmt.Sprintf(`{"version": 1, "container": "abc", "process": {"pid": %d, "started": %q, "boot": %q},
		"devices": [{"kind": "a.com/gpu", "name": "0:1", "whole": "0", "part": "7"}]}`,
		h.Process.PID, h.Process.Started, h.Process.Boot)
	check(t, os.WriteFile(string(dir)+"/hold-A.json", []byte(stored), 0o644))
	other, _ := container(t, "other", "0:2,0,7")
	wantRefusal(t, dir.Take(other), "container abc")
}
