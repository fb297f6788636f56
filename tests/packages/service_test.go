package packages_test

import (
	"context"
	"fmt"
	"net"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/davit-project/davit/tests/daemons"
	"github.com/davit-project/davit/tests/need"
)

const unit = "/usr/lib/systemd/system/davit.service"

func installed(t *testing.T) *daemons.Machine {
	t.Helper()
	deb, m := managers[0], daemons.NewMachine(t)
	deb.prepare(t, m)
	m.Must(append(deb.install, built(t, "first/dist/"+deb.pattern))...)
	return m
}

// startService does systemd's part: it runs the unit's command, and waits until that reports ready.
func startService(t *testing.T, m *daemons.Machine) {
	t.Helper()
	socket, err := net.ListenPacket("unixgram", m.Path("/run/notify"))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = socket.Close() }()
	setting := func(name string) string {
		return regexp.MustCompile(`(?m)^` + name + `=(.*)`).FindStringSubmatch(m.ReadFile(unit))[1]
	}
	m.Must("mkdir", "/run/"+setting("RuntimeDirectory"))
	// It ends with the machine.
	m.Must("sh", "-c", "NOTIFY_SOCKET=/run/notify "+setting("ExecStart")+" >/run/service.log 2>&1 &")
	message := make([]byte, 4096)
	_ = socket.SetReadDeadline(time.Now().Add(2 * time.Minute))
	for n := 0; string(message[:n]) != "READY=1"; {
		if n, _, err = socket.ReadFrom(message); err != nil {
			t.Fatalf("%v\n%s", err, m.ReadFile("/run/service.log"))
		}
	}
}

func waitFor(m *daemons.Machine, path string, present bool) {
	m.Eventually(func() error {
		if exists(m, path) != present {
			return fmt.Errorf("%s: want it to exist: %v", path, present)
		}
		return nil
	})
}

func TestServiceFollowsTheHost(t *testing.T) {
	m := installed(t)
	addDriver(t, m)
	startService(t, m)
	if !exists(m, spec) {
		t.Fatal("the service was ready before the spec")
	}
	specNames := func(node string, named bool) {
		t.Helper()
		m.Eventually(func() error {
			if data, err := os.ReadFile(m.Path(spec)); err != nil || strings.Contains(string(data), `"`+node+`"`) != named {
				return fmt.Errorf("want %s in the spec: %v\n%s", node, named, m.ReadFile("/run/service.log"))
			}
			return nil
		})
	}
	m.Must("sh", "-c", "for n in $(seq 2 30); do mknod /dev/vendor$n c 240 $n; done")
	specNames("/dev/vendor30", true)
	waitFor(m, "/dev/char/240:30", true)
	m.Must("rm", "/dev/vendor0")
	specNames("/dev/vendor0", false)

	m.WriteFile("/etc/cdi/other.json", `{"cdiVersion": "0.5.0", "kind": "vendor.com/gpu", "devices": [{"name": "0", "containerEdits": {"env": ["A=b"]}}]}`)
	waitFor(m, spec, false)
	m.Must("rm", "/etc/cdi/other.json")
	waitFor(m, spec, true)

	m.Must("rm", "-r", "/run/cdi")
	waitFor(m, spec, true)
}

func TestWatchPassesFlagsOn(t *testing.T) {
	m := installed(t)
	addDriver(t, m)
	m.Must("sh", "-c", `mv /etc/davit "/run/my config"
		davit --config "/run/my config/config.toml" watch --format yaml --output-dir /run/specs >/run/service.log 2>&1 &`)
	waitFor(m, "/run/specs/davit-vendor.com-gpu.yaml", true)
}

func TestSystemdAcceptsTheUnit(t *testing.T) {
	need.Program(t, "systemd-analyze")
	m := installed(t)
	// It exits with 0 even for a setting that it does not know.
	if out := m.Must("sh", "-c", "systemd-analyze verify "+unit+" 2>&1"); out != "" {
		t.Error(out)
	}
	const link = "/etc/systemd/system/multi-user.target.wants/davit.service"
	if target := m.Must("readlink", "-e", link); target != unit+"\n" {
		t.Errorf("the link that enables it leads to %s", target)
	}
}

func TestUdevRules(t *testing.T) {
	need.Program(t, "udevadm")
	m := installed(t)
	// Only Davit's rules, and a /sys of made-up devices.
	m.Must("sh", "-ec", `cp /usr/lib/udev/rules.d/90-davit.rules /run; mount -t tmpfs rules /usr/lib/udev/rules.d
		mv /run/90-davit.rules /usr/lib/udev/rules.d; mount -t tmpfs sys /sys; mkdir /run/davit-watch`)
	for _, test := range []struct {
		action, subsystem, name, uevent string
		wakes                           bool
	}{
		{"add", "drm", "renderD128", "", true},
		{"remove", "accel", "accel0", "", true},
		{"move", "infiniband", "ibp1s0", "", true},
		{"change", "drm", "card0", "HOTPLUG=1", false},
		{"bind", "pci", "0000:01:00.0", "PCI_CLASS=30200", true},
		{"unbind", "pci", "0000:02:00.0", "PCI_CLASS=120000", true},
		{"bind", "pci", "0000:03:00.0", "PCI_CLASS=20000", false},
		{"add", "module", "nvidia_uvm", "", true},
		{"add", "module", "loop", "", false},
		{"add", "misc", "other", "", false},
	} {
		dir := "/sys/devices/" + test.name
		m.WriteFile(dir+"/uevent", test.uevent+"\n")
		m.Must("ln", "-s", "../../class/"+test.subsystem, dir+"/subsystem")
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		out, err := m.Command(ctx, "env", "SYSTEMD_DEVICE_VERIFY_SYSFS=0", "udevadm", "test", "--action="+test.action, dir).CombinedOutput()
		cancel()
		complains := regexp.MustCompile(`(?i)davit.rules:\d+.*(invalid|ignoring|no matching)`).Match(out)
		if err != nil || complains || strings.Contains(string(out), "run: '/bin/touch /run/udev/davit-event'") != test.wakes {
			t.Errorf("%+v: %v\n%s", test, err, out)
		}
	}
}
