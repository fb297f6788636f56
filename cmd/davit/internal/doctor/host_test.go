package doctor

import (
	"slices"
	"testing"

	"github.com/davit-project/davit/cmd/davit/internal/engines"
	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/spec/specdir"
	"github.com/davit-project/davit/internal/sys/hostfs"
)

const booleans = "sys/fs/selinux/booleans/"

func TestSELinuxMattersOnlyForMountedNodes(t *testing.T) {
	dir := tree(t, map[string]string{
		"sys/fs/selinux/enforce": "1", booleans + "container_use_devices": "0 1",
		"a.yaml": specWith("0.5.0", "mounts: [{hostPath: /dev/null, containerPath: /dev/a}]"),
	})
	root := account{}
	ada := account{name: "ada", uid: 4711}
	for _, c := range []struct {
		who            account
		user           string
		podman, mounts bool
		want, text     string
	}{
		{root, "", true, false, "ok selinux", ""},
		{ada, "", false, false, "ok selinux", ""},
		{ada, "ada", true, false, "broken selinux", "keeps rootless containers from opening /dev/null"},
		{root, "", false, true, "broken selinux", "setsebool -P container_use_devices on"},
	} {
		e := &checker{Options: Options{User: c.user}, system: hostfs.FS(dir)}
		e.inventory.Kinds = []devices.Kind{{Name: "vendor.com/gpu", Shared: devices.Access{Nodes: []string{"/dev/null"}}}}
		if c.podman {
			e.engines = []engine{{Installed: engines.Installed{Engine: engines.Podman}}}
		}
		if c.mounts {
			e.specs = specdir.Catalog{dir}.Files()
		}
		e.checkSELinux(c.who)
		wantFindings(t, e, c.want, c.text)
	}
}

func TestTheNarrowestBooleanIsAdvised(t *testing.T) {
	fedora := map[string]string{
		booleans + "container_use_devices": "0 0", booleans + "container_use_xserver_devices": "0 0",
		booleans + "container_use_dri_devices": "1 1",
	}
	for _, c := range []struct {
		files                map[string]string
		nodeType, want, text string
	}{
		{fedora, "dri_device_t", "", ""},
		{fedora, "container_file_t", "", ""},
		{fedora, "xserver_misc_device_t", "broken selinux", "[{sudo setsebool -P container_use_xserver_devices on"},
		{fedora, "hsa_device_t", "broken selinux", "[{sudo setsebool -P container_use_devices on"},
		{map[string]string{booleans + "container_use_devices": "1 0"}, "xserver_misc_device_t", "", ""},
		{nil, "device_t", "warning selinux", "label=disable"},
	} {
		e := &checker{system: hostfs.FS(tree(t, c.files))}
		e.checkLabels(Broken, "a/b", "containers", map[string][]string{c.nodeType: {"/dev/a"}})
		wantFindings(t, e, c.want, c.text)
	}
}

func TestNeededNodes(t *testing.T) {
	for _, nodes := range [][]string{
		{"/dev/nvidia0", "/dev/dri/card1", "/dev/dri/renderD128"},
		{"/dev/dri/renderD128", "/dev/dri/card1"},
		{"/dev/dri/card1"},
	} {
		if got := neededNodes(devices.Device{Access: devices.Access{Nodes: nodes}}); !slices.Equal(got, nodes[:1]) {
			t.Errorf("of %v: got %v", nodes, got)
		}
	}
}

func TestServiceCheck(t *testing.T) {
	for _, c := range []struct{ shown, want, text string }{
		{"LoadState=not-found ActiveState=inactive", "", ""},
		{"ActiveState=active UnitFileState=enabled", "ok service", ""},
		{"ActiveState=active UnitFileState=disabled", "warning service", "the next boot"},
		{"ActiveState=inactive UnitFileState=enabled", "warning service", "not running"},
		{"ActiveState=activating SubState=auto-restart", "warning service", "has failed"},
		{"LoadState=masked ActiveState=inactive", "warning service", "systemctl unmask davit &&"},
	} {
		dir := tree(t, map[string]string{"run/systemd/system/a": "", "systemctl": "#!/bin/sh\nprintf '%s\\n' " + c.shown})
		t.Setenv("PATH", dir)
		e := &checker{system: hostfs.FS(dir)}
		e.checkService(t.Context())
		wantFindings(t, e, c.want, c.text)
	}
}
