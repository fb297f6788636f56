package text

import "testing"

func FuzzParse(f *testing.F) {
	for text, want := range map[string]string{
		"00000000:3B:00.0": "0000:3b:00.0", "3b:1f.7": "0000:3b:1f.7", "10000:01:00.0": "10000:01:00.0",
		"0000:3b:20.0": "", "pci0000:00": "",
	} {
		if got, _ := ParsePCIAddress(text); got != want {
			f.Errorf("%s: got %q, want %q", text, got, want)
		}
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		address, ok := ParsePCIAddress(text)
		if again, _ := ParsePCIAddress(address); ok && again != address {
			t.Errorf("%q gives %q, and that gives %q", text, address, again)
		}
	})
}
