package host

import (
	"encoding/binary"
	"runtime"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/tests/need"
)

// The events stay in a network namespace of the test's own, which ends with its thread.
func TestOnlyTheKernelsUeventsCount(t *testing.T) {
	need.Root(t)
	runtime.LockOSThread()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	check(unix.Unshare(unix.CLONE_NEWNET))
	uevents, err := OpenUevents()
	check(err)
	control, err := OpenUevents()
	check(err)
	sender, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM, unix.NETLINK_KOBJECT_UEVENT)
	check(err)
	defer unix.Close(sender)

	const event = cardEvent + "WEDGED=rebind\x00"
	header, _ := binary.Append(nil, binary.NativeEndian,
		unix.NlMsghdr{Len: uint32(unix.NLMSG_HDRLEN + len(event)), Type: unix.NLMSG_MIN_TYPE, Flags: unix.NLM_F_REQUEST})
	// The first goes straight to the listeners, and the second through the kernel.
	check(unix.Sendto(sender, []byte(event), 0, &unix.SockaddrNetlink{Groups: 1}))
	check(unix.Sendto(sender, append(header, event...), 0, &unix.SockaddrNetlink{}))
	arrived := 0
	for buffer := make([]byte, 8<<10); ; {
		n, err := unix.Read(control.fd, buffer)
		if err != nil {
			break
		}
		if parseUevent(string(buffer[:n]))["WEDGED"] != "" {
			arrived++
		}
	}
	if arrived != 2 {
		t.Fatalf("%d of the events have arrived", arrived)
	}
	for _, got := range uevents.Read() {
		if got["WEDGED"] != "" {
			t.Errorf("got %q", got)
		}
	}
}
