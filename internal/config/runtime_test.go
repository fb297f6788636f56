package config

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestATypoNeverChangesTheRuntime(t *testing.T) {
	const sandbox, refused = "[runtime]\nprogram = \"runsc\"\n", "refused"
	const elsewhere = "[[declared]]\nprograms = [\"/runtime\"]\nkind =\n"
	for _, c := range []struct{ now, want string }{
		{"", "earlier"},
		{sandbox, "runsc"},
		{elsewhere, "earlier"},
		{"[[declared]]\nlibraries = [\n\"/opt/libonnxruntime.so\",\n]\nkind =\n", "earlier"},
		{"#[runtime]\n#program = \"crun\"\nprobe_timout = 1\n", "earlier"},
		{"[requests]\nallow = flase\n" + sandbox, "runsc"},
		{sandbox + "[requests]\nallow = flase\n", "runsc"},
		{"[runtme]\nprogram = \"runsc\"\n", refused},
		{"[runtme]\nprogam = \"runsc\"\n", refused},
		{"[runtime]\nprograms = \"runsc\"\n", refused},
		{"runtime = \"runsc\"\n", refused},
	} {
		main := filepath.Join(t.TempDir(), "config.toml")
		keep(t, main, "[runtime]\nprogram = \"before the edit\"\n")
		writeFile(t, main, "[runtime]\nprogram = \"earlier\"\n")
		writeFile(t, filepath.Dir(main)+"/config.d/later.toml", c.now)
		got, err := RuntimeProgram(main)
		if err != nil && strings.Contains(err.Error(), "later.toml:") {
			got = refused
		}
		if got != c.want {
			t.Errorf("%q: got %q (%v), want %q", c.now, got, err, c.want)
		}
	}
}

func TestAConfigThatCannotBeReadNamesNoRuntime(t *testing.T) {
	if got, err := RuntimeProgram(filepath.Join(t.TempDir(), "config.toml")); err == nil {
		t.Errorf("got %q", got)
	}
}
