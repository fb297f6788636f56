package config

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestSalvage(t *testing.T) {
	const good = `[[declared]]
kind = "vendor.com/fpga"
nodes = ["/dev/fpga*"]
[kind."amd.com/gpu"]
hide = ["1"]
[[layout]]
kind = "nvidia.com/gpu"
devices = ["0"]
partitions = {}
`
	const everything = "amd.com/gpu nvidia.com/gpu vendor.com/fpga"
	for name, c := range map[string]struct {
		broken, withheld string
		keepsLayout      bool
	}{
		"a typo that concerns no kind": {"probe_timout = '1s'", "", true},
		"no TOML":                      {"[", "", true},
		"a comment":                    {"# [kind.'nvidia.com/gpu']\n# hide = ['0']\nx", "", true},
		"a mistyped key":               {"[kind.'nvidia.com/gpu']\nhdie = ['0']", "nvidia.com/gpu", false},
		"a mistyped table":             {"[knid.'NVIDIA.com/gpu']\r\nhdie = ['0']", "nvidia.com/gpu", false},
		"a mistyped kind":              {"[kind.'vednor.com/fpga']\nhide = ['0']", "vendor.com/fpga", true},
		"a typo after a hidden device": {"[kind.'vendor.com/fpga']\nhide = ['0']\n[x]", "vendor.com/fpga", true},
		"hiding for no known kind":     {"[kind.nvidia]\nhide = ['0']", everything, true},
		"hiding without a table":       {"hide = ['0']", everything, true},
		"a broken layout":              {"[[layout]]\nkind = 'nvidia.com/gpu'\ndevics = ['0']", "", false},
		"a kind that is defined twice": {"[[declared]]\nkind = 'vendor.com/fpga'\nnodes = ['/dev/a']", "", true},
		"a broken kind of its own": {
			"[[declared]]\nkind = 'other.org/x1'\nnodse = []\n[kind.'other.org/x1']\nhide = ['0']", "", true,
		},
	} {
		main := filepath.Join(t.TempDir(), "config.toml")
		dropIns := filepath.Join(filepath.Dir(main), "config.d")
		if err := errors.Join(os.WriteFile(main, []byte(good), 0o644), os.Mkdir(dropIns, 0o755),
			os.WriteFile(dropIns+"/broken.toml", []byte(c.broken), 0o644)); err != nil {
			t.Fatal(err)
		}
		got, withheld, err := Salvage(main, BuiltIn{Fixed: []string{"amd.com/gpu", "nvidia.com/gpu"}})
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if strings.Join(withheld, " ") != c.withheld || (len(got.Layouts) == 1) != c.keepsLayout {
			t.Errorf("%s: withheld %q, and kept the layouts %v", name, withheld, got.Layouts)
		}
		for kind := range strings.FieldsSeq(everything) {
			if got.Kind(kind).IsEnabled() == slices.Contains(withheld, kind) {
				t.Errorf("%s: %s is enabled: %t", name, kind, got.Kind(kind).IsEnabled())
			}
		}
		if amd := got.Kind("amd.com/gpu"); amd.IsEnabled() && len(amd.Hide) != 1 || len(got.Declared) != 1 {
			t.Errorf("%s: the good file is lost: %+v", name, got)
		}
	}
}

func TestSalvageKeepsALostKindsHiddenNodesFromOtherKinds(t *testing.T) {
	const block = "[[declared]]\nkind = 'other.org/x1'\nnodse = ['/dev/accel/*']\n"
	for content, want := range map[string]string{
		block: "",
		block + "[kind.'other.org/x1']\nhide = ['0']": "davit.dev/accel",
	} {
		main := filepath.Join(t.TempDir(), "config.toml")
		if err := os.WriteFile(main, []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
		_, withheld, err := Salvage(main, BuiltIn{Fixed: []string{"amd.com/gpu"}, Replaceable: []string{"davit.dev/accel"}})
		if err != nil || strings.Join(withheld, " ") != want {
			t.Errorf("%q: withheld %q, want %q; %v", content, withheld, want, err)
		}
	}
}

func TestNothingIsSalvagedPastAFileThatCannotBeRead(t *testing.T) {
	if _, _, err := Salvage(filepath.Join(t.TempDir(), "missing.toml"), BuiltIn{}); err == nil {
		t.Error("no error")
	}
}
