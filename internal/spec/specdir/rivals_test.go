package specdir

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestRivals(t *testing.T) {
	dir := t.TempDir()
	name := strings.Repeat("x", MaxYAMLBytes)
	for file, content := range map[string]string{
		"a.json":               `{"devices": [{"name": "` + name + `"}], "kind": "a.com/large"}`,
		"b.yaml":               "devices:\n- name: " + name + "\nkind: b.com/large\n",
		"c.yaml":               "{kind: c.com/small, devices: [{name: d}]}",
		"davit-d.com-own.yaml": "{kind: d.com/own, devices: [{name: d}]}",
		"davit-e.com-own.yaml": "{kind: e.com/own, devices: [{name: " + name + "}]}",
	} {
		if err := os.WriteFile(filepath.Join(dir, file), []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	got := Catalog{dir}.Rivals([]string{"a.com/large", "b.com/large", "c.com/small", "d.com/own", "e.com/own", "f.com/none"})
	if len(got) != 3 || got["a.com/large"] != (Rival{Path: dir + "/a.json"}) || got["c.com/small"] != (Rival{Path: dir + "/c.yaml"}) ||
		!errors.Is(got["b.com/large"].Err, ErrLargeYAML) {
		t.Errorf("got %v", got)
	}
}

// An engine would take the device from the later directory, so the earlier one's must not be given in its place.
func TestALargeYAMLSpecIsNotPassedOver(t *testing.T) {
	early, late := t.TempDir(), t.TempDir()
	const spec = "{kind: a.com/gpu, devices: [{name: d}]}\n"
	err := errors.Join(os.WriteFile(early+"/a.yaml", []byte(spec), 0o644),
		os.WriteFile(late+"/a.yaml", []byte(spec+strings.Repeat("\n", MaxYAMLBytes)), 0o644))
	if err != nil {
		t.Fatal(err)
	}
	if _, err := (Catalog{early, late}).Specs("a.com/gpu", "d"); !errors.Is(err, ErrLargeYAML) {
		t.Errorf("got %v", err)
	}
}

func TestALargeYAMLIsARivalWhereverItNamesTheKind(t *testing.T) {
	const kind = "vendor.com/gpu"
	for _, before := range []int{0, MaxYAMLBytes - len(kind)/2, 3 * MaxYAMLBytes} {
		dir := t.TempDir()
		content := strings.Repeat(" ", before) + kind + strings.Repeat(" ", MaxYAMLBytes)
		if err := os.WriteFile(dir+"/other.yaml", []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
		if got := (Catalog{dir}).Rivals([]string{kind, "vendor.com/npu"}); len(got) != 1 || !errors.Is(got[kind].Err, ErrLargeYAML) {
			t.Errorf("after %d bytes: got %v", before, got)
		}
	}
}
