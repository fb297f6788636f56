package generate

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/davit-project/davit/cdi"
	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/config"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/spec/specdir"
)

func TestDryRun(t *testing.T) {
	write := func(path, kind string) error {
		return os.WriteFile(path, []byte(`{"kind": "`+kind+`", "devices": [{"name": "a"}]}`), specMode)
	}
	for name, c := range map[string]struct {
		change func(spec string) error
		want   string
	}{
		"untouched": {func(string) error { return nil }, "[keep own]"},
		"deleted":   {os.Remove, "[write own]"},
		"edited":    {func(spec string) error { return write(spec, testKind) }, "[write own]"},
		"private":   {func(spec string) error { return os.Chmod(spec, 0o600) }, "[write own for its mode]"},

		"its name holds another kind": {func(spec string) error { return write(spec, "a.com/b") }, "[skip own]"},
		"another tool has the kind": {
			func(spec string) error { return write(filepath.Dir(spec)+"/other.json", testKind) },
			"[skip other.json remove own]",
		},
		"a node has other numbers": {
			func(spec string) error {
				earlier := record{1, map[string]origin{testKind: {NodeNumbers: "other"}}}
				return recordFormat.Write(filepath.Join(filepath.Dir(spec), recordFile), earlier)
			},
			"[write own]",
		},
	} {
		dir := Dir(t.TempDir())
		written(t, dir, hostWith(1), Options{})
		own := specdir.FileName(testKind, "json")
		if err := c.change(filepath.Join(string(dir), own)); err != nil {
			t.Fatal(err)
		}
		result, err := SyncInventory(dir, hostWith(1), nil, Options{DryRun: true})
		got := fmt.Sprint(lists.Map(result.Steps, func(s Step) string {
			step := string(s.Action) + " " + strings.Replace(filepath.Base(s.Path), own, "own", 1)
			if s.ModeOnly {
				step += " for its mode"
			}
			return step
		}))
		if err != nil || got != c.want {
			t.Errorf("%s: got %s, %v; want %s", name, got, err, c.want)
		}
	}
}

func TestLargeYAML(t *testing.T) {
	for name, c := range map[string]struct{ file, kind, want, failure string }{
		"another tool's, with the kind":    {"other.yaml", testKind, "[other.yaml]", "use JSON"},
		"another tool's, without the kind": {"other.yaml", "other.com/card", "[davit-vendor.com-gpu.json other.yaml]", "[]"},
		"Davit's own, from before":         {specdir.FileName(testKind, "yaml"), testKind, "[davit-vendor.com-gpu.json]", "[]"},
	} {
		dir := Dir(t.TempDir())
		content := "kind: " + c.kind + "\ndevices: [{name: a}]" + strings.Repeat("\n", specdir.MaxYAMLBytes)
		if err := os.WriteFile(dir.path(c.file), []byte(content), specMode); err != nil {
			t.Fatal(err)
		}
		result, err := dir.WriteKinds(hostWith(1), Options{})
		paths, _ := specdir.List(string(dir))
		got := fmt.Sprint(lists.Map(paths, filepath.Base))
		if err != nil || got != c.want || !strings.Contains(fmt.Sprint(result.Failures), c.failure) {
			t.Errorf("%s: the directory has %s after %v, %v", name, got, result.Failures, err)
		}
	}
}

func TestDavitsOwnLargeYAMLGoesWithItsKind(t *testing.T) {
	dir := Dir(t.TempDir())
	written(t, dir, hostWith(1), Options{Flags: config.Specs{Format: "yaml"}})
	if err := os.Truncate(dir.specPath(testKind, cdi.YAML), specdir.MaxYAMLBytes+1); err != nil {
		t.Fatal(err)
	}
	if left := written(t, dir, devices.Inventory{}, Options{}); left != "" {
		t.Errorf("this is left: %.80q", left)
	}
}
