package amd

import (
	"strconv"
	"strings"
	"testing"

	"github.com/davit-project/davit/devices/internal/host"
)

func TestNodeProperties(t *testing.T) {
	n := node{properties: host.ParseNumbers("simd_count 416\nsimd_per_cu 4\ngfx_target_version 90010\n" +
		"location_id 58115\ndomain 2\nbroken\nunique_id 17888023871577450191\n")}
	const want = "0002:e3:00.0 gfx90a GPU-f83f06efb714e6cf 104"
	got := strings.Join([]string{n.cardAddress(), n.target(), n.uuid(), strconv.Itoa(n.computeUnits())}, " ")
	if got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func FuzzProperties(f *testing.F) {
	f.Add("simd_count 416\nsimd_per_cu 0\n")
	f.Fuzz(func(t *testing.T, text string) {
		n := node{properties: host.ParseNumbers(text)}
		_, _, _ = n.cardAddress(), n.target(), n.computeUnits()
		for name, value := range n.properties {
			if !strings.Contains(text, name) || !strings.Contains(text, strconv.FormatUint(value, 10)) {
				t.Errorf("%q = %d is not in the text", name, value)
			}
		}
	})
}
