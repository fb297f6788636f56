package rootfs

import (
	"fmt"
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/hook/internal/mount"
	"github.com/davit-project/davit/internal/sys/pathfd"
	"github.com/davit-project/davit/tests/need"
)

const remountReadOnly = unix.MS_REMOUNT | unix.MS_BIND | unix.MS_RDONLY

func TestAShadowHasTheOldEntriesAndEndsUpReadOnly(t *testing.T) {
	m := newMountedImage(t)
	check(t, os.WriteFile(m.host+"/own", []byte("the user's"), 0o644))
	m.volume("/data", remountReadOnly)
	check(t, m.link("/data/new", "own", shadowIfReadOnly))
	if content, err := os.ReadFile(m.root + "/data/new"); string(content) != "the user's" || m.hostFiles() != "own" {
		t.Errorf("the link leads to %q, %v, and the volume has %s", content, err, m.hostFiles())
	}
	check(t, m.seal())
	for _, dir := range []string{"/data", stageDir} {
		wantError(t, os.WriteFile(m.root+dir+"/later", nil, 0o644), unix.EROFS)
	}
}

// The hook mounts a blank directory on a name, opens the name again, and fills what it finds. If the name was
// swapped in between, that is another directory. A mount on top of the blank one has the same effect without a race.
func TestAShadowIsNotFilledIfItsNameLeadsElsewhere(t *testing.T) {
	m := newMountedImage(t)
	need.That(t, mount.Modern(), "needs Linux 5.12")
	check(t, os.MkdirAll(m.root+"/lib/entry", 0o755))
	_, err := m.stage.directory("shadow.1")
	check(t, err)
	m.volume(stageDir + "/shadow.1")
	lib, err := m.directory("/lib", ifWritable)
	check(t, err)
	wantError(t, m.shadow(lib), errSwapped)
	if m.hostFiles() != "" {
		t.Errorf("the hook wrote %s into the host's directory", m.hostFiles())
	}
}

// A copy of the stage would stay writable when the stage is sealed.
func TestADirectoryAboveTheStageIsNotShadowed(t *testing.T) {
	m := newMountedImage(t)
	above, err := m.directory("/.davit", ifWritable)
	check(t, err)
	wantError(t, m.shadow(above), errSystemDir)
}

func TestADirectoryWithTooManyEntriesIsNotShadowed(t *testing.T) {
	m := newMountedImage(t)
	for i := range 4097 {
		check(t, os.Symlink("target", fmt.Sprint(m.host, "/", i)))
	}
	m.volume("/data", remountReadOnly)
	wantError(t, m.link("/data/new", "target", shadowIfReadOnly), pathfd.ErrTooManyNames)
}
