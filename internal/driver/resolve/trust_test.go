package resolve

import (
	"errors"
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/internal/sys/pathfd"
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
