package kept

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/internal/driver/layout"
	"github.com/davit-project/davit/internal/driver/resolve"
	"github.com/davit-project/davit/tests/need"
	"github.com/davit-project/davit/tests/sim"
)

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// newHost returns a host whose running driver, 5.10, has been kept.
func newHost(tb testing.TB) (*sim.Host, rules.Rules) {
	need.Program(tb, "gcc")
	host := &sim.Host{Root: tb.TempDir()}
	host.Write("/version", "5.10")
	host.Write("/proc/sys/kernel/random/boot_id", "first")
	install(host, "5.10")
	host.Stub("/lib/libextra.so.5.10", "libextra.so.1")
	check(tb, host.Err())
	r := rules.Rules{
		Kind: "x.com/gpu", Root: host.Root, SysRoot: host.Root, Keep: host.Path("/kept"),
		Version:   &rules.Version{File: "/version", Witness: "libx.so.{version}"},
		Libraries: []rules.Search{{Dirs: []string{"/lib"}, Names: []string{"*.so.{version}"}}},
		Programs:  []rules.Search{{Dirs: []string{"/bin"}, Names: []string{"smi", "later"}}},
	}
	check(tb, Keep(r))
	return host, r
}

func install(host *sim.Host, version string) {
	host.Stub("/lib/libx.so."+version, "libx.so.1")
	host.Program("/bin/smi", "smi "+version)
}

// describe names each file, with a star if it is a kept one, and then says whether one mount would do.
func describe(r rules.Rules) string {
	driver, err := Resolve(r, resolve.Options{})
	if err != nil {
		return "error"
	}
	defer driver.Close()
	var words []string
	for _, file := range driver.All() {
		words = append(words, filepath.Base(file.Source)+map[bool]string{true: "*"}[file.Kept])
	}
	slices.Sort(words)
	if dir, isReady := driver.LaidOut(layout.Native); isReady {
		dir.Close()
		words = append(words, "ready")
	}
	return strings.Join(words, " ")
}

func TestWhichFilesAContainerGets(t *testing.T) {
	const hosts, kept = "libextra.so.5.10 libx.so.5.10 smi", "libextra.so.5.10* libx.so.5.10* smi*"
	upgrade := func(h *sim.Host) { h.Remove("/lib"); install(h, "6.10") }
	for name, c := range map[string]struct {
		change func(*sim.Host)
		want   string
	}{
		"a program is added":    {func(h *sim.Host) { h.Program("/bin/later", "") }, "later " + hosts},
		"a program is replaced": {func(h *sim.Host) { h.Program("/bin/smi", "patched 5.10") }, hosts},
		"a program is upgraded": {func(h *sim.Host) { h.Program("/bin/smi", "smi 6.10") }, kept},
		"all is upgraded":       {upgrade, kept},
		"a library is removed":  {func(h *sim.Host) { h.Remove("/lib/libextra.so.5.10") }, "libextra.so.5.10* libx.so.5.10 smi"},
		"a library is removed, and the host reboots": {func(h *sim.Host) {
			h.Remove("/lib/libextra.so.5.10")
			h.Write("/proc/sys/kernel/random/boot_id", "second")
		}, "libx.so.5.10 smi"},
		"the new module is loaded":  {func(h *sim.Host) { upgrade(h); h.Write("/version", "6.10") }, "libx.so.6.10 smi"},
		"a kept library is deleted": {func(h *sim.Host) { h.Remove("/kept/current/home/lib/libx.so.5.10") }, hosts},
		"the index is damaged":      {func(h *sim.Host) { h.Write("/kept/current/index.json", "{") }, hosts},
	} {
		t.Run(name, func(t *testing.T) {
			host, r := newHost(t)
			if got := describe(r); got != hosts+" ready" || Drift(r) != "" {
				t.Fatalf("at first: %s, with the drift %q", got, Drift(r))
			}
			time.Sleep(10 * time.Millisecond) // a step of the files' clock
			c.change(host)
			if got := describe(r); got != c.want || Drift(r) == "" {
				t.Errorf("got %s, with the drift %q; want %s", got, Drift(r), c.want)
			}
			check(t, Keep(r))
			if got := describe(r); got != c.want+" ready" {
				t.Errorf("once it is kept again: got %s, want %s", got, c.want)
			}
		})
	}
}

func TestFilesAreKeptByHardLink(t *testing.T) {
	host, _ := newHost(t)
	ours, err := os.Stat(host.Path("/kept/current/home/lib/libx.so.1"))
	check(t, err)
	if theirs, _ := os.Stat(host.Path("/lib/libx.so.5.10")); !os.SameFile(ours, theirs) {
		t.Error("it is a copy")
	}
}

func TestOnlyGenerationsThatAContainerHasStay(t *testing.T) {
	host, r := newHost(t)
	first, err := os.Readlink(host.Path("/kept/current"))
	check(t, err)
	host.Write("/proc/1/mountinfo", "9 8 0:1 /kept/"+first+"/home/lib /usr/lib/.davit/x.com-gpu/lib ro - ext4 /dev/a rw\n")
	host.Write("/kept/5.10-killed/root/lib/libx.so.5.10", "half of a copy")
	install(host, "6.10")
	host.Write("/version", "6.10")
	generations := func() []string {
		check(t, Keep(r))
		found, _ := filepath.Glob(host.Path("/kept/5.10-*"))
		return found
	}
	if got := generations(); !slices.Equal(got, []string{host.Path("/kept/" + first)}) {
		t.Errorf("beside its container, it left %v", got)
	}
	host.Remove("/proc/1")
	if got := generations(); len(got) > 0 {
		t.Errorf("after its container, it left %v", got)
	}
}

// Whatever the index has, a container gets the library.
func FuzzIndex(f *testing.F) {
	host, r := newHost(f)
	index, err := os.ReadFile(host.Path("/kept/current/index.json"))
	check(f, err)
	f.Add(index)
	f.Add([]byte(`{"Format":1,"Root":".","Driver":{"Version":"5.10","Libraries":[null]}}`))
	f.Fuzz(func(t *testing.T, index []byte) {
		host.Write("/kept/current/index.json", string(index))
		if got := describe(r); got == "error" {
			t.Error("a damaged index stops a start")
		}
	})
}
