package engines

import (
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

// Every user can open the state directory, and so can lock it.
func TestALockOnTheStateDirectoryBlocksNoRun(t *testing.T) {
	dir, err := os.Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer dir.Close()
	held, err := lock(dir.Name())
	if err != nil {
		t.Fatal(err)
	}
	defer held.Close()
	if err := unix.Flock(int(dir.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		t.Errorf("a run and another user compete for the directory: %v", err)
	}
	if info, _ := held.Stat(); info.Mode().Perm()&0o077 != 0 {
		t.Errorf("another user can open the lock: %v", info.Mode())
	}
}
