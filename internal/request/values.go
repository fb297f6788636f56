package request

import (
	"slices"
	"strconv"
	"strings"

	"github.com/davit-project/davit/internal/spec/envlist"
)

// Limits, far above real use.
const (
	maxValueBytes = 256 << 10
	maxEntries    = 4096
	maxKinds      = 64
)

// variable returns a value without the spaces and quotes that a file may have kept.
func (c Container) variable(name string) string {
	value, _ := envlist.Lookup(c.Env, name)
	return unquoted(value)
}

func unquoted(value string) string { return strings.Trim(value, " \t\r\n\"'") }

// list returns the entries of a variable.
func (r *reader) list(variable string) []string { return r.entries(variable, r.variable(variable)) }

// entries splits a list as people write it: with spaces, quotes that a file kept, and a trailing comma.
func (r *reader) entries(source, value string) []string {
	if len(value) > maxValueBytes {
		r.failf("%s has %d bytes, over the limit of %d; ask for `all`, or for fewer devices",
			source, len(value), maxValueBytes)
		return nil
	}
	list := strings.FieldsFunc(value, func(c rune) bool { return strings.ContainsRune(",; \t\r\n\"'", c) })
	return r.bounded(source, list)
}

func (r *reader) bounded(source string, list []string) []string {
	if len(list) > maxEntries {
		r.failf("%s names over %d devices, which is the limit; ask for `all`, or for fewer", source, maxEntries)
		return nil
	}
	return list
}

func isKeyword(entry string, keywords ...string) bool {
	return slices.ContainsFunc(keywords, func(keyword string) bool { return strings.EqualFold(entry, keyword) })
}

func (r *reader) keywords(source string, known []string) []string {
	var words []string
	for _, entry := range r.list(source) {
		if !isKeyword(entry, known...) {
			r.failf("%s: unknown value %.80q; it takes %s", source, entry, strings.Join(known, ", "))
		} else if word := strings.ToLower(entry); !slices.Contains(words, word) {
			words = append(words, word)
		}
	}
	return words
}

// expandRanges spells 0-3 out.
func (r *reader) expandRanges(source string, entries []string) []string {
	var out []string
	for _, entry := range entries {
		from, to, _ := strings.Cut(entry, "-")
		first, errFirst := strconv.ParseUint(from, 10, 31)
		last, errLast := strconv.ParseUint(to, 10, 31)
		switch {
		case errFirst != nil || errLast != nil:
			out = append(out, entry)
		case first > last:
			r.failf("%s: the range %s runs backwards; write %s-%s", source, entry, to, from)
		default:
			for n := first; n <= last && len(out) <= maxEntries; n++ {
				out = append(out, strconv.FormatUint(n, 10))
			}
		}
	}
	return r.bounded(source, out)
}
