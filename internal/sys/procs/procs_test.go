package procs

import (
	"os"
	"strings"
	"testing"
)

var id, other = strings.Repeat("a1", 32), strings.Repeat("b2", 32)

func TestContainerOf(t *testing.T) {
	for cgroups, want := range map[string]string{
		"0::/machine.slice/libpod-" + id + ".scope/container":                       id,
		"0::/system.slice/docker-" + id + ".scope":                                  id,
		"5:pids:/\n4:memory:/docker/" + id + "\n":                                   id,
		"0::/kubepods.slice/kubepods-pod1_2.slice/cri-containerd-" + id + ".scope":  id,
		"0::/system.slice/containerd.service/kubepods-x.slice:cri-containerd:" + id: id,
		"0::/kubepods/burstable/pod7/crio-" + id + "/docker/" + other:               id,
		"0::/machine.slice/libpod-conmon-" + id + ".scope":                          "",
		"0::/user.slice/user-1000.slice/session-3.scope":                            "",
	} {
		if got := containerOf(cgroups); got != want {
			t.Errorf("%q gives %q, want %q", cgroups, got, want)
		}
	}
}

func TestStarted(t *testing.T) {
	if Below("/").Started(os.Getpid()) == "" {
		t.Error("this process has no start time")
	}
	fields := " 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 777 20"
	if got := startTime("9 (a) S (b) S" + fields); got != "777" {
		t.Errorf("got %q behind a name with brackets", got)
	}
	if got := startTime("9 (a) Z" + fields); got != "" {
		t.Errorf("a zombie has the start time %q", got)
	}
}

func FuzzProcFiles(f *testing.F) {
	f.Add("0::/docker/" + id)
	f.Fuzz(func(t *testing.T, content string) {
		if got := containerOf(content); got != "" && (len(got) != 64 || !strings.Contains(content, got)) {
			t.Errorf("container %q", got)
		}
		if got := startTime(content); !strings.Contains(content, got) {
			t.Errorf("start time %q", got)
		}
	})
}
