package rootfs

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/hook/internal/oci"
	"github.com/davit-project/davit/internal/sys/files"
	"github.com/davit-project/davit/internal/sys/pathfd"
	"github.com/davit-project/davit/internal/sys/procs"
)

// ErrOutOfReach means that the container's root is not among its process's mounts, as in a gVisor or Kata sandbox.
var ErrOutOfReach = errors.New("the container's root is out of the hook's reach")

// Join moves the calling thread, for good, into the mount namespace of a container whose runtime has yet to pivot.
func Join(state oci.State, config *oci.Container) (Container, error) {
	if state.PID <= 0 {
		return Container{}, errors.New("the container's state has no process; run this as a prestart or createRuntime hook")
	}
	if err := enterMounts(state.PID, config.HasUserNamespace()); err != nil {
		return Container{}, fmt.Errorf("cannot enter the container's namespaces: %w", err)
	}
	root, err := OpenRoot(state.RootPath(config.Root.Path))
	if pathfd.IsAbsent(err) {
		return Container{}, fmt.Errorf("%w: %w", ErrOutOfReach, err)
	} else if err != nil {
		return Container{}, fmt.Errorf("cannot open the container's root: %w", err)
	}
	return Container{ID: state.ID, Root: root, Config: config}, nil
}

// JoinUnlessInside is Join for a program that the container's own first process may have started.
func JoinUnlessInside(state oci.State, config *oci.Container) (Container, error) {
	const own = "/proc/self/ns/mnt"
	if !files.Same(own, procs.Host.Path(state.PID, "ns/mnt")) || files.Same(own, "/proc/1/ns/mnt") {
		return Join(state, config)
	}
	root, err := OpenRoot(config.Root.Path)
	return Container{ID: state.ID, Root: root, Config: config}, err
}

// enterMounts moves this thread, for good, into the mount namespace of a process.
// A Go program cannot join a user namespace, so this works only from one above the container's.
func enterMounts(pid int, hasUserNamespace bool) error {
	runtime.LockOSThread()
	process := "/proc/" + strconv.Itoa(pid)
	namespace, err := os.Open(process + "/ns/mnt")
	if err != nil {
		return err
	}
	defer namespace.Close()
	theirs, _ := namespace.Stat()
	if ours, _ := os.Stat("/proc/self/ns/mnt"); os.SameFile(ours, theirs) {
		return fmt.Errorf("%w: it has no mount namespace of its own, so its mounts would be the host's", ErrOutOfReach)
	}
	uid := rootOf(process + "/uid_map")
	gid := rootOf(process + "/gid_map")
	// Threads share their root and working directory, and one that does may not change namespace.
	if err := unix.Unshare(unix.CLONE_FS); err != nil {
		return err
	}
	if err := unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNS); err != nil {
		return fmt.Errorf("a user namespace that this hook cannot join owns them (%w)", err)
	}
	if !hasUserNamespace {
		return nil
	}
	return writeAs(uid, gid)
}

// rootOf returns the ID that is 0 in the container, or else the first that it has.
func rootOf(mapFile string) int {
	content, _ := os.ReadFile(mapFile)
	first := -1
	for line := range strings.Lines(string(content)) {
		var inside, outside int
		if _, err := fmt.Sscan(line, &inside, &outside); err == nil && (inside == 0 || first < 0) {
			first = outside
		}
	}
	return max(first, 0)
}

// writeAs makes this thread's new files belong to the container's root, because the container's
// own file systems take no other owner. The kernel drops capabilities at that, so they are raised again.
func writeAs(uid, gid int) error {
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var capabilities [2]unix.CapUserData
	return errors.Join(unix.Capget(&header, &capabilities[0]), unix.Setfsgid(gid), unix.Setfsuid(uid),
		unix.Capset(&header, &capabilities[0]))
}
