package config

import (
	"bytes"
	"cmp"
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
	paths, err := filesOf(path)
	if err != nil {
		return nil, err
	}
	merged := &Config{StateDir: defaultStateDir, Kinds: map[string]Kind{}}
	for _, file := range paths {
		data, err := files.ReadText(file, maxFileBytes)
		if err != nil {
			return nil, fmt.Errorf("cannot read the config: %w", err)
		}
		one, err := parse(file, data)
		if err != nil {
			return nil, err
		}
		merge(merged, *one)
	}
	return merged, merged.checkMerged()
}

// checkMerged finds the mistakes that may be spread over several files.
func (c *Config) checkMerged() error { return cmp.Or(c.checkDistinctKinds(), c.checkMemoryLimits()) }

// filesOf returns a config's files in the order in which they count. With an error, it returns those that it could.
func filesOf(path string) ([]string, error) {
	main := cmp.Or(path, DefaultPath)
	var paths []string
	if _, err := os.Lstat(main); path != "" || !errors.Is(err, fs.ErrNotExist) {
		paths = append(paths, main)
	}
	dir := filepath.Join(filepath.Dir(main), "config.d")
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return paths, fmt.Errorf("cannot read the config: %w", err)
	}
	var dropIns []string
	for _, entry := range entries {
		// Editors keep their lock and swap files under hidden names.
		if name := entry.Name(); strings.EqualFold(filepath.Ext(name), ".toml") && name[0] != '.' {
			dropIns = append(dropIns, filepath.Join(dir, name))
		}
	}
	if len(dropIns) > maxFiles {
		return paths, fmt.Errorf("%s has %d files, over the limit of %d; merge some", dir, len(dropIns), maxFiles)
	}
	return append(paths, dropIns...), nil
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
