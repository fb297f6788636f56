package resolve_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/internal/driver/resolve"
	"github.com/davit-project/davit/tests/need"
	"github.com/davit-project/davit/tests/sim"
)

const usualManifest = "/etc/x.d/Driver.CSV"

// newListedDriver returns a host whose manifest has these lines, and the rules for it.
func newListedDriver(t *testing.T, lines string) (*sim.Host, rules.Rules) {
	host, _ := newDriver(t)
	host.Symlink("x.json", "/usr/share/middle.json")
	host.Symlink("/usr/share/middle.json", "/etc/x.json")
	host.Symlink("share", "/usr/data")
	host.Symlink("loop", "/usr/loop")
	host.Stub("/opt/libx.so.3", "libx.so.1")
	host.Stub("/opt/c/libc.so.6", "libc.so.6")
	host.Stub("/opt/d/librenamed.so.1", "libc.so.6")
	host.Write(usualManifest, lines)
	host.Write("/etc/x.d/more.csv", "lib, /firmware/x/2.5/blob")
	return host, rules.Rules{Root: host.Root, Manifests: &rules.Manifests{Dir: "/etc/x.d", Names: []string{"driver.csv"}}}
}

func TestWhatManifestsLeadTo(t *testing.T) {
	const (
		x    = "libx.so.2.5=libx.so.1=libx.so /usr/lib/libx.so.2.5 /usr/lib/libx.so.1 /usr/lib/libx.so"
		json = "/usr/share/x.json>/usr/share/x.json"
	)
	for lines, want := range map[string]string{
		"lib, /usr/lib/libx.so.2.*": x,
		"sym, /usr/lib/libx.so.1":   x,
		"sym, /etc/x.json":          json + " /usr/share/x.json>/etc/x.json /usr/share/x.json>/usr/share/middle.json",
		"lib, /usr/bin/x-smi":       "/usr/bin/x-smi>x-smi /usr/bin/x-smi>/usr/bin/x-smi",
		"dir, /firmware/x":          "/firmware/x>/firmware/x",

		"lib, /usr/lib/libx.so.2.5\nlib, /opt/libx.so.3": x + " /opt/libx.so.3>/opt/libx.so.3",
		"lib, /usr/data/x.json":                          json + " /usr/share/x.json>/usr/data/x.json",
		"lib, /usr/data/x.json\nsym, /usr/data":          json + " {/usr/data /usr/share}",

		// The C library under another name stays a plain file, which no loader is told of.
		"lib, /opt/d/librenamed.so.1": "/opt/d/librenamed.so.1>/opt/d/librenamed.so.1",

		"lib, /missing\nsym, /usr/loop\nlib, /firmware\nlib, /opt/c/libc.so.6\ndir, /dev\nnonsense": "",
	} {
		_, r := newListedDriver(t, lines)
		driver, err := resolve.Rules(r, resolve.Options{})
		if err != nil {
			t.Fatalf("%q: %v", lines, err)
		}
		driver.Close()
		got := describe(driver)
		for _, link := range driver.DirLinks {
			got += fmt.Sprint(" ", link)
		}
		if got != want {
			t.Errorf("%q:\n got %s\nwant %s", lines, got, want)
		}
	}
}

func TestAListedDriverThatCannotBeGiven(t *testing.T) {
	need.Root(t)
	const user = 4242
	chmod := func(file string, mode os.FileMode) func(*sim.Host) error {
		return func(h *sim.Host) error { return os.Chmod(h.Path(file), mode) }
	}
	chown := func(file string) func(*sim.Host) error {
		return func(h *sim.Host) error { return os.Chown(h.Path(file), user, 0) }
	}
	write := func(file, content string) func(*sim.Host) error {
		return func(h *sim.Host) error { return os.WriteFile(h.Path(file), []byte(content), 0o644) }
	}
	for name, c := range map[string]struct {
		change func(*sim.Host) error
		want   string
	}{
		"anyone can write the list":   {chmod(usualManifest, 0o666), "unprivileged user"},
		"anyone can add a list":       {chmod("/etc/x.d", 0o777|os.ModeSticky), "unprivileged user"},
		"the list is a user's":        {chown(usualManifest), "unprivileged user"},
		"its directory is a user's":   {chown("/etc"), "unprivileged user"},
		"the library is planted":      {chmod("/usr/lib", 0o777), "no libx.so.1"},
		"the library is empty":        {write("/usr/lib/libx.so.2.5", ""), "no libx.so.1"},
		"the list is huge":            {write(usualManifest, strings.Repeat("\n", 2<<20)), "cannot read " + usualManifest},
		"a directory has a C library": {write(usualManifest, "dir, /opt/c"), "C library"},
	} {
		host, r := newListedDriver(t, "lib, /usr/lib/libx.so.2.5")
		r.Manifests.Witness = "libx.so.1"
		if err := c.change(host); err != nil {
			t.Fatal(err)
		}
		if _, err := resolve.Rules(r, resolve.Options{}); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}

func TestFurtherManifestsAndExclusions(t *testing.T) {
	_, r := newListedDriver(t, "sym, /usr/lib/libx.so")
	r.Manifests.Witness = "libx.so.1"
	r.Exclude = []string{"libx.so.2.*"}
	for all, want := range map[bool]string{
		false: "[/etc/x.d/more.csv]",
		true:  "/firmware/x/2.5/blob>/firmware/x/2.5/blob[]",
	} {
		driver, err := resolve.Rules(r, resolve.Options{AllManifests: all})
		if err != nil {
			t.Fatal(err)
		}
		driver.Close()
		if got := describe(driver) + fmt.Sprint(driver.UnreadManifests); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
