package host

import (
	"maps"
	"strings"
	"testing"
)

func FuzzParseNumbers(f *testing.F) {
	const sample = "Character devices:\n508 nvidia-uvm\ngpu0/gi1/access 12\r\nDeviceFileMode: 438\n"
	want := map[string]uint64{"nvidia-uvm": 508, "gpu0/gi1/access": 12, "DeviceFileMode:": 438}
	if got := ParseNumbers(sample); !maps.Equal(got, want) {
		f.Errorf("got %v", got)
	}
	f.Add(sample)
	f.Fuzz(func(t *testing.T, content string) {
		for name := range ParseNumbers(content) {
			if name == "" || !strings.Contains(content, name) {
				t.Errorf("made up %q", name)
			}
		}
	})
}
