package watch

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/davit-project/davit/cmd/internal/generate"
	"github.com/davit-project/davit/devices/probe"
)

func TestWhatCountsAsAChange(t *testing.T) {
	const none, some, all = "no kind", "some kinds", "all kinds"
	for name, want := range map[string]string{
		"config.toml": all, "config.d/a.toml": all, "event": all, "tree/gpus/0": all,
		"etc/ld.so.cache": some, "cdi/other.json": some, "cdi/davit-a.json": some, "hint": some, "hints/gpus/0": some,
		"dev/regular": none, "etc/hosts": none,
	} {
		root := t.TempDir()
		o := &service{Options: Options{
			Probe:      probe.Options{Root: root, ConfigFile: root + "/config.toml"},
			SpecDir:    generate.Dir(root + "/cdi"),
			EventFiles: []string{root + "/event"},
			Trees:      []string{root + "/tree"},
			Hints:      []string{root + "/hint", root + "/hints"},
		}}
		host := o.hostState()
		common := o.commonState()
		path := filepath.Join(root, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, nil, 0o644)); err != nil {
			t.Fatal(err)
		}
		got := none
		if o.commonState() != common {
			got = all
		} else if o.hostState() != host {
			got = some
		}
		if got != want {
			t.Errorf("a new %s may concern %s, want %s", name, got, want)
		}
	}
}
