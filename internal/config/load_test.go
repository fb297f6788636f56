package config

import (
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode/utf16"
)

const example = `version = 1
probe_timeout = "5s"

[[declared]]
kind = "vendor.com/gpu"
nodes = ["/dev/vendor[0-9]*"]
env = { VENDOR_HOME = "/opt/vendor" }

[kind."nvidia.com/gpu"]
enabled = false
`

func loadFiles(t *testing.T, dir string, files map[string]string) (*Config, error) {
	t.Helper()
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return Load(filepath.Join(dir, "config.toml"))
}

func TestFilesAsPeopleSaveThemReadAlike(t *testing.T) {
	dir := t.TempDir()
	want, err := loadFiles(t, dir, map[string]string{"config.toml": example})
	if err != nil || want.Timeout() != 5*time.Second || want.Kind("nvidia.com/gpu").IsEnabled() || want.Declared[0].Env["VENDOR_HOME"] != "/opt/vendor" {
		t.Fatalf("got %+v, %v", want, err)
	}
	notepad := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(example)) {
		notepad = append(notepad, byte(unit), byte(unit>>8))
	}
	for name, content := range map[string]string{
		"CRLF and BOM": "\uFEFF" + strings.ReplaceAll(example, "\n", "\r\n"),
		"UTF-16":       string(notepad),
		"letter case":  strings.NewReplacer("nodes", "Nodes", "declared", "DECLARED", "nvidia.com/gpu", "NVIDIA.com/GPU", "5s", "5 S").Replace(example),
		"spaces":       strings.NewReplacer(`"vendor.com/gpu"`, `" vendor.com/gpu "`, `]*"]`, `]* ",]`, "\n", "  \n\t").Replace(example),
	} {
		if got, err := loadFiles(t, dir, map[string]string{"config.toml": content}); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestMistakesAreNamedWithLineAndFix(t *testing.T) {
	for _, c := range []struct{ from, to, want string }{
		{"probe_timeout", "probe_timout", `:2: unknown key "probe_timout" (did you mean "probe_timeout"?)`},
		{`"5s"`, "5", `:2: probe_timeout must be a duration in quotes`},
		{`"5s"`, `"-5s"`, `:2: "-5s" is not a positive duration`},
		{"version = 1", "version = 2", ":1: this Davit reads config version 1, not 2"},
		{"[[declared]]", "[declared]", ":4: declared must be a block that starts with [[declared]]"},
		{"vendor.com/gpu", "vendor", `:5: "vendor" is not a kind; write vendor/class`},
		{`kind = "vendor.com/gpu"`, "", `:4: "" is not a kind`},
		{`["/dev/vendor[0-9]*"]`, `"/dev/x"`, `:6: nodes must be a list`},
		{`["/dev/vendor[0-9]*"]`, "[\"/dev/a\",\n\"/dev/vendor[0-9\"]", `:7: "/dev/vendor[0-9" is not a valid pattern`},
		{"/dev/vendor[0-9]*", "dev/x", `:6: "dev/x" is not an absolute path`},
		{"VENDOR_HOME", `"A=B"`, `:7: "A=B" is not a variable's name`},
		{"false", `"no"`, ":10: enabled must be true or false"},
		{"false", "false\nignore_xids = [109, 0]", ":11: 0 is no Xid"},
		{"false", "false\nignore_xids = 109", ":11: ignore_xids must be a list of numbers"},
		{`"5s"`, "“5s”", `:2: `},
		{"\n[kind", "[[declared]]\nkind = \"VENDOR.com/gpu\"\nnodes = [\"/x\"]\n[kind", ":9: VENDOR.com/gpu is already defined"},
	} {
		_, err := loadFiles(t, t.TempDir(), map[string]string{"config.toml": strings.Replace(example, c.from, c.to, 1)})
		if err == nil || !strings.Contains(err.Error(), "config.toml"+c.want) {
			t.Errorf("%s: got %v, want %s", c.to, err, c.want)
		}
	}
}

func TestDropInsAddToListsAndOverrideValues(t *testing.T) {
	c, err := loadFiles(t, t.TempDir(), map[string]string{
		"config.toml":          example + "hide = [\"0\"]\n",
		"config.d/10-a.toml":   "probe_timeout = \"1s\"\n[kind.\"nvidia.com/gpu\"]\nenabled = true\nhide = [\"1\"]\n",
		"config.d/20-b.TOML":   "probe_timeout = \"2s\"\n",
		"config.d/30-c.toml~":  "broken",
		"config.d/.#10-a.toml": "broken",
	})
	if err != nil {
		t.Fatal(err)
	}
	if kind := c.Kind("nvidia.com/gpu"); c.Timeout() != 2*time.Second || !kind.IsEnabled() || strings.Join(kind.Hide, ",") != "0,1" {
		t.Errorf("got %+v", c)
	}
}

func TestTheShippedConfigsExamplesAreValid(t *testing.T) {
	shipped, err := os.ReadFile("../../packaging/config.toml")
	if err != nil {
		t.Fatal(err)
	}
	c, err := parse("config.toml", regexp.MustCompile(`(?m)^#(\S)`).ReplaceAll(shipped, []byte("$1")))
	if err != nil || len(c.Declared) != 1 {
		t.Errorf("got %+v, %v", c, err)
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(example))
	f.Add([]byte("declared = [{kind = \"a.b/cd\", nodes = [\"/x\"], optional_nodes.y = [\"/y\"]}]\n[[provider]]\n[provider.env]\nA = \"b\"\n"))
	place := regexp.MustCompile(`^f(:\d+)?: `)
	f.Fuzz(func(t *testing.T, data []byte) {
		c, err := parse("f", data)
		if err != nil && !place.MatchString(err.Error()) {
			t.Errorf("the error names no place: %v", err)
		}
		for i := 0; err == nil && i < len(c.Declared); i++ {
			if len(c.Declared[i].Nodes) == 0 || !filepath.IsAbs(c.Declared[i].Nodes[0]) {
				t.Errorf("took %+v", c.Declared[i])
			}
		}
	})
}
