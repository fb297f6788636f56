package config

import (
	"cmp"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"syscall"

	"github.com/davit-project/davit/internal/sys/files"
)

// lastGood is a copy of a config's files, from the last time that the service found no mistake in them.
type lastGood struct {
	Version int    `json:"version"`
	Files   []file `json:"files"`
}

var lastGoodFormat = files.Versioned[lastGood]{Newest: 1, IfDamaged: "fix the config, and the service writes it again"}

// lastGoodPath cannot depend on state_dir, which a broken config does not tell.
// Any config but the machine's own has its copy beside it.
func lastGoodPath(path string) string {
	path = filepath.Clean(cmp.Or(path, DefaultPath))
	if path == DefaultPath {
		return filepath.Join(defaultStateDir, "last-good-config.json")
	}
	return filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".last-good")
}

// LoadAndKeep is Load and CheckKinds. It keeps a copy of a config without mistakes, for LastGood.
func LoadAndKeep(path string, builtIn BuiltIn) (*Config, error) {
	all, err := readFiles(path)
	if err != nil {
		return nil, err
	}
	c, err := parseFiles(all)
	if err != nil {
		return nil, err
	}
	if err := c.CheckKinds(builtIn); err != nil {
		return nil, err
	}
	format := lastGoodFormat
	format.Mode = 0o644
	for _, f := range all {
		if info, err := os.Stat(f.Path); err == nil {
			format.Mode &= info.Mode() | 0o600 // the copy is as private as the most private file
		}
	}
	if err := format.Write(lastGoodPath(path), lastGood{format.Newest, all}); err != nil {
		_ = os.Remove(lastGoodPath(path)) // an older copy may offer what this config hides
		slog.Warn("cannot keep a copy of the config, so a mistake in it would leave the next boot without specs: " + err.Error())
	}
	return c, nil
}

// LastGood returns the config that LoadAndKeep last kept for the path.
func LastGood(path string) (*Config, error) {
	path = lastGoodPath(path)
	// The copy names programs and libraries that root runs, so it must not be another user's, or a link to their file.
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if info, err := f.Stat(); err != nil || !isTrusted(info) {
		return nil, fmt.Errorf("another user can write to %s", path)
	}
	data, err := files.ReadAll(f, path, maxFiles*maxFileBytes)
	if err != nil {
		return nil, err
	}
	var kept lastGood
	if err := lastGoodFormat.Decode(path, data, &kept); err != nil {
		return nil, err
	}
	return parseFiles(kept.Files)
}

func isTrusted(info fs.FileInfo) bool {
	owner := int(info.Sys().(*syscall.Stat_t).Uid)
	return (owner == 0 || owner == os.Geteuid()) && info.Mode()&0o022 == 0
}
