package prestart

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/opencontainers/cgroups"
	_ "github.com/opencontainers/cgroups/devices" // lets the manager attach a filter
	"github.com/opencontainers/cgroups/devices/config"
	"github.com/opencontainers/cgroups/fs2"
	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/tests/need"
)

// newCgroup makes a v2 cgroup with the filter that runc would attach.
func newCgroup(t *testing.T) string {
	need.Root(t)
	dir := ""
	for _, top := range []string{mountPoint + "/unified", mountPoint} {
		if _, err := os.Stat(top + "/cgroup.controllers"); err == nil {
			dir = fmt.Sprintf("%s/davit-test-%d", top, os.Getpid())
		}
	}
	need.That(t, dir != "", "needs cgroup v2")
	if err := os.Mkdir(dir, 0o755); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.Remove(dir) })
	resources := &cgroups.Resources{Devices: []*config.Rule{
		{Type: config.CharDevice, Major: 1, Minor: 3, Permissions: "rwm", Allow: true},
		{Type: config.CharDevice, Major: 240, Minor: 0, Permissions: "rw", Allow: true},
	}}
	manager, err := fs2.NewManager(&cgroups.Cgroup{Resources: resources}, dir)
	if err == nil {
		err = cgroups.DevicesSetV2(manager.Path(""), resources)
	}
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestExtendedFilterAllowsMoreAndDeniesTheRest(t *testing.T) {
	dir, nodes := newCgroup(t), t.TempDir()
	cgroup, err := os.Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	defer cgroup.Close()
	for name, node := range map[string][3]uint32{
		"old": {unix.S_IFCHR, 240, 0}, "new": {unix.S_IFCHR, 240, 1}, "later": {unix.S_IFCHR, 240, 2}, "minor": {unix.S_IFCHR, 240, 3},
		"major": {unix.S_IFCHR, 241, 1}, "block": {unix.S_IFBLK, 240, 1},
	} {
		if err := unix.Mknod(nodes+"/"+name, node[0]|0o666, int(unix.Mkdev(node[1], node[2]))); err != nil {
			t.Fatal(err)
		}
	}
	expect := func(want string) {
		t.Helper()
		var got []string
		for _, access := range strings.Fields("<old >old <new >new <later >later <minor <major <block") {
			cmd := exec.Command("sh", "-c", "true "+access)
			cmd.Dir, cmd.Env, cmd.SysProcAttr = nodes, []string{"LC_ALL=C"}, &syscall.SysProcAttr{UseCgroupFD: true, CgroupFD: int(cgroup.Fd())}
			// No driver is behind these nodes, so one that the filter lets through gives another error.
			if output, _ := cmd.CombinedOutput(); strings.Contains(string(output), "No such device") {
				got = append(got, access)
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("allowed: %v; want %s", got, want)
		}
	}
	expect("<old >old")
	for _, step := range []struct {
		device cgroupRule
		want   string
	}{
		{cgroupRule{Allow: true, Type: "c", Major: new(int64(240)), Minor: new(int64(1)), Access: "rwm"}, "<old >old <new >new"},
		{cgroupRule{Allow: true, Type: "c", Major: new(int64(240)), Minor: new(int64(2)), Access: "r"}, "<old >old <new >new <later"},
		{cgroupRule{Type: "c", Major: new(int64(240)), Minor: new(int64(0)), Access: "rwm"}, "<new >new <later"},
	} {
		if err := extendFilters(dir, []cgroupRule{step.device}); err != nil {
			t.Fatal(err)
		}
		expect(step.want)
	}
	if ids, _, err := attachedFilters(int(cgroup.Fd())); err != nil || len(ids) != 1 {
		t.Errorf("the cgroup has the filters %v, %v", ids, err)
	}
}
