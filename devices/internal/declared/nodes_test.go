package declared

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/davit-project/davit/devices/internal/host"
	"github.com/davit-project/davit/internal/config"
	"github.com/davit-project/davit/internal/sys/hostfs"
)

// Making nodes needs root, so these are symlinks to the machine's /dev/null.
func TestNumbering(t *testing.T) {
	for name, c := range map[string]struct{ present, patterns, want string }{
		"own numbers":             {"a0 a2 a10", "a*", "0=a0 2=a2 10=a10"},
		"render nodes":            {"renderD128 renderD130", "renderD*", "0=renderD128 2=renderD130"},
		"one has no number":       {"a5 actl", "a*", "0=a5 1=actl"},
		"numbers clash":           {"a1 b1", "?1", "0=a1 1=b1"},
		"a list keeps its places": {"a7 a9", "a7 a8 a9", "0=a7 2=a9"},
		"patterns overlap":        {"a3 a4", "a4 a*", "0=a4 1=a3"},
		"a file is no node":       {"a1", "*", "1=a1"},
		"nothing":                 {"", "a*", ""},
	} {
		dir := t.TempDir()
		err := os.WriteFile(dir+"/file0", nil, 0o644)
		for node := range strings.FieldsSeq(c.present) {
			err = errors.Join(err, os.Symlink("/dev/null", dir+"/"+node))
		}
		var block config.Declared
		for pattern := range strings.FieldsSeq(c.patterns) {
			block.Nodes = append(block.Nodes, dir+"/"+pattern)
		}
		found, discoverErr := New(host.Host{System: hostfs.FS(dir), Dev: "/"}, block).Discover()
		if err := errors.Join(err, discoverErr); err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, device := range found.Devices {
			got = append(got, device.Name+"="+filepath.Base(device.ContainerPath("/dev/null")))
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
