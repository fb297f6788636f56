package text

import (
	"strconv"
	"testing"
)

func TestParseBytes(t *testing.T) {
	for text, want := range map[string]uint64{
		"4096": 4096, "1B": 1, "512MiB": 512 << 20, " 1.5 g ": 3 << 29, "8Gi": 8 << 30, "2GB": 2e9,
		"": 0, "0": 0, "-1G": 0, "G": 0, "1e3": 0, "1.2.3M": 0, "8 gigs": 0, "NaN": 0, "99999999999T": 0,
	} {
		if got, err := ParseBytes(text); got != want || (err == nil) != (want > 0) {
			t.Errorf("%q gives %d, %v; want %d", text, got, err, want)
		}
	}
}

func FuzzParseBytes(f *testing.F) {
	f.Add("1.5GiB")
	f.Fuzz(func(t *testing.T, text string) {
		n, err := ParseBytes(text)
		if err != nil {
			return
		}
		if again, err := ParseBytes(strconv.FormatUint(n, 10)); err != nil || again != n {
			t.Errorf("%q gives %d, and that gives %d, %v", text, n, again, err)
		}
	})
}
