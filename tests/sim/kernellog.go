package sim

import (
	"fmt"
	"os"
	"strings"
)

// Log adds a message of the kernel's to the host's /dev/kmsg, which is a regular file.
func (h *Host) Log(message string) { h.LogAs(0, message) }

// LogAs is Log under a syslog facility. What a process writes to the kernel's log has 1, unless it names another.
func (h *Host) LogAs(facility int, message string) {
	const warning = 4
	h.Mkdir("/dev")
	file, err := os.OpenFile(h.Path("/dev/kmsg"), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if h.check(err); err != nil {
		return
	}
	defer file.Close()
	// A record's offset serves as its number, which only has to grow.
	info, err := file.Stat()
	if err == nil {
		_, err = fmt.Fprintf(file, "%d,%d,1000000,-;%s\n", facility<<3|warning, info.Size(), strings.ReplaceAll(message, "\n", `\x0a`))
	}
	h.check(err)
}

// Xid returns the message by which the driver reports an error of a GPU.
func (n NVIDIA) Xid(gpu, xid int) string {
	return fmt.Sprintf("NVRM: Xid (PCI:%s): %d, pid=4242, name=python, details", strings.TrimSuffix(n.Address(gpu), ".0"), xid)
}
