package text

import (
	"path"
	"slices"
	"strings"
)

// IsGlob reports whether pattern matches more than its own spelling.
func IsGlob(pattern string) bool { return strings.ContainsAny(pattern, `*?[\`) }

// IsValidGlob reports whether pattern is well formed.
func IsValidGlob(pattern string) bool {
	_, err := path.Match(pattern, "")
	return err == nil
}

// EscapeGlob returns a pattern that matches only name.
func EscapeGlob(name string) string {
	return globEscaper.Replace(name)
}

var globEscaper = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`)

// ExpandGlob returns the paths that match an absolute pattern, in natural order. The function list
// gives a directory's names. Elements without a wildcard are taken on trust, so a result may not exist.
func ExpandGlob(pattern string, list func(dir string) []string) []string {
	if !IsGlob(pattern) {
		return []string{pattern}
	}
	dir, element := path.Split(pattern)
	var found []string
	for _, parent := range ExpandGlob(path.Clean(dir), list) {
		if !IsGlob(element) {
			found = append(found, path.Join(parent, element))
			continue
		}
		for _, name := range FilterGlob(element, list(parent)) {
			found = append(found, path.Join(parent, name))
		}
	}
	return found
}

// FilterGlob returns the names that match pattern, in natural order.
func FilterGlob(pattern string, names []string) []string {
	// A library directory has thousands of names. The literal ends rule out nearly all of them.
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
	slices.SortFunc(found, CompareNatural)
	return found
}

// MatchAnyGlob reports whether some pattern matches file: its whole path if the pattern has a slash, else its name.
func MatchAnyGlob(patterns []string, file string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		subject := file
		if !strings.Contains(pattern, "/") {
			subject = path.Base(file)
		}
		ok, _ := path.Match(pattern, subject)
		return ok
	})
}

// JoinEach joins each of dirs with each of names, as a shell expands {a,b}/{x,y}. An empty name gives the directory.
func JoinEach(dirs []string, names ...string) (paths []string) {
	for _, dir := range dirs {
		for _, name := range names {
			paths = append(paths, path.Join(dir, name))
		}
	}
	return paths
}
