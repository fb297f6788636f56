package request

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/text"
	"github.com/davit-project/davit/internal/text/devicename"
)

// dialectsWith puts the config's request variables before the vendors' own, which they override.
func dialectsWith(variables map[string]devicename.Kind) []dialect {
	var configured []dialect
	vendors := dialects()
	for _, variable := range slices.Sorted(maps.Keys(variables)) {
		kind := variables[variable]
		vendors = slices.DeleteFunc(vendors, func(d dialect) bool { return d.variable == variable && d.kind != kind })
		if !slices.ContainsFunc(vendors, func(d dialect) bool { return d.variable == variable }) {
			configured = append(configured, dialect{kind: kind, variable: variable})
		}
	}
	return append(configured, vendors...)
}

// unqualified takes 0 for nvidia.com/gpu=0.
func (d dialect) unqualified(entry string) string {
	if kind, name, qualified := strings.Cut(entry, "="); qualified && d.kind.Is(kind) {
		return name
	}
	return entry
}

// entriesOf returns those of a kind's variable, or of what stands in for it.
func (r *reader) entriesOf(d dialect) (source string, entries []string) {
	if d.kind == hookcall.NVIDIAKind && d.takesAnyKind {
		return r.nvidiaEntries(d)
	}
	return d.variable, r.list(d.variable)
}

// readDialect adds the request for a kind's entries, with the variables that go with them, and then those
// for the other kinds that they name. `void` asks for nothing.
func (r *reader) readDialect(d dialect, source string, entries []string, origin Origin) {
	q := Request{Kind: d.kind, Source: source, Origin: origin}
	entries = lists.Map(entries, func(entry string) string { return d.unqualified(withoutAlias(entry)) })
	var others []string
	if d.takesAnyKind && !isKeyword("void", entries...) {
		others = lists.Filter(entries, func(entry string) bool { return strings.Contains(entry, "=") })
		entries = lists.Without(entries, others)
	}
	q.isVoid = len(entries) == 0 || isKeyword("void", entries...)
	if !q.isVoid {
		r.readEntries(d, &q, entries)
	}
	rest := &reader{Container: r.Container, host: r.host}
	rest.readQualified(source, strings.Join(others, ","), origin)
	r.err = cmp.Or(r.err, rest.err)
	if !q.isVoid || origin == KindVariable {
		r.all = append(r.all, q)
	}
	for _, other := range rest.all {
		other.IsDefault = origin == KindVariable && isDefault(other.Names)
		r.all = append(r.all, other)
	}
}

func isDefault(entries []string) bool {
	return !slices.ContainsFunc(entries, func(entry string) bool { return !isKeyword(entry, All, "none") })
}

func (r *reader) readEntries(d dialect, q *Request, entries []string) {
	q.IsDefault = q.Origin == KindVariable && isDefault(entries)
	options := r.keywords(d.optionsVariable, d.options)
	q.NoDriver = slices.Contains(options, d.noDriverOption)
	// The first of these two words speaks for the whole list.
	if word, _ := lists.Find(entries, func(entry string) bool { return isKeyword(entry, All, "none") }); isKeyword(word, "none") {
		entries = nil
	}
	for _, entry := range r.expandRanges(q.Source, entries) {
		if d.name != nil && (!isKeyword(entry, All) || slices.Contains(options, "virtual")) {
			entry = d.name(entry, options)
		}
		if !isKeyword(entry, "none") {
			q.Names = append(q.Names, entry)
		}
	}
	// Beside a template, a number names the card to split.
	if d.countsPartitions && r.host.NamesOf != nil && r.Template(d.kind).Value == "" {
		q.Names = countPartitions(q.Names, r.host.NamesOf(d.kind))
	}
	// Under the strict setting no variable adds to what a mount asks for.
	if !r.host.Strict || r.host.IgnoresVariables || q.Source != MountsDir {
		q.Optional = lists.Map(r.switchedOn(d), func(s nodeSwitch) string { return s.name })
	}
	r.readManifests(q)
	q.Names = append(q.Names, r.channels(d)...)
	if d.requirePrefix != "" && !r.host.SkipsRequirements && !isKeyword(r.variable(d.skipVariable), "1", "t", "true", "yes") {
		q.Requirements = requirements(r.Env, d.requirePrefix, d.skipVariable)
	}
}

// countPartitions turns numbers that count each partition of a split card, card after card, into a spec's names.
func countPartitions(asked, inSpec []string) []string {
	isSplit := map[string]bool{}
	numbered := lists.Filter(lists.Union(inSpec), func(name string) bool {
		card, _, isPartition := strings.Cut(name, ":")
		isNumbered := strings.Trim(strings.Replace(name, ":", "", 1), "0123456789") == ""
		isSplit[card] = isSplit[card] || isNumbered && isPartition
		return isNumbered
	})
	numbered = slices.DeleteFunc(numbered, func(name string) bool { return isSplit[name] })
	if !slices.ContainsFunc(numbered, func(name string) bool { return strings.Contains(name, ":") }) {
		return asked
	}
	slices.SortFunc(numbered, text.CompareNatural)
	return lists.Map(asked, func(name string) string {
		if number, err := strconv.ParseUint(name, 10, 31); err == nil && int(number) < len(numbered) {
			return numbered[number]
		}
		return name
	})
}

// Wants reports whether the container says that it uses a kind's driver for one of some purposes.
// It gets the whole driver in any case.
func (c Container) Wants(kind devicename.Kind, purposes []string) bool {
	d := dialectOf(kind)
	stated := (&reader{Container: c}).list(d.purposesVariable)
	if len(stated) == 0 {
		stated = d.defaultPurposes
	}
	return len(stated) == 0 || slices.ContainsFunc(stated, func(word string) bool {
		return isKeyword(word, All) || isKeyword(word, purposes...)
	})
}

func (r *reader) switchedOn(d dialect) []nodeSwitch {
	return lists.Filter(d.switches, func(s nodeSwitch) bool {
		value := r.list(s.variable)
		return len(value) == 1 && isKeyword(value[0], "enabled", All)
	})
}
