package mount

import (
	"errors"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/internal/sys/pathfd"
	"github.com/davit-project/davit/tests/need"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, dir string) pathfd.FD {
	t.Helper()
	root, err := pathfd.Open(dir)
	check(t, err)
	t.Cleanup(root.Close)
	return root.FD
}

// mountTmpfs makes a directory with a new file system, which has none of the flags that Bind sets.
func mountTmpfs(t *testing.T, dir string, flags uintptr) {
	t.Helper()
	check(t, os.MkdirAll(dir, 0o755))
	check(t, unix.Mount("tmpfs", dir, "tmpfs", flags, ""))
}

// flagsOf spells the flags of the mount that a path is on.
func flagsOf(t *testing.T, path string) string {
	t.Helper()
	var stat unix.Statfs_t
	check(t, unix.Statfs(path, &stat))
	var set []string
	for _, flag := range []struct {
		bit  int64
		name string
	}{{unix.ST_RDONLY, "ro"}, {unix.ST_NOSUID, "nosuid"}, {unix.ST_NODEV, "nodev"}, {unix.ST_NOEXEC, "noexec"}} {
		if stat.Flags&flag.bit != 0 {
			set = append(set, flag.name)
		}
	}
	return strings.Join(set, ",")
}

// onBothKernels runs a test with the calls of Linux 5.12 and with mount(2), each time in an empty directory.
func onBothKernels(t *testing.T, test func(t *testing.T, dir string)) {
	detect := Modern
	defer func() { Modern = detect }()
	for name, modern := range map[string]bool{"new calls": true, "old calls": false} {
		t.Run(name, func(t *testing.T) {
			dir := need.OwnMounts(t)
			need.That(t, !modern || detect(), "needs Linux 5.12")
			Modern = func() bool { return modern }
			test(t, dir)
		})
	}
}

// A set-user-ID program or a device node among the driver's files must give the container nothing.
func TestBindSetsTheFlagsOfItsMode(t *testing.T) {
	onBothKernels(t, func(t *testing.T, dir string) {
		mountTmpfs(t, dir+"/source", unix.MS_NOEXEC)
		for name, c := range map[string]struct {
			mode Mode
			want string
		}{
			"read-only": {ReadOnly, "ro,nosuid,nodev,noexec"},
			"writable":  {Writable, "nosuid,nodev,noexec"},
			"node":      {Node, "nosuid,noexec"},
			"as-it-is":  {AsItIs, "noexec"},
		} {
			check(t, os.Mkdir(dir+"/"+name, 0o755))
			check(t, Bind(open(t, dir+"/source"), open(t, dir), name, c.mode))
			if got := flagsOf(t, dir+"/"+name); got != c.want {
				t.Errorf("%s: the mount is %s, want %s", name, got, c.want)
			}
		}
		if got := flagsOf(t, dir+"/source"); got != "noexec" {
			t.Errorf("the source has become %s", got)
		}
	})
}

// The new calls make a submount read-only too. mount(2) cannot, so it leaves the submount out.
func TestNoSubmountOfAReadOnlyBindTakesWrites(t *testing.T) {
	onBothKernels(t, func(t *testing.T, dir string) {
		mountTmpfs(t, dir+"/source/below", 0)
		check(t, os.Mkdir(dir+"/target", 0o755))
		check(t, Bind(open(t, dir+"/source"), open(t, dir), "target", ReadOnly))
		if err := os.WriteFile(dir+"/target/below/file", nil, 0o644); !errors.Is(err, unix.EROFS) {
			t.Errorf("a write below the mount gives %v", err)
		}
	})
}

func TestAMountBelowABindDoesNotReachItsSource(t *testing.T) {
	onBothKernels(t, func(t *testing.T, dir string) {
		mountTmpfs(t, dir+"/source", 0)
		check(t, unix.Mount("", dir+"/source", "", unix.MS_SHARED, ""))
		check(t, os.Mkdir(dir+"/target", 0o755))
		check(t, Bind(open(t, dir+"/source"), open(t, dir), "target", Writable))
		mountTmpfs(t, dir+"/target/later", 0)
		if open(t, dir+"/source/later").IsSameFile(open(t, dir+"/target/later")) {
			t.Error("the mount has spread to the source")
		}
	})
}

func TestBindCoversASymlinkAndDoesNotFollowIt(t *testing.T) {
	onBothKernels(t, func(t *testing.T, dir string) {
		check(t, os.WriteFile(dir+"/driver", []byte("driver"), 0o644))
		check(t, os.WriteFile(dir+"/outside", []byte("outside"), 0o644))
		check(t, os.Symlink(dir+"/outside", dir+"/link"))
		source, err := open(t, dir).Entry("driver", 0)
		check(t, err)
		defer source.Close()
		check(t, Bind(source, open(t, dir), "link", ReadOnly))
		for name, want := range map[string]string{"link": "driver", "outside": "outside"} {
			if got, err := os.ReadFile(dir + "/" + name); string(got) != want {
				t.Errorf("%s has %q, %v", name, got, err)
			}
		}
	})
}

// mount(2) attaches a writable mount, and a second call makes it read-only. If the name is swapped in between,
// that call would change another mount. The name "." has the same effect without a race: it leads to the covered
// directory, and not to the mount on top of it.
func TestTheOldBindNoticesThatItsNameLeadsElsewhere(t *testing.T) {
	dir := need.OwnMounts(t)
	mountTmpfs(t, dir+"/source", 0)
	mountTmpfs(t, dir+"/target", 0)
	covered := open(t, dir+"/target")
	if err := bindOld(open(t, dir+"/source"), covered, ".", ReadOnly); err == nil {
		t.Errorf("it succeeded, and the mount is %q", flagsOf(t, dir+"/target"))
	}
	if IsReadOnly(covered) {
		t.Error("it made the covered mount read-only")
	}
}

func TestTmpfsAndSeal(t *testing.T) {
	onBothKernels(t, func(t *testing.T, dir string) {
		check(t, os.Mkdir(dir+"/stage", 0o755))
		check(t, Tmpfs(open(t, dir+"/stage"), "mode=755"))
		if got := flagsOf(t, dir+"/stage"); got != "nosuid,nodev" {
			t.Errorf("the new tmpfs is %s", got)
		}
		check(t, Seal(open(t, dir+"/stage")))
		if got := flagsOf(t, dir+"/stage"); got != "ro,nosuid,nodev" {
			t.Errorf("the sealed tmpfs is %s", got)
		}
	})
}
