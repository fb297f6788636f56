package rules

import (
	"os"
	"strings"
	"testing"
)

// Specs and stopped containers hold rules of this format, so the file never changes.
func storedFormat1(tb testing.TB) string {
	data, err := os.ReadFile("testdata/format-1.json")
	if err != nil {
		tb.Fatal(err)
	}
	return strings.Join(strings.Fields(string(data)), "")
}

func TestFormat1OpensWhole(t *testing.T) {
	stored := storedFormat1(t)
	r, err := Decode(stored)
	if err != nil {
		t.Fatal(err)
	}
	if again, err := r.Encode(); err != nil || again != stored {
		t.Errorf("got %s, %v\nwant %s", again, err, stored)
	}
}

func TestFormat3OpensWhole(t *testing.T) {
	const stored = `{"format":3,"kind":"a.com/gpu","memoryLimit":{"defaultBytes":1,"maxBytes":2,"nodes":["/dev/a"]}}`
	r, err := Decode(stored)
	if again, _ := r.Encode(); err != nil || again != stored {
		t.Errorf("got %s, %v", again, err)
	}
	for change, want := range map[[2]string]string{
		{`"format":3`, `"format":2`}:             "fields of format 3",
		{`"defaultBytes":1`, `"defaultBytes":0`}: "no default",
		{`"defaultBytes":1`, `"defaultBytes":3`}: "above its maximum",
		{"/dev/a", "a"}:                          "absolute",
	} {
		_, err := Decode(strings.Replace(stored, change[0], change[1], 1))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", change[1], err, want)
		}
	}
}

func TestFormat2OpensWhole(t *testing.T) {
	const stored = `{"format":2,"kind":"a.com/gpu","manifests":{"dir":"/etc/x.d","names":["x.csv"],"witness":"libx.so.1"},` +
		`"newer":{"dir":"/compat","library":"libx.so.{version}","above":"12.6"}}`
	r, err := Decode(stored)
	if again, _ := r.Encode(); err != nil || again != stored {
		t.Errorf("got %s, %v", again, err)
	}
}

func TestBadRulesAreRefused(t *testing.T) {
	for encoded, want := range map[string]string{
		`{"format":1,"kind":"a.com/gpu","manifests":{"dir":"/a"}}`:                   "fields of format 2",
		`{"format":1,"kind":"a.com/gpu","newer":{"dir":"/a","above":"1"}}`:           "fields of format 2",
		`{"format":2,"kind":"a.com/gpu","manifests":{"dir":"a"}}`:                    "absolute",
		`{"format":4,"kind":{"new":"shape"}}`:                                        "upgrade Davit",
		`{"kind":"a.com/b"}`:                                                         "no format",
		`{"format":1,"kind":"../.."}`:                                                "not a kind",
		`{"format":1,"kind":"a.com/gpu","root":"here"}`:                              "absolute",
		`{"format":1,"kind":"a.com/gpu","files":[{"dirs":["/a"],"names":["../b"]}]}`: "absolute",
		`{"format":1,"kind":"a.com/gpu","links":[{"path":"x","target":"../y"}]}`:     "link target",
		`{"format":1`:                "damaged",
		strings.Repeat(" ", 200_000): "over the limit",
	} {
		if _, err := Decode(encoded); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80s: got %v, want %q", encoded, err, want)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(storedFormat1(f))
	f.Fuzz(func(t *testing.T, encoded string) {
		r, err := Decode(encoded)
		if err != nil {
			return
		}
		if dir := Dir(r.Kind); strings.Count(dir, "/") != 2 {
			t.Errorf("the kind %q leads to %s", r.Kind, dir)
		}
		if again, err := r.Encode(); err == nil {
			if _, err := Decode(again); err != nil {
				t.Errorf("cannot read back %s: %v", again, err)
			}
		}
	})
}

func TestALimitersVariableCountsInItsUnit(t *testing.T) {
	for value, want := range map[string]uint64{"3": 3 << 20, "0": 0, "": 0, "3MiB": 0, "-1": 0, "17592186044417": 0} {
		if got, isLimit := (Limiter{MemoryUnit: 1 << 20}).MemoryBytes(value); isLimit != (want > 0) || isLimit && got != want {
			t.Errorf("%q: got %d, %t", value, got, isLimit)
		}
	}
}
