package host

import (
	"bufio"
	"os"
	"slices"
	"strings"
)

// IsConfidentialGuest reports whether the host is a VM with encrypted memory: AMD's SEV-SNP or Intel's TDX.
func (h Host) IsConfidentialGuest() bool {
	if h.System.Exists("/sys/devices/platform/sev-guest") || slices.Contains(h.cpuFlags(), "tdx_guest") {
		return true
	}
	// Hyper-V's paravisor may keep both signs from its guest, whose kernel then tells only in its log.
	if !h.System.Exists("/sys/bus/vmbus") {
		return false
	}
	log, err := OpenKernelLog(h.System)
	if err != nil {
		return false
	}
	defer log.Close()
	isEncrypted := false
	log.Read(func(r Record) {
		features, found := strings.CutPrefix(r.Message, "Memory Encryption Features active:")
		isEncrypted = isEncrypted || found && (strings.Contains(features, "SEV") || strings.Contains(features, "TDX"))
	})
	return isEncrypted
}

// cpuFlags reads only those of the first CPU. A server has hundreds.
func (h Host) cpuFlags() []string {
	file, err := os.Open(h.System.Path("/proc/cpuinfo"))
	if err != nil {
		return nil
	}
	defer file.Close()
	for lines := bufio.NewScanner(file); lines.Scan() && lines.Text() != ""; {
		if flags, found := strings.CutPrefix(lines.Text(), "flags"); found {
			return strings.Fields(flags)
		}
	}
	return nil
}
