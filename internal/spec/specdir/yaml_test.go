package specdir

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
	"tags.cncf.io/container-device-interface/specs-go"
)

func TestALargeYAMLSpecReadsAsAWholeOneDoes(t *testing.T) {
	padding := strings.Repeat("x", MaxYAMLBytes/3)
	for _, indent := range []string{"", "    "} {
		document := "---\ncdiVersion: 0.6.0\ndevices:\n# a comment\n"
		for device := range 4 {
			item := fmt.Sprintf("- name: d%d\n  annotations:\n    text: |\n      - %s\n\n  containerEdits:\n    env:\n    - A=1\n",
				device, padding)
			for line := range strings.Lines(item) {
				document += indent + line
			}
		}
		document += "kind: vendor.com/gpu\ncontainerEdits:\n  env:\n  - B=2\n"
		for _, text := range []string{document, strings.ReplaceAll(document, "\n", "\r\n")} {
			var got, want specs.Spec
			if err := errors.Join(unmarshalYAML([]byte(text), &got), yaml.Unmarshal([]byte(text), &want)); err != nil {
				t.Fatal(err)
			}
			if !reflect.DeepEqual(got, want) || len(got.Devices) != 4 {
				t.Errorf("with the indent %q it has %d devices, and differs", indent, len(got.Devices))
			}
		}
	}
	flow := "kind: a/b\ndevices: [" + strings.Repeat("{}, ", MaxYAMLBytes/4) + "]"
	if err := unmarshalYAML([]byte(flow), new(specs.Spec)); err == nil || !strings.Contains(err.Error(), "limit") {
		t.Errorf("got %v", err)
	}
}

func TestAnOutlineHasOnlyTheKind(t *testing.T) {
	dir := t.TempDir()
	name := strings.Repeat("x", MaxYAMLBytes/2)
	for file, content := range map[string]string{
		"a.json": `{"devices": [` + strings.Repeat(`{"name": "`+name+`"},`, 3) + `{}], "kind": "a.com/large"}`,
		"b.yaml": "devices:\n" + strings.Repeat("- name: "+name+"\n", 3) + "kind: b.com/large\n",
		"c.yaml": "{kind: c.com/small, devices: [{name: d}]}",
	} {
		if err := os.WriteFile(filepath.Join(dir, file), []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	for i, file := range (Catalog{dir}).Outlines() {
		want := specs.Spec{Kind: []string{"a.com/large", "b.com/large", "c.com/small"}[i]}
		if file.Err != nil || file.Data != nil || !reflect.DeepEqual(*file.Spec, want) {
			t.Errorf("%s: %v, or more than its kind", file.Path, file.Err)
		}
	}
}
