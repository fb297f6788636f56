package rootfs

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/hook/internal/mount"
	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/sys/pathfd"
	"github.com/davit-project/davit/tests/need"
)

// kind is the one whose stage is at stageDir.
const kind = "x.com/gpu"

// mountedImage is a root as a runtime leaves it for the hook, in a mount namespace of the test's own.
type mountedImage struct {
	*image
	t *testing.T
	// root is the container's, and host is a directory outside it.
	root, host string
}

func newMountedImage(t *testing.T) mountedImage {
	t.Helper()
	dir := need.OwnMounts(t)
	m := mountedImage{t: t, root: dir + "/root", host: dir + "/host"}
	check(t, os.Mkdir(m.host, 0o755))
	m.tmpfs("/", "")
	m.tmpfs(stageDir, fmt.Sprintf("size=%dk", hookcall.StageKiB))
	var err error
	root := pathfd.Root{FD: openDir(t, m.root)}
	m.image, err = newImage(Container{Root: root})
	check(t, err)
	t.Cleanup(m.closeDirectories)
	m.stage, err = openStage(root, kind)
	check(t, err)
	return m
}

func openDir(t *testing.T, dir string) pathfd.FD {
	t.Helper()
	root, err := pathfd.Open(dir)
	check(t, err)
	t.Cleanup(root.Close)
	return root.FD
}

func (m mountedImage) tmpfs(dir, options string) {
	m.t.Helper()
	check(m.t, os.MkdirAll(m.root+dir, 0o755))
	check(m.t, unix.Mount("tmpfs", m.root+dir, "tmpfs", 0, options))
}

// volume mounts the host's directory into the container, and then changes that mount by each of the flags.
func (m mountedImage) volume(dir string, flags ...uintptr) {
	m.t.Helper()
	check(m.t, os.MkdirAll(m.root+dir, 0o755))
	check(m.t, unix.Mount(m.host, m.root+dir, "", unix.MS_BIND, ""))
	for _, flag := range flags {
		check(m.t, unix.Mount("", m.root+dir, "", flag, ""))
	}
}

// hostFiles lists the host's directory.
func (m mountedImage) hostFiles() string {
	m.t.Helper()
	names, err := openDir(m.t, m.host).Names(10)
	check(m.t, err)
	return strings.Join(names, " ")
}

func wantError(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("got %v, want %v", err, want)
	}
}

func TestNoEntryIsMadeOrReplacedInAVolume(t *testing.T) {
	m := newMountedImage(t)
	check(t, os.WriteFile(m.host+"/own", []byte("the user's"), 0o644))
	m.volume("/data")
	wantError(t, m.link("/data/new", "target", shadowIfReadOnly), errVolume)
	check(t, m.putFile("/data/own", []byte("Davit's"), nil))
	if content, _ := os.ReadFile(m.host + "/own"); string(content) != "the user's" || m.hostFiles() != "own" {
		t.Errorf("the volume has %s, with %q", m.hostFiles(), content)
	}
}

func TestNothingIsMountedInASharedVolume(t *testing.T) {
	m := newMountedImage(t)
	check(t, os.WriteFile(m.host+"/own", nil, 0o644))
	m.volume("/data", unix.MS_SHARED)
	wantError(t, m.putFile("/data/own", nil, nil), errSharedVolume)
}

func TestALinkIntoProcOrTheStageLeadsToNoDirectory(t *testing.T) {
	m := newMountedImage(t)
	check(t, os.Mkdir(m.root+"/proc", 0o755))
	check(t, unix.Mount("proc", m.root+"/proc", "proc", unix.MS_RDONLY, ""))
	for name, c := range map[string]struct {
		target string
		want   error
	}{"/etc": {"/proc/sys", errKernelInterface}, "/opt": {stageDir, errSystemDir}} {
		check(t, os.Symlink(c.target, m.root+name))
		_, err := m.directory(name, ifWritable)
		wantError(t, err, c.want)
	}
}

func TestAHostDirectoryOverASystemDirectoryIsTakenBack(t *testing.T) {
	for _, system := range []string{"/dev", "/proc", "/sys", "/etc", "/run", "/usr"} {
		t.Run(system, func(t *testing.T) {
			m := newMountedImage(t)
			check(t, os.Mkdir(m.root+system, 0o755))
			check(t, os.Symlink(system, m.root+"/firmware"))
			wantError(t, m.placeMount("/firmware", openDir(t, m.host), true, mount.Writable), errSystemDir)
			if openDir(t, m.root+system).IsSameFile(openDir(t, m.host)) {
				t.Error("the host's directory is still there")
			}
		})
	}
}

func TestNoHostDirectoryCoversTheRoot(t *testing.T) {
	m := newMountedImage(t)
	check(t, os.Symlink("/", m.root+"/firmware"))
	wantError(t, m.placeMount("/firmware", openDir(t, m.host), true, mount.Writable), errSystemDir)
	if openDir(t, m.root).IsSameFile(openDir(t, m.host)) {
		t.Error("the host's directory covers the root")
	}
}

// The hook writes to a read-only root through a writable clone of it, in which it looks the path up again.
func TestADirectoryThatWasSwappedIsNotWrittenThroughTheClone(t *testing.T) {
	m := newMountedImage(t)
	m.volume("/data")
	check(t, os.Mkdir(m.root+"/lib", 0o755))
	m.sealed = true
	_, err := m.directory("/lib", ifWritable)
	check(t, err)
	check(t, os.Rename(m.root+"/lib", m.root+"/moved"))
	check(t, os.Symlink("/data", m.root+"/lib"))
	wantError(t, m.link("/lib/libx.so", "target", ifWritable), errVolume)
	if m.hostFiles() != "" {
		t.Errorf("the volume has %s", m.hostFiles())
	}
}

// An image can forge the symlink that setAside leaves. Its target is passed to the kernel as one name.
func TestAForgedSetAsideLinkLeadsNowhereElse(t *testing.T) {
	m := newMountedImage(t)
	check(t, os.WriteFile(m.host+"/file", nil, 0o644))
	check(t, os.Mkdir(m.root+"/.libx.so.davit0", 0o755))
	check(t, os.Symlink(".libx.so.davit0/../../host/file", m.root+"/libx.so"))
	forged, err := m.target("/libx.so", ifWritable)
	check(t, err)
	if name := m.setAside(forged).name; strings.Contains(name, "/") {
		t.Errorf("the hook would mount on %s", name)
	}
}

func TestOnlyTheContainersOwnDirectoriesChangeTheirMode(t *testing.T) {
	m := newMountedImage(t)
	m.volume("/data")
	m.tmpfs("/dev", "mode=755")
	for dir, want := range map[string]os.FileMode{"/data": 0o755, "/dev": 0o777} {
		check(t, Container{Root: m.image.root}.ChmodDir(dir, 0o777))
		if info, err := os.Stat(m.root + dir); err != nil || info.Mode().Perm() != want {
			t.Errorf("%s: got %v, %v; want the mode %v", dir, info.Mode(), err, want)
		}
	}
}

func TestATmpfsOfAnotherSizeIsNoStage(t *testing.T) {
	m := newMountedImage(t)
	m.tmpfs(stageDir+"/lib", "")
	if _, err := makeStageDirectory(m.stage.fd, "lib"); err == nil {
		t.Error("a volume inside the stage is taken for a part of it")
	}
	m.tmpfs(stageDir, "")
	if hasStage(m.image.root, kind) {
		t.Error("a volume over the stage is taken for it")
	}
}

func TestALoadersListPastItsLimitIsRefused(t *testing.T) {
	_, image, in := newInjection(t)
	image.Write(loaderConf, strings.Repeat("#", 1<<20+1))
	wantError(t, in.updateLoaderConf(nil), pathfd.ErrTooLarge)
}

func TestALibraryDirectoryPastItsLimitIsRefused(t *testing.T) {
	m := newMountedImage(t)
	// The default limit of a tmpfs follows the machine's memory.
	m.tmpfs("/lib", "nr_inodes=100000")
	for i := range 65537 {
		check(t, os.Symlink("target", fmt.Sprint(m.root, "/lib/", i)))
	}
	_, err := injection{image: m.image}.findStaleCopies("/lib", &libraries{}, nil)
	wantError(t, err, pathfd.ErrTooManyNames)
}

func TestAnImageCannotMakeTheHookSearchMoreThan64Directories(t *testing.T) {
	_, image, in := newInjection(t)
	for i := range 100 {
		image.Mkdir(fmt.Sprint("/opt/", i))
	}
	in.Rules.StaleDirs = []string{"/opt/*"}
	if dirs := in.libraryDirs(choose(t, in)); len(dirs) != 64 || dirs[0] != usualDir {
		t.Errorf("got %d directories: %q", len(dirs), dirs)
	}
}
