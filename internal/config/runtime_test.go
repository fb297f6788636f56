package config

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestATypoNeverChangesTheRuntime(t *testing.T) {
	const sandbox, refused = "[runtime]\nprogram = \"runsc\"\n", "refused"
	for content, want := range map[string]string{
		"":                                      "earlier",
		sandbox:                                 "runsc",
		"[requests]\nallow = flase\n" + sandbox: "runsc",
		"[requests\r\nallow = false\r\n" + sandbox:            "runsc",
		"version = \"1\n" + sandbox + "[broken\n":             "runsc",
		"runtime.program = 'runsc'\nverson = 1\n":             "runsc",
		"[[declared]]\nprograms = [\"/a\"]\nkind =\n":         "earlier",
		"#[runtime]\n#program = \"crun\"\nprobe_timout = 1\n": "earlier",
		"[runtme]\nprogram = \"runsc\"\n":                     refused,
		"[runtime]\nprogramm = \"runsc\"\n":                   refused,
		"[runtime]\nprograms = \"runsc\"\n":                   refused,
		"[runtime]\npath = \"runsc\"\n":                       refused,
		"[runtime]\nprogram = runsc\n":                        refused,
		"[runtime\nprogram = \"runsc\"\n":                     refused,
		"program = \"runsc\"\n":                               refused,
		"runtime = \"runsc\"\n":                               refused,
		"[runtime]\nprogram = \"crun\"\nprogam = \"runsc\"\n": refused,
	} {
		dir := t.TempDir()
		main := filepath.Join(dir, "config.toml")
		err := errors.Join(os.WriteFile(main, []byte("[runtime]\nprogram = \"earlier\"\n"), 0o644),
			os.Mkdir(dir+"/config.d", 0o755), os.WriteFile(dir+"/config.d/later.toml", []byte(content), 0o644))
		if err != nil {
			t.Fatal(err)
		}
		got, err := RuntimeProgram(main)
		if err != nil && strings.Contains(err.Error(), "later.toml:") {
			got = refused
		}
		if got != want {
			t.Errorf("%q: got %q (%v), want %q", content, got, err, want)
		}
	}
	if got, err := RuntimeProgram(filepath.Join(t.TempDir(), "missing.toml")); err == nil {
		t.Errorf("a config that cannot be read gives %q", got)
	}
}
