package rootfs

import (
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/hook/internal/oci"
)

// The test only opens the roots, so it changes nothing even where the guard is missing.
func TestTheHostsRootIsRefusedUnderAnyName(t *testing.T) {
	link := t.TempDir() + "/rootfs"
	check(t, os.Symlink("/", link))
	for _, name := range []string{"/", "/proc/..", link} {
		if _, err := OpenRoot(name); err == nil || !strings.Contains(err.Error(), "is the host's root") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

// A runtime inside a container that has the same device has a stage in its own root, and may run the hook in "/".
func TestFindRootPassesOverAHostThatHasAStage(t *testing.T) {
	m := newMountedImage(t)
	// This changes the root of the test's own thread. It is put back for the cleanups.
	realRoot := openDir(t, "/")
	check(t, unix.Chroot(m.root))
	defer func() {
		check(t, unix.Fchdir(int(realRoot)))
		check(t, unix.Chroot("."))
	}()
	check(t, unix.Chdir("/"))
	if _, err := FindRoot(oci.State{}, nil, kind); err == nil || !strings.Contains(err.Error(), "lacks the spec's tmpfs") {
		t.Errorf("got %v", err)
	}
}
