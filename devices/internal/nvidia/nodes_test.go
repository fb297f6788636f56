package nvidia

import (
	"maps"
	"strings"
	"testing"
)

func FuzzNumberedLines(f *testing.F) {
	const sample = "Character devices:\n508 nvidia-uvm\ngpu0/gi1/access 12\r\nDeviceFileMode: 438\n"
	if got, want := numberedLines(sample), (map[string]uint32{"nvidia-uvm": 508, "gpu0/gi1/access": 12, "DeviceFileMode:": 438}); !maps.Equal(got, want) {
		f.Errorf("got %v", got)
	}
	f.Add(sample)
	f.Fuzz(func(t *testing.T, content string) {
		for name := range numberedLines(content) {
			if name == "" || !strings.Contains(content, name) {
				t.Errorf("made up %q", name)
			}
		}
	})
}
