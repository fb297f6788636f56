// Package glob expands shell patterns over any tree of folders.
package glob

import (
	"path"
	"slices"
	"strings"

	"github.com/davit-project/davit/internal/text"
)

// HasMeta reports whether pattern matches more than its own spelling.
func HasMeta(pattern string) bool { return strings.ContainsAny(pattern, `*?[\`) }

// Valid reports whether pattern is well formed.
func Valid(pattern string) bool {
	_, err := path.Match(pattern, "")
	return err == nil
}

// Escape returns a pattern that matches only name.
func Escape(name string) string {
	return escaper.Replace(name)
}

var escaper = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`)

// Expand returns the paths that match an absolute pattern, in natural order. The function list
// gives a folder's names. Elements without a wildcard are taken on trust, so a result may not exist.
func Expand(pattern string, list func(dir string) []string) []string {
	if !HasMeta(pattern) {
		return []string{pattern}
	}
	dir, element := path.Split(pattern)
	var found []string
	for _, parent := range Expand(path.Clean(dir), list) {
		if !HasMeta(element) {
			found = append(found, path.Join(parent, element))
			continue
		}
		for _, name := range Filter(element, list(parent)) {
			found = append(found, path.Join(parent, name))
		}
	}
	return found
}

// Filter returns the names that match pattern, in natural order.
func Filter(pattern string, names []string) []string {
	// A library folder has thousands of names. The literal ends rule out nearly all of them.
	prefix := pattern[:strings.IndexAny(pattern+"*", `*?[\`)]
	suffix := pattern[strings.LastIndexAny(pattern, `*?[]\`)+1:]
	var found []string
	for _, name := range names {
		if strings.HasPrefix(name, prefix) && strings.HasSuffix(name, suffix) {
			if ok, _ := path.Match(pattern, name); ok {
				found = append(found, name)
			}
		}
	}
	slices.SortFunc(found, text.CompareNatural)
	return found
}

// MatchAny reports whether some pattern matches file: its whole path if the pattern has a slash, else its name.
func MatchAny(patterns []string, file string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		subject := file
		if !strings.Contains(pattern, "/") {
			subject = path.Base(file)
		}
		ok, _ := path.Match(pattern, subject)
		return ok
	})
}
