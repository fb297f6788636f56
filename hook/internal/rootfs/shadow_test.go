package rootfs

import (
	"fmt"
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/internal/sys/pathfd"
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

// An image's symlink can lead a volume onto the name that the hook takes for a blank directory.
func TestAShadowIsNotFilledIfAVolumeCoversItsDirectory(t *testing.T) {
	m := newMountedImage(t)
	check(t, os.MkdirAll(m.root+"/lib/entry", 0o755))
	_, err := makeStageDirectory(m.stage.fd, "shadow.1")
	check(t, err)
	m.volume(stageDir + "/shadow.1")
	lib, err := m.directory("/lib", ifWritable)
	check(t, err)
	if m.shadow(lib) == nil {
		t.Error("the volume is taken for a blank directory")
	}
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
