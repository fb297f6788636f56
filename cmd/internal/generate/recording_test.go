package generate

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/lists"
)

func TestReadRecording(t *testing.T) {
	for content, want := range map[string]string{
		"\ufeff" + `{"version": 1, "devices": [{"kind": "a/b"}, {"kind": "a/b"}, {"kind": "c/d"}]}`: "[a/b c/d] <nil>",

		`{"version": 1}`: `it lacks "devices"`,
		`{"version": 2}`: "from a newer Davit",
		`{"version": 1, "devices": [{"nodes": ["a0"]}]}`:            `the node "a0" is not an absolute path`,
		`{"version": 1, "devices": [], "kinds": [{"kind": "a/b"}]}`: "has another kind's rules",
	} {
		file := filepath.Join(t.TempDir(), "saved.json")
		if err := os.WriteFile(file, []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
		inventory, err := ReadRecording(file)
		got := fmt.Sprint(lists.Map(inventory.Kinds, func(k devices.Kind) string { return k.Rules.Kind }), err)
		if !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", content, got, want)
		}
	}
}
