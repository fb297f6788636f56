package config

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/davit-project/davit/internal/sys/files"
)

// Limits, far above real use.
const (
	maxFileBytes = 1 << 20
	maxFiles     = 256
)

// Load reads a config file and the config.d folder beside it.
// An empty path means the default one, which need not exist.
func Load(path string) (*Config, error) {
	paths := []string{path}
	if path == "" {
		path, paths = DefaultPath, []string{DefaultPath}
		if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
			paths = nil
		}
	}
	dropIns, err := dropInFiles(filepath.Join(filepath.Dir(path), "config.d"))
	if err != nil {
		return nil, err
	}
	merged := &Config{StateDir: defaultStateDir, Kinds: map[string]Kind{}}
	for _, file := range append(paths, dropIns...) {
		data, err := files.ReadText(file, maxFileBytes)
		if err != nil {
			return nil, fmt.Errorf("cannot read the config: %w", err)
		}
		one, err := parse(file, data)
		if err != nil {
			return nil, err
		}
		merged.merge(one)
	}
	return merged, merged.checkDistinctKinds()
}

func dropInFiles(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cannot read the config: %w", err)
	}
	var files []string
	for _, entry := range entries {
		// Editors keep their lock and swap files under hidden names.
		if name := entry.Name(); strings.EqualFold(filepath.Ext(name), ".toml") && name[0] != '.' {
			files = append(files, filepath.Join(dir, name))
		}
	}
	if len(files) > maxFiles {
		return nil, fmt.Errorf("%s has %d files, over the limit of %d; merge some", dir, len(files), maxFiles)
	}
	return files, nil
}

func parse(file string, data []byte) (*Config, error) {
	doc := index(file, data)
	if err := doc.checkKeys(); err != nil {
		return nil, err
	}
	var c Config
	if err := toml.NewDecoder(bytes.NewReader(data)).DisallowUnknownFields().Decode(&c); err != nil {
		return nil, doc.explain(err)
	}
	return &c, (&checker{doc: doc}).config(&c)
}
