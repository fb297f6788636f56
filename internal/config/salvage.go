package config

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/sys/files"
	"github.com/davit-project/davit/internal/text"
)

// Salvage reads a config that Load refuses, by leaving out each file that has a mistake. Such a file may have been
// meant to hide a device. So the kinds that it may adjust are switched off, and returned as withheld.
// It fails if a file cannot be read at all, since nothing is known of that one.
func Salvage(path string, builtIn BuiltIn) (c *Config, withheld []string, err error) {
	paths, err := filesOf(path)
	if err != nil {
		return nil, nil, err
	}
	contents := map[string][]byte{}
	for _, file := range paths {
		if contents[file], err = files.ReadText(file, maxFileBytes); err != nil {
			return nil, nil, err
		}
	}
	var broken []string
	for {
		c, err = mergeFiles(paths, contents, builtIn)
		mistake, _ := errors.AsType[Error](err)
		at := slices.Index(paths, mistake.Origin.File)
		if at < 0 {
			break
		}
		broken = append(broken, sections(string(contents[paths[at]]))...)
		paths = slices.Delete(paths, at, at+1)
	}
	if err != nil {
		return nil, nil, err
	}
	return c, c.withhold(broken, builtIn), nil
}

func mergeFiles(paths []string, contents map[string][]byte, builtIn BuiltIn) (*Config, error) {
	merged := &Config{StateDir: defaultStateDir, Kinds: map[string]Kind{}}
	for _, file := range paths {
		one, err := parse(file, contents[file])
		if err != nil {
			return nil, Origin{File: file}.Errorf("%v", err)
		}
		merge(merged, *one)
	}
	return merged, cmp.Or(merged.checkMerged(), merged.CheckKinds(builtIn))
}

// sections splits what may not be TOML at its table headers. They are in lower case, and have no comment lines.
func sections(content string) []string {
	all := []string{""}
	for line := range strings.Lines(strings.ToLower(content)) {
		line = strings.TrimSpace(line)
		if strings.HasPrefix(line, "[") {
			all = append(all, "")
		}
		if !strings.HasPrefix(line, "#") {
			all[len(all)-1] += line + "\n"
		}
	}
	return all
}

// withhold switches off the kinds that the sections of broken files may adjust, and drops the layouts
// that they may override.
func (c *Config) withhold(broken []string, builtIn BuiltIn) []string {
	kindLike := regexp.MustCompile(`[a-z0-9._-]+/[a-z0-9_-]+`)
	restricts := regexp.MustCompile(`(?m)^\W*kind\s*\.|\b(hide|enabled|exclu\w+|\w*memory_limit)\s*=`)
	isBlock := regexp.MustCompile(`^\[+\s*(layout|declared|provider)\s*\]`)
	defined := lists.Map(c.definitions(), func(d definition) string { return d.kind })
	known := slices.Concat(builtIn.Fixed, slices.DeleteFunc(slices.Clone(builtIn.Replaceable), c.Defines), defined)
	// A kind that a broken file defines gets no spec anyway, so a table for it is no reason to doubt the others.
	var lost []string
	for _, section := range broken {
		if isBlock.MatchString(section) && !strings.Contains(section, "layout") {
			lost = append(lost, kindLike.FindString(section))
		}
	}
	var withheld []string
	for _, section := range broken {
		named := kindsNamed(kindLike.FindAllString(section, -1), slices.Concat(known, lost))
		c.Layouts = slices.DeleteFunc(c.Layouts, func(l Layout) bool {
			return slices.ContainsFunc(named, func(kind string) bool { return strings.EqualFold(kind, l.Kind) })
		})
		switch restricting := restricts.MatchString(section); {
		case restricting && len(named) == 0:
			withheld = append(withheld, known...)
		case restricting || !isBlock.MatchString(section):
			withheld = append(withheld, named...)
			// Without its block, a lost kind's hidden nodes could come back under another kind.
			if slices.ContainsFunc(named, func(kind string) bool { return slices.Contains(lost, kind) }) {
				withheld = append(withheld, builtIn.Replaceable...)
			}
		}
	}
	withheld = lists.Filter(known, func(kind string) bool { return slices.Contains(withheld, kind) })
	for _, kind := range withheld {
		c.Kinds[strings.ToLower(kind)] = Kind{Enabled: new(false)}
	}
	return withheld
}

// kindsNamed returns the kinds that the words spell. A word that spells none names all that it is close to.
func kindsNamed(words, kinds []string) (named []string) {
	for _, word := range words {
		meant := lists.Filter(kinds, func(kind string) bool { return strings.EqualFold(kind, word) })
		if len(meant) == 0 {
			meant = lists.Filter(kinds, func(kind string) bool { return text.DidYouMean(word, []string{kind}) != "" })
		}
		named = append(named, meant...)
	}
	return named
}
