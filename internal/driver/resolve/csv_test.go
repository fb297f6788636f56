package resolve

import (
	"path"
	"slices"
	"strings"
	"testing"
)

const clean = "dev, /dev/dri/card*\nlib, /usr/lib/A b.so\n"

func TestFilesAsPeopleSaveThem(t *testing.T) {
	want := []ManifestEntry{{NodeEntry, "/dev/dri/card*"}, {FileEntry, "/usr/lib/A b.so"}}
	for name, content := range map[string]string{
		"clean":         clean,
		"CRLF":          strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":            strings.ReplaceAll(clean, "\n", "\r"),
		"BOM":           "\ufeff" + clean,
		"UTF-16":        "\xff\xfe" + strings.Join(strings.Split(clean, ""), "\x00") + "\x00",
		"spaces, case":  "  DEV\t,\u00a0/dev/dri/card*  \n\n \nLib,/usr/lib/A b.so",
		"a spreadsheet": "\"dev\";\"/dev/dri/card*\";\n;;\nlib\t/usr/lib/A b.so,,\n",
		"comments":      "# nodes\ndev, /dev/dri/card* # all\n  #lib, /old\nlib, //usr/lib/./A b.so\n",
	} {
		m, err := ParseManifest("x.csv", []byte(content))
		if err != nil || len(m.Mistakes) > 0 || !slices.Equal(m.Entries, want) {
			t.Errorf("%s: got %+v, %v", name, m, err)
		}
	}
}

func TestManyBadLinesAreCounted(t *testing.T) {
	m, _ := ParseManifest("x.csv", []byte(strings.Repeat("x\n", 1000)))
	if len(m.Mistakes) != 6 || m.Mistakes[5] != "x.csv: 995 more lines are skipped" {
		t.Errorf("got %.200q", m.Mistakes)
	}
}

func TestABadLineIsNamedAndCostsNoOther(t *testing.T) {
	for line, want := range map[string]string{
		"lib /a":        `"lib /a" is not like`,
		"lib,":          `"lib" is not like`,
		"libs, /a":      `"libs" is not dev, lib`,
		"lib, a.so":     `"a.so" is not an absolute path`,
		"lib, /a\x00":   "not an absolute path",
		"lib, /a, /b":   "more than a type and a path",
		"lib, /a[":      "wildcard",
		"dev, /dev/../": "not below /dev",
	} {
		m, _ := ParseManifest("x.csv", []byte("\r\n"+line+"\n"+clean))
		got := strings.Join(m.Mistakes, "\n")
		if len(m.Entries) != 2 || !strings.HasPrefix(got, "x.csv:2: ") || !strings.Contains(got, want) {
			t.Errorf("%q: got %+v, want %q", line, m, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(clean))
	f.Fuzz(func(t *testing.T, content []byte) {
		m, _ := ParseManifest("x.csv", content)
		for _, entry := range m.Entries {
			if !path.IsAbs(entry.Pattern) || path.Clean(entry.Pattern) != entry.Pattern {
				t.Errorf("%q is not clean", entry.Pattern)
			}
		}
	})
}
