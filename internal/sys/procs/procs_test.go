package procs

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var id, other = strings.Repeat("a1", 32), strings.Repeat("b2", 32)

// tableWith returns a /proc in which each process, counted from 1, has one file.
func tableWith(t *testing.T, file string, contents ...string) Table {
	table := Table(t.TempDir())
	for i, content := range contents {
		path := table.Path(i+1, file)
		if err := errors.Join(os.Mkdir(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	return table
}

func TestInContainer(t *testing.T) {
	sibling := "a1" + other[2:]
	table := tableWith(t, "cgroup", "0::/docker/"+id, "0::/docker/"+sibling, "0::/", "0::/docker/"+id)
	if got, err := table.InContainer("a1a"); err != nil || !slices.Equal(got, []int{1, 4}) {
		t.Errorf("got %v, %v", got, err)
	}
	for prefix, want := range map[string]string{"a1": "several", "c": "no running container"} {
		if _, err := table.InContainer(prefix); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", prefix, err)
		}
	}
}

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
		if got := tableWith(t, "cgroup", cgroups).Container(1); got != want {
			t.Errorf("%q gives %q, want %q", cgroups, got, want)
		}
	}
}

func TestCgroups(t *testing.T) {
	got := tableWith(t, "cgroup", "5:cpu,devices:/a:b\n0::/c\n").Cgroups(1)
	if got["devices"] != "/a:b" || got[Unified] != "/c" {
		t.Errorf("got %q", got)
	}
}

func FuzzProcFiles(f *testing.F) {
	f.Add("0::/docker/" + id)
	f.Fuzz(func(t *testing.T, content string) {
		if got := tableWith(t, "cgroup", content).Container(1); got != "" && (len(got) != 64 || !strings.Contains(content, got)) {
			t.Errorf("container %q", got)
		}
		if got, err := tableWith(t, "stat", content).Observer().Identify(1); err == nil && got.PID != 1 {
			t.Errorf("process %+v", got)
		}
	})
}
