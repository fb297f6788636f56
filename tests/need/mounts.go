package need

import (
	"runtime"
	"testing"

	"golang.org/x/sys/unix"
)

// OwnMounts moves the test into a private mount namespace, and returns an empty tmpfs there to mount below.
// A namespace belongs to a thread, so this holds for the calling goroutine only: a subtest needs its own call.
func OwnMounts(tb testing.TB) string {
	tb.Helper()
	Root(tb)
	// The thread is never unlocked, so it ends with the test.
	runtime.LockOSThread()
	err := unix.Unshare(unix.CLONE_NEWNS)
	That(tb, err == nil, "needs a mount namespace: %v", err)
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		tb.Fatal(err)
	}
	dir := tb.TempDir()
	if err := unix.Mount("tmpfs", dir, "tmpfs", 0, ""); err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() {
		if err := unix.Unmount(dir, unix.MNT_DETACH); err != nil {
			tb.Error(err)
		}
	})
	return dir
}
