package devicename

import (
	"path/filepath"
	"strings"
	"testing"
)

var kinds = map[string]Kind{
	"vendor.com/gpu":         "vendor.com/gpu",
	" Vendor.COM/GPU\n":      "vendor.com/gpu",
	"k8s.vendor.com/a_b-c.d": "k8s.vendor.com/a_b-c.d",
	"ab/cd":                  "ab/cd",

	"": "", "vendor.com": "", "vendor.com/": "", "/gpu": "", "v/gpu": "", "vendor.com/g": "", "../gpu": "",
	"vendor.com/gpu/0": "", "vendor.com/gpu=0": "", "vendor.com /gpu": "", "1vendor.com/gpu": "", "vendor.com/gpu-": "",
	"vendor.com/" + strings.Repeat("x", 190): "",
	// In lower case, the Kelvin sign is a k.
	"vendor.com/\u212apu": "",
}

func TestParseKind(t *testing.T) {
	for typed, want := range kinds {
		if got, err := ParseKind(typed); got != want || (err != nil) != (want == "") {
			t.Errorf("%q: got %q, %v; want %q", typed, got, err, want)
		}
	}
	if CheckKind("vendor.com/gpu ") == nil {
		t.Error("a stored kind may end in a space")
	}
}

func TestParseQualified(t *testing.T) {
	for typed, want := range map[string]string{
		"\tVendor.com/GPU=GPU-1\n": "vendor.com/gpu GPU-1", "vendor.com/gpu=0:1": "vendor.com/gpu 0:1",
		"vendor.com/gpu": " ", "vendor.com/gpu=": " ", "gpu=0": " ",
	} {
		if kind, name, err := ParseQualified(typed); string(kind)+" "+name != want || (err != nil) != (want == " ") {
			t.Errorf("%q: got %q, %q, %v", typed, kind, name, err)
		}
	}
}

func FuzzParseKind(f *testing.F) {
	for typed := range kinds {
		f.Add(typed)
	}
	f.Fuzz(func(t *testing.T, typed string) {
		kind, err := ParseKind(typed)
		if err != nil {
			return
		}
		if again, err := ParseKind(string(kind)); again != kind || err != nil || !kind.Is(typed) {
			t.Errorf("%q gives %q, and that gives %q, %v", typed, kind, again, err)
		}
		if name := string(kind); strings.Count(name, "/") != 1 || filepath.Clean(name) != name || !filepath.IsLocal(name) {
			t.Errorf("%q is not safe in a path", kind)
		}
	})
}
