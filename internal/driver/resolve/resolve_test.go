package resolve_test

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/internal/driver/resolve"
	"github.com/davit-project/davit/internal/sys/hostfs"
	"github.com/davit-project/davit/tests/need"
	"github.com/davit-project/davit/tests/sim"
)

// newDriver returns a host that runs version 2.5 of a driver, and the rules for it.
func newDriver(t *testing.T) (*sim.Host, rules.Rules) {
	need.Program(t, "gcc")
	host := &sim.Host{Root: t.TempDir()}
	t.Cleanup(func() {
		if err := host.Err(); err != nil {
			t.Error(err)
		}
	})
	host.Write("/sys/version", "2.5\n")
	host.Stub("/usr/lib/libx.so.2.5", "libx.so.1")
	host.Stub("/usr/lib/libvideo.so.2.5", "libvideo.so.1")
	host.Symlink("libx.so.1", "/usr/lib/libx.so")
	host.Symlink("usr/lib", "/lib")
	host.Program("/usr/bin/x-smi", "x")
	host.Write("/firmware/x/2.5/blob", "")
	host.Write("/usr/share/x.json", "")
	return host, rules.Rules{
		Root:       host.Root,
		SysRoot:    host.Root,
		Version:    &rules.Version{File: "/sys/version", Witness: "libx.so.{version}"},
		Companions: []string{"libvideo.so.{version}"},
		Libraries:  []rules.Search{{Dirs: []string{"/lib", "/usr/lib"}, Names: []string{"*.so.{version}"}}},
		Links:      []rules.Link{{Path: "libalias.so", Target: "libx.so.{version}"}, {Path: "/plugins/v.so", Target: "libvideo.so.1"}},
		Programs:   []rules.Search{{Dirs: []string{"/usr/bin"}, Names: []string{"x-*"}}},
		Files: []rules.Search{
			{Dirs: []string{"/firmware"}, Names: []string{"x/{version}"}, Into: "/lib/firmware"},
			{Dirs: []string{"/etc", "/usr/share"}, Names: []string{"x.json"}, Into: "/etc/{version}", Type: rules.RegularFile},
		},
	}
}

func describe(d *resolve.Driver) string {
	var parts []string
	for _, library := range d.Libraries {
		parts = append(parts, strings.Join(library.Names(), "="))
		if library.General {
			parts = append(parts, "(general)")
		}
	}
	for _, link := range d.ImageLinks {
		parts = append(parts, link.Path)
	}
	for _, file := range slices.Concat(d.Programs, d.Files) {
		parts = append(parts, file.RealPath+">"+file.Destination)
	}
	return strings.Join(parts, " ")
}

func TestRules(t *testing.T) {
	const (
		x     = "libx.so.2.5=libx.so.1=libx.so=libalias.so "
		video = "libvideo.so.2.5=libvideo.so.1 "
		link  = "/plugins/v.so "
		smi   = "/usr/bin/x-smi>x-smi "
		files = "/firmware/x>/lib/firmware/x /usr/share/x.json>/etc/2.5/x.json"
		all   = x + video + link + smi + files
	)
	declare := func(searches *[]rules.Search, dir, name string) {
		*searches = append(*searches, rules.Search{Dirs: []string{dir}, Names: []string{name}, Required: true})
	}
	upgrade := func(h *sim.Host, stem string) {
		h.Remove("/usr/lib/" + stem + ".so.2.5")
		h.Stub("/usr/lib/"+stem+".so.3.0", stem+".so.1")
	}
	for name, c := range map[string]struct {
		change  func(h *sim.Host, r *rules.Rules)
		options resolve.Options
		// want is the whole outcome, or a part of the error after "error: ".
		want string
	}{
		"everything":    {want: all},
		"an exclusion":  {change: func(_ *sim.Host, r *rules.Rules) { r.Exclude = []string{"/usr/bin/*"} }, want: x + video + link + files},
		"a wrong type":  {change: func(h *sim.Host, _ *rules.Rules) { h.Mkdir("/etc/x.json") }, want: all},
		"the C library": {change: func(h *sim.Host, _ *rules.Rules) { h.Stub("/usr/lib/libother.so.2.5", "libc.so.6") }, want: all},
		"no library":    {change: func(h *sim.Host, _ *rules.Rules) { h.Write("/usr/lib/libother.so.2.5", "") }, want: all},
		"no companion":  {change: func(h *sim.Host, _ *rules.Rules) { h.Remove("/usr/lib/libvideo.so.2.5") }, want: x + smi + files},
		"an upgraded companion": {
			change: func(h *sim.Host, _ *rules.Rules) { upgrade(h, "libvideo") },
			want:   "error: driver 2.5 is running, but the host has only libvideo.so.3.0",
		},
		"an upgraded companion that is excluded": {
			change: func(h *sim.Host, r *rules.Rules) {
				upgrade(h, "libvideo")
				r.Exclude = []string{"libvideo.*"}
			},
			want: x + smi + files,
		},
		"an empty companion": {
			change: func(h *sim.Host, _ *rules.Rules) { h.Write("/usr/lib/libvideo.so.2.5", "") },
			want:   "error: libvideo.so.2.5 is damaged",
		},
		"a witness that anyone could replace": {
			change: func(h *sim.Host, _ *rules.Rules) { _ = os.Chmod(h.Path("/usr/lib"), 0o777) },
			want:   "error: only root can write",
		},
		"no witness": {
			change: func(h *sim.Host, _ *rules.Rules) { h.Remove("/usr/lib/libx.so.2.5") },
			want:   "error: libx.so.2.5 is not installed",
		},
		"a version that is a path": {
			change: func(h *sim.Host, _ *rules.Rules) { h.Write("/sys/version", "../x") },
			want:   "error: is not a version",
		},
		"a missing declared file": {
			change: func(_ *sim.Host, r *rules.Rules) { declare(&r.Files, "/opt", "*.txt") },
			want:   "error: no file matches *.txt",
		},
		"a declared program that is a directory": {
			change: func(_ *sim.Host, r *rules.Rules) { declare(&r.Programs, "/usr", "share") },
			want:   "error: /usr/share is there, but it is not a file",
		},
		"a part of the C library under another SONAME": {
			change: func(h *sim.Host, _ *rules.Rules) { h.Stub("/usr/lib/libm.so.2.5", "libother.so.1") },
			want:   all,
		},
		"the loader as a declared program": {
			change: func(h *sim.Host, r *rules.Rules) {
				h.Program("/usr/bin/ld.so", "")
				declare(&r.Programs, "/usr/bin", "ld.so")
			},
			want: "error: part of the host's C library",
		},
		"a driver with too many files": {
			change: func(h *sim.Host, r *rules.Rules) {
				for i := range 4096 {
					h.Write(fmt.Sprint("/opt/", i), "")
				}
				declare(&r.Files, "/opt", "*")
			},
			want: "error: over 4096 files",
		},
		"a declared directory with the C library": {
			change: func(h *sim.Host, r *rules.Rules) {
				h.Write("/usr/lib/libc.so.6", "")
				declare(&r.Files, "/", "usr")
			},
			want: "error: holds the host's C library",
		},
		"what a library needs in turn": {
			change: func(h *sim.Host, r *rules.Rules) {
				h.Stub("/general/libz.so.1.3", "libz.so.1")
				h.Stub("/general/libelf.so.1.9", "libelf.so.1", "-Wl,--no-as-needed", h.Path("/general/libz.so.1"))
				h.Stub("/usr/lib/libx.so.2.5", "libx.so.1", "-Wl,--no-as-needed", h.Path("/general/libelf.so.1"))
				r.NeededDirs = []string{"/general"}
			},
			want: x + video + "libelf.so.1.9=libelf.so.1 (general) libz.so.1.3=libz.so.1 (general) " + link + smi + files,
		},
	} {
		t.Run(name, func(t *testing.T) {
			host, r := newDriver(t)
			if c.change != nil {
				c.change(host, &r)
			}
			driver, err := resolve.Rules(r, c.options)
			if words, fails := strings.CutPrefix(c.want, "error: "); fails || err != nil {
				if !fails || !strings.Contains(fmt.Sprint(err), words) {
					t.Fatalf("got %v, want %s", err, c.want)
				}
				return
			}
			defer driver.Close()
			if got := describe(driver); got != c.want {
				t.Errorf("got  %s\nwant %s", got, c.want)
			}
		})
	}
}

func TestADeviceNodeIsNoDriverFile(t *testing.T) {
	_, err := resolve.Rules(rules.Rules{
		Files: []rules.Search{{Dirs: []string{"/dev"}, Names: []string{"null"}, Required: true}},
	}, resolve.Options{})
	if !strings.Contains(fmt.Sprint(err), "it is a device node") {
		t.Errorf("got %v", err)
	}
}

func TestFailuresHaveTheirCause(t *testing.T) {
	host, r := newDriver(t)
	host.Write("/sys/version", "2.4")
	if _, err := resolve.Rules(r, resolve.Options{}); !errors.Is(err, devices.UpgradePending) {
		t.Errorf("with other libraries than the module's: %v", err)
	}
	host.Remove("/sys/version")
	if _, err := resolve.Rules(r, resolve.Options{}); !errors.Is(err, devices.DriverNotLoaded) {
		t.Errorf("without the module: %v", err)
	}
}

func TestOpenRefusesAFileThatWasReplaced(t *testing.T) {
	host, r := newDriver(t)
	driver, err := resolve.Rules(r, resolve.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer driver.Close()
	fd, err := driver.Programs[0].Open()
	if err != nil {
		t.Fatal(err)
	}
	defer fd.Close()
	if err := os.Rename(host.Path("/usr/share/x.json"), host.Path("/usr/bin/x-smi")); err != nil {
		t.Fatal(err)
	}
	if _, err := driver.Programs[0].Open(); !strings.Contains(fmt.Sprint(err), "changed during the start") {
		t.Errorf("got %v", err)
	}
}

func TestNodeLinks(t *testing.T) {
	host := &sim.Host{Root: t.TempDir()}
	host.Symlink("../card0", "/dev/dri/by-path/a")
	host.Symlink("/dev/other", "/dev/dri/by-path/b")
	host.Write("/dev/dri/by-path/c", "")
	want := []resolve.NodeLink{
		{Path: "/dev/dri/by-path/a", Target: "../card0", Node: "/dev/dri/card0"},
		{Path: "/dev/dri/by-path/b", Target: "/dev/other", Node: "/dev/other"},
	}
	if got := resolve.NodeLinks(hostfs.FS(host.Root), "/dev/dri/by-path"); !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}
