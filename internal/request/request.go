// Package request reads which devices a container asks for through its annotations and variables.
package request

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/davit-project/davit/internal/spec/envlist"
)

const (
	// Variable asks for devices of any kind, by their CDI names.
	Variable         = "DAVIT_DEVICES"
	annotationPrefix = "cdi.k8s.io/"
	// All is the name of every device of a kind.
	All = "all"
)

// Limits, far above real use.
const (
	maxValueBytes = 256 << 10
	maxEntries    = 4096
)

// Container is what a request is read from.
type Container struct {
	Env         []string
	Annotations map[string]string
	// HasDevices says that the engine has already given it devices of Davit's, which was an explicit request.
	HasDevices bool
}

// Request is what a container asks of one kind.
type Request struct {
	Kind string
	// Source is the variable or annotation, for messages.
	Source string
	// Names are as typed. None at all asks for the driver alone.
	Names []string
	// Optional names are given if the host has them.
	Optional []string
	// Lenient is set where the host may lack the kind altogether: many images ask for all GPUs by default.
	Lenient bool
	// Groups limits the driver to these purposes. Nil means all of it.
	Groups       []string
	NoDriver     bool
	Requirements []Requirement
}

// Read returns the container's requests. Declared maps the config's request variables to their kinds.
// Annotations and Variable override the vendors' and the declared variables, which images set by default.
func Read(c Container, declared map[string]string) ([]Request, error) {
	var r requests
	for _, key := range slices.Sorted(maps.Keys(c.Annotations)) {
		if strings.HasPrefix(key, annotationPrefix) {
			r.explicit(key, c.Annotations[key])
		}
	}
	value, _ := envlist.Lookup(c.Env, Variable)
	r.explicit(Variable, value)
	if r.err != nil || len(r.all) > 0 || c.HasDevices || strings.TrimSpace(value) != "" {
		return r.all, r.err
	}
	all := dialects()
	for _, variable := range slices.Sorted(maps.Keys(declared)) {
		kind := declared[variable]
		all = slices.DeleteFunc(all, func(d dialect) bool { return d.variable == variable && d.kind != kind })
		if !slices.ContainsFunc(all, func(d dialect) bool { return d.variable == variable }) {
			all = append(all, dialect{kind: kind, variable: variable})
		}
	}
	for _, d := range all {
		r.inDialect(d, c.Env)
	}
	return r.all, r.err
}

// IsVendorVariable reports whether a vendor's toolkit takes requests through this variable.
func IsVendorVariable(name string) bool {
	return slices.ContainsFunc(dialects(), func(d dialect) bool { return d.variable == name })
}

// requests collects them, and keeps the first error.
type requests struct {
	all []Request
	err error
}

func (r *requests) failf(format string, args ...any) {
	if r.err == nil {
		r.err = fmt.Errorf(format, args...)
	}
}

// entries splits a list as people write it: with spaces, quotes that a file kept, and a trailing comma.
func (r *requests) entries(source, value string) []string {
	if len(value) > maxValueBytes {
		r.failf("%s has %d bytes, over the limit of %d; ask for `all`, or for fewer devices",
			source, len(value), maxValueBytes)
		return nil
	}
	list := strings.FieldsFunc(value, func(c rune) bool { return strings.ContainsRune(",; \t\r\n\"'", c) })
	return r.bounded(source, list)
}

func (r *requests) bounded(source string, list []string) []string {
	if len(list) > maxEntries {
		r.failf("%s names over %d devices, which is the limit; ask for `all`, or for fewer", source, maxEntries)
		return nil
	}
	return list
}

func (r *requests) explicit(source, value string) {
	for _, entry := range r.entries(source, value) {
		if isKeyword(entry, "none", "void") {
			continue
		}
		kind, name, _ := strings.Cut(entry, "=")
		vendor, class, _ := strings.Cut(kind, "/")
		if vendor == "" || class == "" || name == "" || strings.Contains(class, "/") {
			r.failf("%s: %.80q is not a device; write it like vendor.com/gpu=0", source, entry)
			return
		}
		at := slices.IndexFunc(r.all, func(q Request) bool { return strings.EqualFold(q.Kind, kind) })
		if at < 0 {
			const maxKinds = 64
			if len(r.all) == maxKinds {
				r.failf("%s names over %d kinds, which is the limit", source, maxKinds)
				return
			}
			at = len(r.all)
			r.all = append(r.all, Request{Kind: kind, Source: source})
		}
		r.all[at].Names = r.bounded(source, append(r.all[at].Names, name))
	}
}

func isKeyword(entry string, keywords ...string) bool {
	return slices.ContainsFunc(keywords, func(keyword string) bool { return strings.EqualFold(entry, keyword) })
}

func (r *requests) inDialect(d dialect, env []string) {
	list := func(variable string) []string {
		value, _ := envlist.Lookup(env, variable)
		if variable == "" {
			return nil
		}
		return r.entries(variable, value)
	}
	entries := list(d.variable)
	if len(entries) == 0 || isKeyword("void", entries...) {
		return
	}
	options := r.keywords(d.optionsVariable, list(d.optionsVariable), d.options)
	q := Request{Kind: d.kind, Source: d.variable, Lenient: true, NoDriver: slices.Contains(options, d.noDriverOption)}
	for _, entry := range r.expandRanges(d.variable, entries) {
		if kind, name, qualified := strings.Cut(entry, "="); qualified && strings.EqualFold(kind, d.kind) {
			entry = name
		}
		if isKeyword(entry, "none") {
			continue
		}
		if d.name != nil && (!isKeyword(entry, All) || slices.Contains(options, "virtual")) {
			entry = d.name(entry, options)
		}
		q.Names = append(q.Names, entry)
		q.Lenient = q.Lenient && isKeyword(entry, All)
	}
	q.Groups = r.keywords(d.groupsVariable, list(d.groupsVariable), append(d.groups, All))
	if len(q.Groups) == 0 {
		q.Groups = d.defaultGroups
	} else if slices.Contains(q.Groups, All) {
		q.Groups = nil
	}
	for _, s := range d.switches {
		if value := list(s.variable); len(value) == 1 && isKeyword(value[0], "enabled", All) {
			q.Optional = append(q.Optional, s.name)
		}
	}
	for _, channel := range r.expandRanges(d.channelsVariable, list(d.channelsVariable)) {
		q.Names = append(q.Names, d.channelPrefix+channel)
	}
	skip := list(d.skipVariable)
	if d.requirePrefix != "" && (len(skip) != 1 || !isKeyword(skip[0], "1", "t", "true", "yes")) {
		q.Requirements = requirements(env, d.requirePrefix, d.skipVariable)
	}
	r.all = append(r.all, q)
}

func (r *requests) keywords(source string, entries, known []string) []string {
	var words []string
	for _, entry := range entries {
		if !isKeyword(entry, known...) {
			r.failf("%s: unknown value %.80q; it takes %s", source, entry, strings.Join(known, ", "))
		} else if word := strings.ToLower(entry); !slices.Contains(words, word) {
			words = append(words, word)
		}
	}
	return words
}

// expandRanges spells 0-3 out.
func (r *requests) expandRanges(source string, entries []string) []string {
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
