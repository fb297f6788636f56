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
	"github.com/davit-project/davit/internal/text/devicename"
)

// Limits, far above real use.
const (
	maxFileBytes = 1 << 20
	maxFiles     = 256
)

// file is one of a config's files, as it was read.
type file struct {
	Path string `json:"path"`
	Text string `json:"text"`
}

// Load reads a config file and the config.d directory beside it.
// An empty path means the default one, which need not exist.
func Load(path string) (*Config, error) {
	all, err := readFiles(path)
	if err != nil {
		return nil, err
	}
	return parseFiles(all)
}

func readFiles(path string) (all []file, _ error) {
	paths, err := filesOf(path)
	if err != nil {
		return nil, err
	}
	for _, path := range paths {
		data, err := files.ReadText(path, maxFileBytes)
		if err != nil {
			return nil, fmt.Errorf("cannot read the config: %w", err)
		}
		all = append(all, file{path, string(data)})
	}
	return all, nil
}

func parseFiles(all []file) (*Config, error) {
	merged := &Config{StateDir: defaultStateDir, Kinds: map[devicename.Kind]KindSettings{}}
	for _, f := range all {
		one, err := parse(f.Path, []byte(f.Text))
		if err != nil {
			return nil, err
		}
		merge(merged, *one)
	}
	merged.addToolkit()
	// These mistakes may be spread over several files.
	if err := merged.checkDistinctKinds(); err != nil {
		return merged, err
	}
	return merged, merged.checkMemoryLimits()
}

// filesOf returns a config's files in the order in which they count.
func filesOf(path string) ([]string, error) {
	main := cmp.Or(path, DefaultPath)
	var paths []string
	if _, err := os.Lstat(main); path != "" || !errors.Is(err, fs.ErrNotExist) {
		paths = append(paths, main)
	}
	dir := filepath.Join(filepath.Dir(main), "config.d")
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cannot read the config: %w", err)
	}
	var dropIns []string
	for _, entry := range entries {
		// Editors keep their lock and swap files under hidden names.
		if name := entry.Name(); strings.EqualFold(filepath.Ext(name), ".toml") && name[0] != '.' {
			dropIns = append(dropIns, filepath.Join(dir, name))
		}
	}
	if len(dropIns) > maxFiles {
		return nil, fmt.Errorf("%s has %d files, over the limit of %d; merge some", dir, len(dropIns), maxFiles)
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
