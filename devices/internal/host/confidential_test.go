package host

import (
	"testing"

	"github.com/davit-project/davit/internal/sys/hostfs"
	"github.com/davit-project/davit/tests/sim"
)

func TestConfidentialGuests(t *testing.T) {
	const active = "Memory Encryption Features active: "
	for name, c := range map[string]struct {
		file, content, logged string
		want                  bool
	}{
		"SEV-SNP":                {"/sys/devices/platform/sev-guest/uevent", "", "", true},
		"TDX":                    {"/proc/cpuinfo", "processor\t: 0\nflags\t\t: fpu hypervisor tdx_guest sse\n", "", true},
		"a host of such guests":  {"/proc/cpuinfo", "flags\t\t: sev sev_snp tdx_host_platform\n", active + "AMD SME", false},
		"behind a paravisor":     {"/sys/bus/vmbus/uevent", "", active + "AMD SEV", true},
		"a plain Hyper-V guest":  {"/sys/bus/vmbus/uevent", "", "SEV is not mentioned first", false},
		"Hyper-V with host keys": {"/sys/bus/vmbus/uevent", "", active + "AMD SME", false},
	} {
		h := &sim.Host{Root: t.TempDir()}
		h.Write(c.file, c.content)
		h.Log(c.logged)
		if got := (Host{System: hostfs.FS(h.Root)}).IsConfidentialGuest(); got != c.want || h.Err() != nil {
			t.Errorf("%s: got %v, %v", name, got, h.Err())
		}
	}
}
