package text

import (
	"maps"
	"testing"
)

func TestPairs(t *testing.T) {
	got := Pairs("Model: \t NVIDIA H100\r\n\nno separator\n Bus Location: 0000:1a:00.0\nEmpty:", ":")
	want := map[string]string{"Model": "NVIDIA H100", "Bus Location": "0000:1a:00.0", "Empty": ""}
	if !maps.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
