package config

import (
	"cmp"
	"fmt"
	"reflect"
	"strings"
	"testing"
)

func TestSpecs(t *testing.T) {
	earlier, err := parse("a.toml", []byte("[specs]\nformat = ' YAML'\ncdi_version = 'v0.7.0'\nplain = true"))
	later, laterErr := parse("b.toml", []byte("[Specs]\nplain = false\nhook_path = '/opt//hook'"))
	if err := cmp.Or(err, laterErr); err != nil {
		t.Fatal(err)
	}
	merge(earlier, *later)
	want := Specs{Format: "yaml", CDIVersion: "0.7.0", HookPath: "/opt/hook", Plain: new(false)}
	if !reflect.DeepEqual(earlier.Specs, want) {
		t.Errorf("got %+v", earlier.Specs)
	}
	for line, want := range map[string]string{
		"format = 'xml'":               "a.toml:2: format takes json or yaml",
		"cdi_version = '0.4.0'":        "a.toml:2: cdi_version takes a released version from 0.5.0",
		"cdi_version = '0.5.7'":        "a.toml:2: cdi_version takes a released version from 0.5.0",
		"hook_path = 'hook'":           "not an absolute path",
		"bind_node = true":             `did you mean "bind_nodes"`,
		"plain_library_dirs = ['lib']": "not an absolute path",
		"plain_library_dirs = [' ']":   "an entry is empty",
	} {
		if _, err := parse("a.toml", []byte("[specs]\n"+line)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v", line, err)
		}
	}
}
