package config

import (
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/davit-project/davit/internal/sys/files"
)

var oneBuiltIn = BuiltIn{Fixed: []string{"vendor.com/gpu"}}

func writeFile(t *testing.T, path, content string) {
	t.Helper()
	if err := files.Write(path, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
}

// keep makes content the last good config.
func keep(t *testing.T, main, content string) *Config {
	t.Helper()
	writeFile(t, main, content)
	c, err := LoadAndKeep(main, oneBuiltIn)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestAMistakeDoesNotReplaceTheLastGoodConfig(t *testing.T) {
	dir := t.TempDir()
	main := dir + "/config.toml"
	writeFile(t, dir+"/config.d/hide.toml", "[kind.'vendor.com/gpu']\nhide = ['0']\n")
	want := keep(t, main, "probe_timeout = '3s'\n")
	for _, mistake := range []string{"[", "[kind.'vendor.com/gup']\nhide = ['0']\n"} {
		writeFile(t, dir+"/config.d/hide.toml", mistake)
		if _, err := LoadAndKeep(main, oneBuiltIn); err == nil {
			t.Errorf("%q is taken", mistake)
		}
		if got, err := LastGood(main); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("after %q: got %+v, %v; want %+v", mistake, got, err, want)
		}
	}
}

func TestOnlyTheMachinesConfigHasTheMachinesCopy(t *testing.T) {
	for path, want := range map[string]string{
		"":                        "/var/lib/davit/last-good-config.json",
		"/etc/davit//config.toml": "/var/lib/davit/last-good-config.json",
		"/srv/a.toml":             "/srv/.a.toml.last-good",
	} {
		if got := lastGoodPath(path); got != want {
			t.Errorf("%q: got %s, want %s", path, got, want)
		}
	}
}

func TestACopyThatOthersControlIsRefused(t *testing.T) {
	spoilers := map[string]func(path string) error{
		"writable": func(path string) error { return os.Chmod(path, 0o664) },
		"newer":    func(path string) error { return os.WriteFile(path, []byte(`{"version": 2}`), 0o644) },
		"a link": func(path string) error {
			if err := os.Rename(path, path+".real"); err != nil {
				return err
			}
			return os.Symlink(path+".real", path)
		},
	}
	if os.Geteuid() == 0 {
		spoilers["another user's"] = func(path string) error { return os.Chown(path, 1234, 0) }
	}
	for name, spoil := range spoilers {
		main := filepath.Join(t.TempDir(), "config.toml")
		keep(t, main, "")
		if err := spoil(lastGoodPath(main)); err != nil {
			t.Fatal(err)
		}
		if _, err := LastGood(main); err == nil {
			t.Errorf("%s: it is taken", name)
		}
	}
}

func TestTheCopyOfAPrivateConfigIsPrivate(t *testing.T) {
	main := filepath.Join(t.TempDir(), "config.toml")
	if err := os.WriteFile(main, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := LoadAndKeep(main, oneBuiltIn); err != nil {
		t.Fatal(err)
	}
	if info, err := os.Stat(lastGoodPath(main)); err != nil || info.Mode() != 0o600 {
		t.Errorf("got %v, %v", info, err)
	}
}
