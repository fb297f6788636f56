package host

import (
	"fmt"
	"strings"
	"testing"

	"github.com/davit-project/davit/internal/text"
)

func verdictOf(r Report, found bool) string {
	switch {
	case !found:
		return ""
	case r.Ended:
		return r.Address + " recovered"
	default:
		return fmt.Sprint(r.Address, " ", r.Remedy)
	}
}

func TestWedgedByMessage(t *testing.T) {
	for message, want := range map[string]string{
		"xe 0000:03:00.0: [drm] device wedged, needs recovery":                  "0000:03:00.0 reset",
		"amdgpu 0001:c3:00.0: [drm] device wedged, but recovered through reset": "0001:c3:00.0 recovered",
		"xe 0000:03:00.0: [drm] device wedged, but no recovery needed":          "0000:03:00.0 recovered",
		"panthor fb000000.gpu: [drm] device wedged, needs recovery":             "",
		"audit: path=/ xe 0000:03:00.0: [drm] device wedged, needs recovery":    "",
	} {
		if got := verdictOf(WedgedByMessage(message)); got != want {
			t.Errorf("%s: got %q, want %q", message, got, want)
		}
	}
}

const cardEvent = "change@/devices/x\x00ACTION=change\x00DEVPATH=/devices/pci0000:00/0000:00:01.0/0000:03:00.0/drm/card0\x00"

func TestWedgedByUevent(t *testing.T) {
	for variables, want := range map[string]string{
		"WEDGED=rebind,bus-reset":                "0000:03:00.0 reset",
		"WEDGED=unknown":                         "0000:03:00.0 reset",
		"WEDGED=vendor-specific":                 "0000:03:00.0 repair",
		"WEDGED=none\x00TASK=\nWEDGED=rebind":    "0000:03:00.0 recovered",
		"HOTPLUG=1\x00SYNTH_ARG_WEDGED=rebind":   "",
		"WEDGED=rebind\x00DEVPATH=/a/b/drm/card": "",
	} {
		if got := verdictOf(WedgedByUevent(parseUevent(cardEvent + variables))); got != want {
			t.Errorf("%q: got %q, want %q", variables, got, want)
		}
	}
}

func FuzzWedged(f *testing.F) {
	f.Add("xe 0000:03:00.0: [drm] device wedged, needs recovery")
	f.Add(cardEvent + "WEDGED=rebind")
	f.Fuzz(func(t *testing.T, input string) {
		for _, verdict := range []string{verdictOf(WedgedByMessage(input)), verdictOf(WedgedByUevent(parseUevent(input)))} {
			address, _, _ := strings.Cut(verdict, " ")
			if spelled, _ := text.ParsePCIAddress(address); spelled != address {
				t.Errorf("got %q", verdict)
			}
		}
	})
}
