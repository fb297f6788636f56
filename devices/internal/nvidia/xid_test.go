package nvidia

import (
	"fmt"
	"strings"
	"testing"

	"github.com/davit-project/davit/internal/text"
)

const onCard = "NVRM: Xid (PCI:0000:3b:00): "

// verdicts has what each message reports: the address, the partitions, the Xid and the remedy.
var verdicts = map[string]string{
	onCard + "79, GPU has fallen off the bus.":                                            "0000:3b:00.0 79 reboot",
	onCard + "119, pid='<unknown>', name=<unknown>, Timeout after 6s":                     "0000:3b:00.0 119 reset",
	"NVRM: Xid (0001:3B:00): 48, An uncorrectable double bit error":                       "0001:3b:00.0 48 reset",
	"NVRM: Xid (PCI:0000:3b:00 GPU-I:05): 95, pid=7, Uncontained: LTC TAG":                "0000:3b:00.0 5/ 95 reset",
	"NVRM: Xid (PCI:0000:3b:00 GPU-I:00 GPU-CI:01): 109, pid=7, name=a, CTX SWITCH":       "0000:3b:00.0 0/ 109 reset",
	onCard + "54, Auxiliary power is missing":                                             "0000:3b:00.0 54 repair",
	onCard + "61, 0cec(3098) 00000000":                                                    "0000:3b:00.0 61",
	onCard + "31, pid=7, name=a, MMU Fault":                                               "",
	onCard + "94, pid=7, Contained: SM (0x1). RST: No, D-RST: No":                         "",
	onCard + "163, power smoothing is off":                                                "",
	onCard + "154, GPU recovery action changed from 0x0 (None) to 0x2 (Node Reboot)":      "0000:3b:00.0 154 reboot",
	onCard + "154, GPU recovery action changed from 0x3 (Drain P2P) to 0x0 (None)":        "0000:3b:00.0 154 ended",
	onCard + "154, GPU recovery action changed from 0x0 (None) to 0x1f (Unknown)":         "0000:3b:00.0 154",
	onCard + "145, RLW_SRC_TRACK Nonfatal XC1 i0 Link 07 (0x0408e8e2 0x00000008 0x0)":     "",
	onCard + "146, TLW_CTRL Fatal XC0 i0 Link 01 (0x02600009 0x00000004)":                 "0000:3b:00.0 146 reset",
	onCard + "149, NETIR_LINK_EVT  Fatal   XC0 i0 Link -1 (0x021405c6 0x00000000)":        "0000:3b:00.0 149 reset",
	onCard + "149, NETIR_LINK_EVT Fatal XC0 i0 Link 02 (0x026001c6 0x00000000)":           "",
	onCard + "149, NETIR_LINK_EVT Fatal XC0 i0 Link 02 (0x02800011 0x00000000)":           "",
	onCard + "150, MSE Degraded":                                                          "0000:3b:00.0 150 reset",
	"NVRM: GPU 0000:3b:00.0: GPU has fallen off the bus.":                                 "0000:3b:00.0 79 reboot",
	"NVRM: GPU at 0000:3b:00.0 has fallen off the bus.":                                   "0000:3b:00.0 79 reboot",
	`NVRM: The NVIDIA GPU 0000:3b:00.0\x0aNVRM: (PCI ID) has\x0aNVRM: fallen off the bus`: "0000:3b:00.0 79 reboot",
	"NVRM: GPU at PCI:0000:3b:00: GPU-abc":                                                "",
	"nvidia-nvswitch0: SXid (PCI:0000:3b:00.0): 20034, Fatal":                             "",

	// A user chooses the name of a process.
	onCard + "13, pid=7, name=): 79, , Graphics Exception":                                     "",
	onCard + "154, pid=7, name= to 0x0 (None), GPU recovery action changed to 0x1 (GPU Reset)": "0000:3b:00.0 154 reset",
	onCard + "144, pid=7, name= Nonfatal , SAW_MVB Fatal XC0 i0 Link 00 (0x00000001 0x2)":      "0000:3b:00.0 144 reset",
	"audit: name=" + onCard + "79, gone":                                                       "",
}

func TestReadMessage(t *testing.T) {
	for message, want := range verdicts {
		var got string
		if r, found := new(backend).ReadMessage(message); r.Ended {
			got = fmt.Sprint(r.Address, " ", r.Code, " ended")
		} else if found {
			got = strings.Join(strings.Fields(fmt.Sprintln(r.Address, r.Partitions, r.Code, r.Remedy)), " ")
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", message, got, want)
		}
	}
}

func FuzzXid(f *testing.F) {
	for message := range verdicts {
		f.Add(message)
	}
	f.Fuzz(func(t *testing.T, message string) {
		r, found := new(backend).ReadMessage(message)
		if address, _ := text.ParsePCIAddress(r.Address); found && (address == "" || address != r.Address || text.Line(r.Message) != r.Message) {
			t.Errorf("got %+v", r)
		}
	})
}
