package engines

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/davit-project/davit/cmd/davit/internal/document"
)

// This file reads containerd's config and its imports, each in its own version.

func loadContainerd(installed Installed, path, _ string) (config, error) {
	c := newContainerd(layers{installed: installed})
	for pending := []string{path}; len(pending) > 0; pending = pending[1:] {
		if slices.ContainsFunc(c.files, func(l *layer) bool { return realPath(l.path) == realPath(pending[0]) }) {
			continue
		}
		file, err := readLayer(pending[0], document.TOML)
		if err != nil {
			if strings.HasSuffix(pending[0], ".tmpl") {
				err = fmt.Errorf("%w\nIt looks like a template, which has to be edited by hand", err)
			}
			return nil, err
		}
		if !file.exists && c.main != nil {
			return nil, fmt.Errorf("the imported file %s does not exist, so containerd cannot start; "+
				"create it or take it out of imports", file.path)
		}
		if file.version, err = c.versionOf(file); err != nil {
			return nil, err
		}
		c.files = append(c.files, file)
		c.main = c.files[0]
		err = file.checkTypes(example{file.section().With(criCDI...), true},
			example{importsKey, []any{}}, example{file.section().With(criSpecDirs...), []any{}})
		if err != nil {
			return nil, err
		}
		for _, pattern := range importsOf(file) {
			matches := []string{pattern}
			if strings.Contains(pattern, "*") {
				if matches, err = filepath.Glob(pattern); err != nil {
					return nil, fmt.Errorf("%s: import %s: %w", file.path, pattern, err)
				}
			}
			pending = append(pending, matches...)
		}
	}
	return c, nil
}

func importsOf(file *layer) []string {
	patterns := asStrings(file.Get(importsKey))
	for i, pattern := range patterns {
		if !filepath.IsAbs(pattern) {
			patterns[i] = filepath.Join(filepath.Dir(file.path), pattern)
		}
	}
	return patterns
}

// versionOf returns the config version of the next file to be read, which it may leave unstated.
func (c containerd) versionOf(file *layer) (int64, error) {
	if stated := file.Get(versionKey); stated != nil {
		version, _ := stated.(int64)
		if criSections[version] == nil {
			return 0, fmt.Errorf("%s has version = %#v, and Davit knows the numbers 1 to 4, written without quotes",
				file.path, stated)
		}
		return version, nil
	}
	isMain := c.main == nil
	for _, version := range []int64{3, 2} {
		if file.Get(criSections[version]) == nil {
			continue
		}
		if isMain {
			return 0, fmt.Errorf("%s has the sections of version %d but states no version, "+
				"so containerd 1.x ignores them; make `version = %[2]d` its first line", file.path, version)
		}
		return version, nil
	}
	switch {
	case !isMain:
		return c.main.version, nil
	case len(asTable(file.Get(nil))) == 0:
		return 2, nil // the one that both containerd 1.x and 2.x read
	}
	return 1, nil
}

// ignored finds settings that containerd passes over, or that would win over Davit's in some of its releases.
func (c containerd) ignored() string {
	newest := c.installed.Release().NewestConfig
	for _, file := range c.files {
		if file.version > newest {
			return fmt.Sprintf("%s is in config version %d, and %s reads only up to %d; write it for that release "+
				"or, if it is another containerd's, name the config file on the command line",
				file.path, file.version, c.installed, newest)
		}
		for version := range int64(3) {
			other := criSections[version+1]
			// Version 3 keeps the section of version 2 for other settings than these.
			has := func(key document.Key) bool { return file.Get(other.With(key...)) != nil }
			if !slices.Equal(other, file.section()) &&
				slices.ContainsFunc([]document.Key{criCDI, criSpecDirs, criRuntimes, criDefault}, has) {
				return fmt.Sprintf("%s is in config version %d, but has runtime settings under [%s], "+
					"which belongs to another version; move them to [%s]",
					file.path, file.version, other, file.section())
			}
		}
	}
	return ""
}
