package document

import (
	"strings"
	"testing"
)

func TestSetThenRemove(t *testing.T) {
	for _, test := range []struct {
		name         string
		format       Format
		before, want string
	}{
		{"section", TOML, "[a.b] # why\n  x = 1 # one\n\n# next\n[c]\n",
			"[a.b] # why\n  x = 1 # one\n  k = true\n\n# next\n[c]\n"},
		{"CRLF and BOM", TOML, "\ufeff[a.b]\r\nx = 1\r\n", "\ufeff[a.b]\r\nx = 1\r\nk = true\r\n"},
		{"quoted names", TOML, "[ 'a' . \"b\" ]\nx = 1\n", "[ 'a' . \"b\" ]\nx = 1\nk = true\n"},
		{"dotted keys", TOML, "[a]\nb.x = 1\n", "[a]\nb.x = 1\nb.k = true\n"},
		{"inline table", TOML, "a = { b = { x = 1 } }\n", "a = { b = { x = 1, k = true } }\n"},
		{"section in a string", TOML, "[a.b]\nx = '''\n[c]\nk = 1\n'''\n",
			"[a.b]\nx = '''\n[c]\nk = 1\n'''\nk = true\n"},
		{"new section", TOML, "[a]\n  [a.z]\n    x = 1\n[c]\n",
			"[a]\n  [a.z]\n    x = 1\n\n  [a.b]\n    k = true\n[c]\n"},
		{"one line", JSON, `{"a": {"b": {"x": 1.50}}}`, `{"a": {"b": {"x": 1.50, "k": true}}}`},
		{"tabs and CRLF", JSON, "{\r\n\t\"a\": {\r\n\t\t\"z\": 1\r\n\t}\r\n}",
			"{\r\n\t\"a\": {\r\n\t\t\"z\": 1,\r\n\t\t\"b\": {\r\n\t\t\t\"k\": true\r\n\t\t}\r\n\t}\r\n}"},
	} {
		t.Run(test.name, func(t *testing.T) {
			doc, err := Parse(test.format, []byte(test.before))
			if err != nil {
				t.Fatal(err)
			}
			added := Key{"a", "b", "k"}
			if doc.Get(added.Parent()) == nil {
				added = added.Parent()
			}
			if err := doc.Set(Key{"a", "b", "k"}, true); err != nil || string(doc.Bytes()) != test.want {
				t.Fatalf("set: got %q, %v; want %q", doc.Bytes(), err, test.want)
			}
			if err := doc.Remove(added); err != nil || string(doc.Bytes()) != test.before {
				t.Fatalf("remove: got %q, %v; want %q", doc.Bytes(), err, test.before)
			}
		})
	}
}

func TestListsKeepTheirLayout(t *testing.T) {
	for before, want := range map[string]string{
		`l = [ 'a' ] # c`:              `l = [ 'a', "b" ] # c`,
		"l = [\n  'a', # first\n]\n":   "l = [\n  'a', # first\n  \"b\",\n]\n",
		"l = [\r\n\t'a' # first\r\n]":  "l = [\r\n\t'a', # first\r\n\t\"b\"\r\n]",
		"l = [\n  # none\n  'a']\nx=1": "l = [\n  # none\n  'a',\n  \"b\"]\nx=1",
	} {
		doc, err := Parse(TOML, []byte(before))
		if err != nil {
			t.Fatal(err)
		}
		if err := doc.Set(Key{"l"}, []any{"a", "b"}); err != nil || string(doc.Bytes()) != want {
			t.Errorf("got %q, %v; want %q", doc.Bytes(), err, want)
		}
		err = doc.Set(Key{"l"}, []any{"a"})
		if got := string(doc.Bytes()); err != nil || strings.Count(got, "#") != 1 || strings.Contains(got, "b") {
			t.Errorf("after taking the item out of %q: %q, %v", want, got, err)
		}
	}
}
