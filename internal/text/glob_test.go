package text

import (
	"path"
	"slices"
	"strings"
	"testing"
)

// Filter's shortcut must never change what matches.
func FuzzFilterAgreesWithMatch(f *testing.F) {
	for _, seed := range [][2]string{{"lib*.so.1", "libx.so.1"}, {`a\*`, "a*"}, {"[a-c]x", "bx"}, {`*\x`, "ax"}, {"a]", "a]"}} {
		f.Add(seed[0], seed[1])
	}
	f.Fuzz(func(t *testing.T, pattern, name string) {
		if want, _ := path.Match(pattern, name); want != (len(FilterGlob(pattern, []string{name})) == 1) {
			t.Errorf("%q on %q: want %v", pattern, name, want)
		}
		if len(FilterGlob(EscapeGlob(name), []string{name})) != 1 {
			t.Errorf("%q does not match its own escape", name)
		}
	})
}

func TestExpand(t *testing.T) {
	tree := map[string][]string{"/": {"b", "a10", "a2", "a*"}, "/a2": {"x.so", "y"}, "/a10": {"z.so"}}
	list := func(dir string) []string { return tree[dir] }
	for pattern, want := range map[string]string{
		"/a[0-9]*/*.so": "/a2/x.so /a10/z.so", "/a?/fixed": "/a*/fixed /a2/fixed", "/missing": "/missing", EscapeGlob("/a*"): "/a*", "/c*": "",
	} {
		if got := strings.Join(ExpandGlob(pattern, list), " "); got != want {
			t.Errorf("%s: got %q, want %q", pattern, got, want)
		}
	}
}

func TestMatchAnyGoesByPathOnlyForAPatternWithASlash(t *testing.T) {
	for pattern, want := range map[string]bool{"card*": true, "/dev/dri/*": true, "/dev/*": false, "dri": false} {
		if MatchAnyGlob([]string{"other", pattern}, "/dev/dri/card0") != want {
			t.Errorf("%s: want %t", pattern, want)
		}
	}
}

func TestJoinEach(t *testing.T) {
	got := JoinEach([]string{"/opt/*", "/usr"}, "", "lib")
	if want := []string{"/opt/*", "/opt/*/lib", "/usr", "/usr/lib"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
