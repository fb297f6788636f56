package host

import (
	"errors"
	"strings"

	"golang.org/x/sys/unix"
)

// Uevents is a socket that gets the kernel's uevents. Any user may open one.
type Uevents struct{ fd int }

// Uevent holds an event's variables, such as DEVPATH.
type Uevent map[string]string

// OpenUevents starts with the next event.
func OpenUevents() (*Uevents, error) {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, unix.NETLINK_KOBJECT_UEVENT)
	if err != nil {
		return nil, err
	}
	const kernelGroup = 1 // udev repeats the events in group 2
	err = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_PASSCRED, 1)
	if err == nil {
		err = unix.Bind(fd, &unix.SockaddrNetlink{Family: unix.AF_NETLINK, Groups: kernelGroup})
	}
	if err != nil {
		_ = unix.Close(fd)
		return nil, err
	}
	return &Uevents{fd}, nil
}

// Read returns the events that the kernel itself has sent since the last call.
func (u *Uevents) Read() (events []Uevent) {
	buffer := make([]byte, 8<<10)
	control := make([]byte, unix.CmsgSpace(unix.SizeofUcred))
	for {
		n, controlBytes, _, _, err := unix.Recvmsg(u.fd, buffer, control, 0)
		// ENOBUFS means that some events were dropped.
		if errors.Is(err, unix.ENOBUFS) || errors.Is(err, unix.EINTR) {
			continue
		} else if err != nil {
			return events
		}
		if isFromKernel(control[:controlBytes]) {
			events = append(events, parseUevent(string(buffer[:n])))
		}
	}
}

// isFromKernel goes by the credentials. The sender's port would not do: the kernel passes on
// a privileged process's event from its own port.
func isFromKernel(control []byte) bool {
	messages, err := unix.ParseSocketControlMessage(control)
	if err != nil || len(messages) != 1 {
		return false
	}
	sender, err := unix.ParseUnixCredentials(&messages[0])
	return err == nil && sender.Pid == 0
}

// parseUevent splits at zero bytes only, because a value such as a task's name may hold a line break.
func parseUevent(datagram string) Uevent {
	event := Uevent{}
	for variable := range strings.SplitSeq(datagram, "\x00") {
		if name, value, found := strings.Cut(variable, "="); found {
			event[name] = value
		}
	}
	return event
}
