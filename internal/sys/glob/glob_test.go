package glob

import (
	"path"
	"testing"
)

// Filter's shortcut must never change what matches.
func FuzzFilterAgreesWithMatch(f *testing.F) {
	for _, seed := range [][2]string{{"lib*.so.1", "libx.so.1"}, {`a\*`, "a*"}, {"[a-c]x", "bx"}, {`*\x`, "ax"}, {"a]", "a]"}} {
		f.Add(seed[0], seed[1])
	}
	f.Fuzz(func(t *testing.T, pattern, name string) {
		if want, _ := path.Match(pattern, name); want != (len(Filter(pattern, []string{name})) == 1) {
			t.Errorf("%q on %q: want %v", pattern, name, want)
		}
		if len(Filter(Escape(name), []string{name})) != 1 {
			t.Errorf("%q does not match its own escape", name)
		}
	})
}
