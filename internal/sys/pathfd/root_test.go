package pathfd

import (
	"errors"
	"os"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/tests/need"
)

// newRoot returns a root with /etc/file, beside a directory that has a file of the same path.
func newRoot(t *testing.T) Root {
	t.Chdir(t.TempDir())
	err := errors.Join(
		os.MkdirAll("root/etc", 0o755), os.WriteFile("root/etc/file", []byte("inside"), 0o644),
		os.Mkdir("etc", 0o755), os.WriteFile("etc/file", []byte("outside"), 0o644),
		os.Symlink("/etc/file", "root/absolute"), os.Symlink("../etc/file", "root/climbing"),
		os.Symlink("loop", "root/loop"), unix.Mkfifo("root/fifo", 0o644))
	root, openErr := Open("root")
	if err := errors.Join(err, openErr); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(root.Close)
	return root
}

func TestPathsResolveInsideTheRoot(t *testing.T) {
	root := newRoot(t)
	inside, err := root.Handle("/etc/file")
	if err != nil {
		t.Fatal(err)
	}
	defer inside.Close()
	for kernel, open := range map[string]func(string, int) (FD, error){"new": root.OpenWith, "old": root.walk} {
		for _, name := range []string{"/absolute", "/climbing", "/../etc/file"} {
			fd, err := open(name, unix.O_PATH)
			if err != nil || !fd.IsSameFile(inside) {
				t.Errorf("%s kernel: %s is not the file inside: %v", kernel, name, err)
			}
			fd.Close()
		}
		for _, name := range []string{"/loop", "/missing", "/etc/file/below"} {
			if _, err := open(name, unix.O_PATH); !IsAbsent(err) {
				t.Errorf("%s kernel: %s gives %v", kernel, name, err)
			}
		}
	}
}

func TestReadFileTakesOnlyPlainFilesWithinTheLimit(t *testing.T) {
	root := newRoot(t)
	if data, err := root.ReadFile("/climbing", 6); string(data) != "inside" || err != nil {
		t.Errorf("got %q, %v", data, err)
	}
	for name, want := range map[string]error{"/fifo": ErrNotPlain, "/etc": ErrNotPlain, "/etc/file": ErrTooLarge} {
		if _, err := root.ReadFile(name, 5); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", name, err, want)
		}
	}
	host, err := Open("/")
	if err != nil {
		t.Fatal(err)
	}
	defer host.Close()
	if _, err := host.ReadFile("/proc/version", 1<<10); !errors.Is(err, ErrNotPlain) {
		t.Errorf("a file of /proc gives %v", err)
	}
}

func TestListNamesItsLimit(t *testing.T) {
	root := newRoot(t)
	names, err := root.List("/", 5)
	if slices.Sort(names); err != nil || !slices.Equal(names, []string{"absolute", "climbing", "etc", "fifo", "loop"}) {
		t.Errorf("got %v, %v", names, err)
	}
	if _, err := root.List("/", 4); !errors.Is(err, ErrTooManyNames) || err.Error() != "it has too many entries, over the limit of 4" {
		t.Errorf("got %v", err)
	}
}

func TestReplaceFileLeavesOtherNamesOfTheOldFileAlone(t *testing.T) {
	root := newRoot(t)
	if err := errors.Join(os.Link("etc/file", "root/hard"), os.Symlink("../etc/file", "root/soft")); err != nil {
		t.Fatal(err)
	}
	like := unix.Stat_t{Mode: 0o600, Uid: uint32(os.Getuid()), Gid: uint32(os.Getgid())}
	for _, name := range []string{"hard", "soft", "new"} {
		err := root.ReplaceFile(name, []byte("replaced"), &like)
		data, _ := os.ReadFile("root/" + name)
		if info, _ := os.Lstat("root/" + name); err != nil || string(data) != "replaced" || info.Mode() != 0o600 {
			t.Errorf("%s: got %q, %v, %v", name, data, info, err)
		}
	}
	if data, _ := os.ReadFile("etc/file"); string(data) != "outside" {
		t.Errorf("the file outside has %q", data)
	}
	if names, _ := root.Names(100); len(names) != 8 {
		t.Errorf("a temporary file is left: %v", names)
	}
}

func TestCreateFileOpensNothingThatExists(t *testing.T) {
	root := newRoot(t)
	if err := errors.Join(os.Link("etc/file", "root/hard"), os.Symlink("../etc/file", "root/soft")); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"hard", "soft"} {
		if err := root.CreateFile(name, []byte("written"), nil); !errors.Is(err, unix.EEXIST) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	if data, _ := os.ReadFile("etc/file"); string(data) != "outside" {
		t.Errorf("the file outside has %q", data)
	}
}

// Links such as /proc/self/root jump to a file of the process, wherever that is.
func TestAMagicLinkLeadsNowhere(t *testing.T) {
	root, err := Open("/")
	if err != nil {
		t.Fatal(err)
	}
	defer root.Close()
	fd, err := unix.Openat2(unix.AT_FDCWD, "/", &unix.OpenHow{Flags: unix.O_PATH})
	need.That(t, err == nil, "needs Linux 5.6")
	FD(fd).Close()
	if _, err := root.Handle("/proc/self/root/etc"); !IsAbsent(err) {
		t.Errorf("got %v", err)
	}
}
