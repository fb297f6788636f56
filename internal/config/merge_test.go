package config

import (
	"reflect"
	"testing"

	"github.com/davit-project/davit/internal/text/devicename"
)

func TestALaterFilesValuesWinAndItsListsAdd(t *testing.T) {
	merged := &Config{}
	for _, content := range []string{
		`state_dir = "/a"
		[requests]
		allow = true
		[kind."X.com/gpu"]
		enabled = false
		hide = ["0"]
		env = { KEPT = "1", EMPTIED = "2" }
		optional_nodes = { switch = ["/dev/a"] }
		[kind." x.com/GPU"]
		hide = ["1"]`,
		`[requests]
		allow = false
		[kind."x.com/gpu"]
		hide = ["2"]
		env = { EMPTIED = "" }
		optional_nodes = { switch = ["/dev/b"] }`,
	} {
		one, err := parse("file", []byte(content))
		if err != nil {
			t.Fatal(err)
		}
		merge(merged, *one)
	}
	want := &Config{StateDir: "/a", Requests: Requests{Allow: new(false)}, Kinds: map[devicename.Kind]KindSettings{"x.com/gpu": {
		Enabled: new(false), Hide: []string{"1", "0", "2"}, Origin: Origin{"file", 3},
		Additions: Additions{
			Env:           map[string]string{"KEPT": "1", "EMPTIED": ""},
			OptionalNodes: map[string][]string{"switch": {"/dev/b"}},
		},
	}}}
	want.Origins = map[string]Origin{
		"0": {"file", 6}, "1": {"file", 10}, "2": {"file", 4}, "/dev/a": {"file", 8}, "/dev/b": {"file", 6},
	}
	if !reflect.DeepEqual(merged, want) {
		t.Errorf("got  %+v\nwant %+v", merged, want)
	}
}
