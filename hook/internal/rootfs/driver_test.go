package rootfs

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/internal/driver/elfinfo"
	"github.com/davit-project/davit/internal/driver/ldcache"
	"github.com/davit-project/davit/internal/driver/resolve"
	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/sys/pathfd"
	"github.com/davit-project/davit/tests/need"
	"github.com/davit-project/davit/tests/sim"
)

// These tests take the steps that mount nothing. Package tests/e2e has whole starts.

const stageDir, homeDir = "/.davit/x.com-gpu", "/usr/lib/.davit/x.com-gpu"

var usualDir = "/usr/lib/" + elfinfo.Native().Triplet()

// newInjection returns a host with version 5.1 of libx, an image with glibc, and the injection of one into the other.
func newInjection(t *testing.T) (host, image *sim.Host, in injection) {
	need.Program(t, "gcc")
	host = &sim.Host{Root: t.TempDir()}
	host.Write("/version", "5.1")
	host.Stub("/opt/x/libx.so.5.1", "libx.so.1")
	image = &sim.Host{Root: t.TempDir()}
	image.Stub(usualDir+"/libc.so.6", "libc.so.6")
	image.Mkdir("/etc")
	root, err := pathfd.Open(image.Root)
	check(t, err)
	in.image, err = newImage(Container{Root: root})
	check(t, err)
	t.Cleanup(func() {
		in.closeDirectories()
		root.Close()
		check(t, host.Err())
		check(t, image.Err())
	})
	in.stage = &stage{fd: -1, mount: -1, path: stageDir, places: [2]string{stageDir, hookcall.FirstStageDir("x.com/gpu")}, home: homeDir}
	in.home = &home{path: homeDir, view: -1, mount: -1}
	in.Apply = &hookcall.Apply{}
	in.Rules = rules.Rules{
		Kind: "x.com/gpu", Root: host.Root, SysRoot: host.Root,
		Version:   &rules.Version{File: "/version"},
		Libraries: []rules.Search{{Dirs: []string{"/opt/x"}, Names: []string{"*.so.{version}"}}},
		Links:     []rules.Link{{Path: "{libdir}/plugins/x.so", Target: "libx.so.1"}},
		Newer:     &rules.Newer{Dir: "/compat", Library: "libx.so.{version}"},
	}
	return host, image, in
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func choose(t *testing.T, in injection) *libraries {
	t.Helper()
	chosen, err := in.chooseLibraries()
	check(t, err)
	t.Cleanup(chosen.driver.Close)
	return chosen
}

func TestTheLibraryDirectoryIsWhereTheCLibraryIs(t *testing.T) {
	for libc, want := range map[string]string{
		"/lib/" + elfinfo.Native().Triplet(): usualDir, "/usr/lib64": "/usr/lib64", "/usr/lib": "/usr/lib", "/nix/store": "/usr/lib",
	} {
		_, image, in := newInjection(t)
		image.Remove(usualDir + "/libc.so.6")
		image.Stub(libc+"/libc.so.6", "libc.so.6")
		if got, _ := findUsualDir(in.root, elfinfo.Native()); got != want {
			t.Errorf("with the C library in %s: got %s, want %s", libc, got, want)
		}
	}
}

func TestWhichLibrariesAreChosen(t *testing.T) {
	const hosts = "libx.so.5.1=libx.so.1"
	const withGeneral = hosts + " libz.so.1.5=libz.so.1"
	general := func(imagesCopy string) func(host, image *sim.Host, r *rules.Rules) {
		return func(host, image *sim.Host, r *rules.Rules) {
			host.Stub("/usr/lib/libz.so.1.5", "libz.so.1")
			r.Libraries = append(r.Libraries, rules.Search{Dirs: []string{"/usr/lib"}, Names: []string{"libz.so.1"}, General: true})
			image.Stub(usualDir+"/"+imagesCopy, imagesCopy[:len("libz.so.1")])
		}
	}
	compat := func(names ...string) func(host, image *sim.Host, r *rules.Rules) {
		return func(_, image *sim.Host, _ *rules.Rules) {
			for _, name := range names {
				image.Stub("/compat/"+name, name[:len("libx.so.")]+"1")
			}
		}
	}
	for name, c := range map[string]struct {
		change func(host, image *sim.Host, r *rules.Rules)
		want   string
	}{
		"an older compat directory":       {compat("libx.so.4.9"), hosts},
		"a newer compat directory":        {compat("libx.so.6.0", "liby.so.6.0"), "libx.so.6.0=libx.so.1=libx.so.5.1 liby.so.6.0=liby.so.1"},
		"no copy of a general library":    {general("liby.so.1.9"), withGeneral},
		"an older general library":        {general("libz.so.1.4"), withGeneral},
		"the same general library":        {general("libz.so.1.5"), hosts},
		"a newer general library":         {general("libz.so.1.10"), hosts},
		"a general library of no version": {general("libz.so.1"), hosts},
		"a general library that needs a newer glibc": {func(host, image *sim.Host, r *rules.Rules) {
			general("libz.so.1.4")(host, image, r)
			host.Library("/usr/lib/libz.so.1.5", "libz.so.1", "probe.c")
		}, hosts},
	} {
		host, image, in := newInjection(t)
		c.change(host, image, &in.Rules)
		var got []string
		for _, l := range choose(t, in).all {
			got = append(got, strings.Join(l.Names(), "="))
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %v, want %s", name, got, c.want)
		}
	}
}

func TestLibrariesAreLinkedAndMadeKnown(t *testing.T) {
	_, image, in := newInjection(t)
	image.Write("/etc/ld.so.conf", "/opt/own\n/run/davit/x.com-gpu/lib\n")
	image.Symlink(stageDir+"/lib/libx.so.4.0", usualDir+"/libx.so.4.0")
	chosen := choose(t, in)
	check(t, in.updateLoaders(chosen))
	check(t, in.placeLibraries(chosen))
	for file, want := range map[string]string{
		usualDir + "/libx.so.1":    homeDir + "/lib/libx.so.1",
		usualDir + "/libx.so.4.0":  "",
		usualDir + "/plugins/x.so": homeDir + "/lib/libx.so.1",
		"/opt/x/libx.so.5.1":       homeDir + "/lib/libx.so.1",
	} {
		if got, _ := os.Readlink(image.Path(file)); got != want {
			t.Errorf("%s leads to %q, want %q", file, got, want)
		}
	}
	if conf, _ := os.ReadFile(image.Path("/etc/ld.so.conf")); string(conf) != homeDir+"/lib\n/opt/own\n" {
		t.Errorf("ld.so.conf has %q", conf)
	}
	cache, err := readCache(in.root)
	check(t, err)
	got := cache.Lookup("libx.so.1", ldcache.FlagsFor(elfinfo.Native()))
	if !slices.Equal(got, []string{homeDir + "/lib/libx.so.1"}) {
		t.Errorf("the cache has %v", got)
	}
}

func TestWhichFilesAreStaleCopies(t *testing.T) {
	_, image, in := newInjection(t)
	image.Stub("/own/libx.so.4.0", "libx.so.1")
	image.Stub("/own/libx.so.7.0", "libx.so.1")
	image.Write("/own/libx.so.9.0", "")
	image.Stub("/own/libx.so.2.0.1", "libx.so.2")
	image.Stub("/own/libx.so", "libx.so.1")
	l := choose(t, in).all[0]
	stale, err := in.findStaleCopies("/own", &libraries{}, map[string]resolve.Libraries{"libx": {l}})
	check(t, err)
	slices.SortFunc(stale[l], func(a, b staleCopy) int { return strings.Compare(a.name, b.name) })
	if want := []staleCopy{{name: "libx.so.4.0"}, {name: "libx.so.7.0", newer: true}, {name: "libx.so.9.0"}}; !slices.Equal(stale[l], want) {
		t.Errorf("got %+v, want %+v", stale[l], want)
	}
}

func TestAnEntryThatIsSetAsideStillLeadsToTheImagesFile(t *testing.T) {
	_, image, in := newInjection(t)
	setAside := func(want, content string) {
		t.Helper()
		file, err := in.target("/etc/file", ifWritable)
		check(t, err)
		aside := in.setAside(file)
		got, _ := os.ReadFile(image.Path("/etc/file"))
		if aside.name != want || string(got) != content || nameBeforeAside(aside.name) != "file" {
			t.Errorf("got %s with %q, want %s with %q", aside.name, got, want, content)
		}
	}
	image.Write("/etc/real", "first")
	image.Symlink("real", "/etc/file")
	setAside(".file.davit0", "first")
	setAside(".file.davit0", "first")
	image.Write("/etc/file", "installed later")
	setAside(".file.davit1", "installed later")
	image.Write("/etc/file", "in a read-only root")
	in.readOnly = true
	setAside("file", "in a read-only root")
}

func TestErrorsBlameTheRightParty(t *testing.T) {
	for _, c := range []struct {
		err        error
		fix        string
		passedOver bool
	}{
		{unix.ENOTDIR, "fix the image", true},
		{errDirInTheWay, "fix that path in the image", true},
		{errVolume, "mount that volume elsewhere", true},
		{errSharedVolume, "without shared propagation", true},
		{pathfd.ErrTooManyNames, "writable, or smaller", true},
		{staleSpec("/dev/x"), "davit generate", false},
		{unix.ENOSPC, "free some space", false},
		{unix.EIO, "the host refused", false},
	} {
		if err := required("/x", c.err); !strings.Contains(fmt.Sprint(err), c.fix) {
			t.Errorf("got %v, want %q", err, c.fix)
		}
		if err := optional("/x", c.err); (err == nil) != c.passedOver {
			t.Errorf("%v at an optional file gives %v", c.err, err)
		}
	}
}

func TestMaskOf(t *testing.T) {
	_, image, in := newInjection(t)
	for _, name := range []string{"x0", "x5", "x64", "xctl"} {
		image.Write("/dev/"+name, "")
	}
	if mask := in.maskOf("/dev/x"); mask != 0b100001 {
		t.Errorf("got %b", mask)
	}
}
