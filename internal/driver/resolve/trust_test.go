package resolve

import (
	"errors"
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/internal/sys/pathfd"
	"github.com/davit-project/davit/tests/need"
)

func TestWhoCouldHavePlantedAnEntry(t *testing.T) {
	const self, user, unmapped = 1000, 2000, 65534
	entry := func(kind, mode, owner uint32, links uint64) pathfd.Info {
		return pathfd.Info{Type: kind, Mode: mode, UID: owner, GID: owner, Links: links}
	}
	dir := func(mode, owner uint32) pathfd.Info { return entry(unix.S_IFDIR, mode, owner, 2) }
	file := func(owner uint32, links uint64) pathfd.Info { return entry(unix.S_IFREG, 0o644, owner, links) }
	link := func(owner uint32) pathfd.Info { return entry(unix.S_IFLNK, 0o777, owner, 1) }
	tmp := dir(0o1777, 0)
	for name, c := range map[string]struct {
		parent, entry pathfd.Info
		last, planted bool
	}{
		"a user's file that root installed":           {dir(0o755, 0), file(user, 1), true, false},
		"a hard link that root made":                  {dir(0o755, 0), file(0, 2), true, false},
		"root's directory in /tmp":                    {tmp, dir(0o755, 0), true, false},
		"the caller's own directory in /tmp":          {tmp, dir(0o755, self), true, false},
		"a user's directory in /tmp":                  {tmp, dir(0o755, user), false, true},
		"a user's link in /tmp":                       {tmp, link(user), true, true},
		"root's link in /tmp":                         {tmp, link(0), true, true},
		"a hard link to root's file in /tmp":          {tmp, file(0, 2), true, true},
		"root's directory where anyone can rename it": {dir(0o777, 0), dir(0o755, 0), true, true},
		"a daemon's file in its own directory":        {dir(0o755, user), file(user, 2), true, false},
		"root's file in a daemon's directory":         {dir(0o755, user), file(0, 1), true, false},
		"a hard link in a daemon's directory":         {dir(0o755, user), file(0, 2), true, true},
		"an unknown owner's directory in /tmp":        {tmp, dir(0o755, unmapped), true, true},
		"the same directory on the way to a file":     {tmp, dir(0o755, unmapped), false, false},
		"an unknown owner's link in /tmp":             {tmp, link(unmapped), false, true},
	} {
		w := walker{self: self, unmapped: unmapped}
		if got := w.isPlanted(c.parent, c.entry, c.last); got != c.planted {
			t.Errorf("%s: planted is %t", name, got)
		}
	}
}

func TestWalkFollowsLinksAndChecksEveryDirectory(t *testing.T) {
	t.Chdir(t.TempDir())
	err := errors.Join(os.MkdirAll("usr/lib", 0o755), os.Mkdir("open", 0o755), os.Mkdir("tmp", 0o755),
		os.WriteFile("usr/lib/file", nil, 0o644), os.WriteFile("open/file", nil, 0o644), os.WriteFile("tmp/file", nil, 0o644),
		os.Chmod("open", 0o777), os.Chmod("tmp", 0o777|os.ModeSticky),
		os.Symlink("usr/lib", "lib"), os.Symlink("../../../lib/file", "usr/lib/up"),
		os.Symlink("/open/file", "usr/lib/exposed"), os.Symlink("loop", "loop"))
	if err != nil {
		t.Fatal(err)
	}
	root, err := pathfd.Open(".")
	if err != nil {
		t.Fatal(err)
	}
	defer root.Close()
	w := newWalker(root)
	for name, want := range map[string]struct {
		path        string
		replaceable bool
		err         error
	}{
		"/lib/up":      {path: "/usr/lib/file"},
		"/tmp/file":    {path: "/tmp/file", replaceable: true},
		"/lib/exposed": {err: errPlanted},
		"/loop":        {err: unix.ELOOP},
	} {
		got, err := w.walk(name)
		if !errors.Is(err, want.err) || got.path != want.path || got.replaceable != want.replaceable {
			t.Errorf("%s: got %+v, %v; want %+v", name, got, err, want)
		}
	}
}

// newSearcher works on the current directory, which has /dir/file and /other/file.
func newSearcher(t *testing.T) *searcher {
	t.Chdir(t.TempDir())
	err := errors.Join(os.Mkdir("dir", 0o755), os.WriteFile("dir/file", nil, 0o644),
		os.Mkdir("other", 0o755), os.WriteFile("other/file", nil, 0o644))
	root, openErr := pathfd.Open(".")
	if err := errors.Join(err, openErr); err != nil {
		t.Fatal(err)
	}
	s := &searcher{Driver: &Driver{}, root: root, walker: newWalker(root)}
	t.Cleanup(func() {
		s.walker.close()
		root.Close()
	})
	return s
}

func TestAUsersSymlinkLeadsOnlyToThatUsersFiles(t *testing.T) {
	need.Root(t)
	const user = 4242
	s := newSearcher(t)
	err := errors.Join(os.Symlink("dir/file", "to-root"), os.Symlink("other/file", "to-own"),
		os.Lchown("to-root", user, 0), os.Lchown("to-own", user, 0), os.Chown("other/file", user, 0))
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]error{"/to-own": nil, "/to-root": errPlanted} {
		if _, err := s.walker.walk(name); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", name, err, want)
		}
	}
}

// The walker checks each directory once, and remembers it by its path.
func TestADirectoryThatIsSwappedAfterItsCheckIsRefused(t *testing.T) {
	s := newSearcher(t)
	_, err := s.walker.walk("/dir")
	if err := errors.Join(err, s.root.Exchange("dir", "other")); err != nil {
		t.Fatal(err)
	}
	if _, err := s.walker.walk("/dir/file"); !errors.Is(err, errPlanted) {
		t.Errorf("got %v", err)
	}
}

func TestAFileThatIsSwappedBetweenItsOpeningAndItsCheckIsRefused(t *testing.T) {
	s := newSearcher(t)
	openAndSwap := func(name string) (pathfd.FD, error) {
		fd, err := s.root.Handle(name)
		return fd, errors.Join(err, s.root.Exchange("dir", "other"))
	}
	required := &match{File: File{Source: "/dir/file", Required: true}}
	if err := s.open(required, openAndSwap, "file"); !errors.Is(err, errPlanted) {
		t.Errorf("got %v", err)
	}
}
