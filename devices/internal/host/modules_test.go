package host

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/davit-project/davit/internal/sys/hostfs"
)

func TestAwaitedCard(t *testing.T) {
	const address = "0000:01:00.0"
	const override = "sys/bus/pci/devices/" + address + "/driver_override"
	const state = "sys/module/some_gpu/initstate"
	for _, c := range []struct {
		driver, file, content string
		awaited               bool
	}{
		{"", override, "(null)\n", true},
		{"", override, "some_gpu\n", true},
		{"", override, "vfio-pci\n", false},
		{"vfio-pci", state, "coming\n", false},
		{"some_gpu", state, "coming\n", true},
		{"some_gpu", state, "live\n", false},
		{"", state, "live\n", false},
		{"", "proc/cmdline", "quiet modprobe.blacklist=a,some-gpu\n", false},
		{"", "proc/cmdline", "module_blacklist=some_gpu_drm\n", true},
		{"", "etc/modprobe.d/a.conf", "options a b\r\n  blacklist some-gpu\r\n", false},
		{"", "usr/lib/modprobe.d/a.conf", "alias some_gpu off", false},
		{"", "run/modprobe.d/a.conf", "install some_gpu /bin/false", false},
		{"", "etc/modprobe.d/a.conf", "install some_gpu modprobe -i some-gpu-current\n#blacklist some_gpu", true},
		{"", "etc/modprobe.d/a.conf.old", "blacklist some_gpu", true},
	} {
		root := t.TempDir()
		path := filepath.Join(root, c.file)
		err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(c.content), 0o644))
		if err != nil {
			t.Fatal(err)
		}
		footprint := Footprint{Cards: []PCIFunction{{Address: address, Driver: c.driver}}, Drivers: []string{"some_gpu"}}
		if got := (Host{System: hostfs.FS(root)}).AwaitedCard(footprint); (got == address) != c.awaited {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
