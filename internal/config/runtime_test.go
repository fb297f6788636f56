package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestATypoNeverChangesTheRuntime(t *testing.T) {
	const sandbox, refused = "[runtime]\nprogram = \"runsc\"\n", "refused"
	const elsewhere = "[[declared]]\nprograms = [\"/runtime\"]\nkind =\n"
	const none = "no last good config"
	for _, c := range []struct{ lastGood, now, want string }{
		{none, "", "earlier"},
		{none, sandbox, "runsc"},
		{none, elsewhere, "earlier"},
		{none, "#[runtime]\n#program = \"crun\"\nprobe_timout = 1\n", "earlier"},
		{none, "[requests]\nallow = flase\n" + sandbox, refused},
		{none, "[runtme]\nprogram = \"runsc\"\n", refused},
		{none, "[runtime]\nprograms = \"runsc\"\n", refused},
		{none, "runtime = \"runsc\"\n", refused},
		{sandbox, "[requests]\nallow = flase\n" + sandbox, "runsc"},
		{sandbox, "[runtme]\nprogram = \"crun\"\n", "runsc"},
		{sandbox, "[", "runsc"},
		{sandbox, "", "earlier"},
		{"", elsewhere, "earlier"},
		{"", "[runtime]\nprogam = \"runsc\"\n", refused},
	} {
		main := filepath.Join(t.TempDir(), "config.toml")
		if c.lastGood != none {
			keep(t, main, c.lastGood)
		}
		writeFile(t, main, "[runtime]\nprogram = \"earlier\"\n")
		writeFile(t, filepath.Dir(main)+"/config.d/later.toml", c.now)
		got, err := RuntimeProgram(main)
		if err != nil && strings.Contains(err.Error(), "later.toml:") {
			got = refused
		}
		if got != c.want {
			t.Errorf("%q after %q: got %q (%v), want %q", c.now, c.lastGood, got, err, c.want)
		}
	}
}

func TestAnUnreadableConfigNeedsALastGoodOne(t *testing.T) {
	main := filepath.Join(t.TempDir(), "config.toml")
	if got, err := RuntimeProgram(main); err == nil {
		t.Errorf("without one, got %q", got)
	}
	keep(t, main, "")
	if err := os.Remove(main); err != nil {
		t.Fatal(err)
	}
	if got, err := RuntimeProgram(main); got != "" || err != nil {
		t.Errorf("with one, got %q, %v", got, err)
	}
}
