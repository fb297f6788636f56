package prestart

import (
	"fmt"
	"os"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/tests/need"
)

var someDevices = []cgroupRule{
	{Type: "c", Major: new(int64(195)), Minor: new(int64(0)), Access: "rwm"},
	{Type: "b", Major: new(int64(8)), Minor: new(int64(1)), Access: "r"},
}

func TestOnlyAScopeThatRestrictsDevicesIsTold(t *testing.T) {
	for policy, want := range map[string]string{
		"strict": "set-property --runtime -- a.scope DeviceAllow=/dev/char/195:0 rwm DeviceAllow=/dev/block/8:1 r\n",
		"auto":   "",
	} {
		dir := t.TempDir()
		script := "#!/bin/sh\nif [ $1 = show ]; then echo DevicePolicy=" + policy + "; else echo \"$@\" >$0.log; fi"
		if err := os.WriteFile(dir+"/systemctl", []byte(script), 0o755); err != nil {
			t.Fatal(err)
		}
		t.Setenv("PATH", dir)
		err := scope("/a.scope").allow(someDevices)
		if got, _ := os.ReadFile(dir + "/systemctl.log"); err != nil || string(got) != want {
			t.Errorf("%s: got %q, %v", policy, got, err)
		}
	}
}

func TestAPinnedFilterIsReplacedByAWiderOne(t *testing.T) {
	need.Root(t)
	// This file system is mounted nowhere.
	system, err := unix.Fsopen("bpf", unix.FSOPEN_CLOEXEC)
	need.That(t, err == nil, "needs the BPF file system: %v", err)
	defer unix.Close(system)
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	check(unix.FsconfigCreate(system))
	dir, err := unix.Fsmount(system, unix.FSMOUNT_CLOEXEC, 0)
	check(err)
	defer unix.Close(dir)
	path := fmt.Sprintf("/proc/self/fd/%d/a_scope", dir)
	denyAll, err := load([]instruction{
		{code: unix.BPF_ALU64 | unix.BPF_MOV | unix.BPF_K}, {code: unix.BPF_JMP | unix.BPF_EXIT},
	})
	check(err)
	defer unix.Close(denyAll)
	_, err = pinning(unix.BPF_OBJ_PIN, path, denyAll)
	check(err)

	check(widenPinned(path, someDevices))
	pinned, err := pinning(unix.BPF_OBJ_GET, path, 0)
	check(err)
	defer unix.Close(pinned)
	code, err := instructionsOf(pinned)
	check(err)
	if want := prologue(someDevices); !slices.Equal(code[:min(len(code), len(want))], want) {
		t.Errorf("got %v", code)
	}
}
