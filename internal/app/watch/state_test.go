package watch

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestWhatCountsAsAChange(t *testing.T) {
	for name, counts := range map[string]bool{
		"etc/ld.so.cache": true, "config.toml": true, "config.d/a.toml": true, "event": true,
		"cdi/other.json": true, "proc/driver/gpus/0": true,
		"cdi/davit-a.json": false, "cdi/.davit-lock": false, "dev/regular": false, "etc/hosts": false,
	} {
		root := t.TempDir()
		s := Service{
			Root: root, ConfigFile: root + "/config.toml", SpecDir: root + "/cdi",
			EventFiles: []string{root + "/event"}, Trees: []string{root + "/proc/driver"},
		}
		before := s.hostState()
		path := filepath.Join(root, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, nil, 0o644)); err != nil {
			t.Fatal(err)
		}
		if changed := s.hostState() != before; changed != counts {
			t.Errorf("a new %s counts: %t", name, changed)
		}
	}
}
