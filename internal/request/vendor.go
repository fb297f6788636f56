package request

import (
	"maps"
	"slices"
	"strings"

	"github.com/davit-project/davit/internal/lists"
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

// readDialect reads a kind's variable and those that go with it. An empty one or `void` asks for nothing.
func (r *reader) readDialect(d dialect) Request {
	q := Request{Kind: d.kind, Source: d.variable, Origin: KindVariable}
	entries := lists.Map(r.list(d.variable), d.unqualified)
	if len(entries) == 0 || isKeyword("void", entries...) {
		q.isVoid = true
		return q
	}
	q.IsDefault = !slices.ContainsFunc(entries, func(entry string) bool { return !isKeyword(entry, All, "none") })
	options := r.keywords(d.optionsVariable, d.options)
	q.NoDriver = slices.Contains(options, d.noDriverOption)
	for _, entry := range r.expandRanges(d.variable, entries) {
		if isKeyword(entry, "none") {
			continue
		}
		if d.name != nil && (!isKeyword(entry, All) || slices.Contains(options, "virtual")) {
			entry = d.name(entry, options)
		}
		q.Names = append(q.Names, entry)
	}
	q.Optional = lists.Map(r.switchedOn(d), func(s nodeSwitch) string { return s.name })
	r.readManifests(&q)
	for _, channel := range r.expandRanges(d.channelsVariable, r.list(d.channelsVariable)) {
		q.Names = append(q.Names, d.channelPrefix+channel)
	}
	if d.requirePrefix != "" && !isKeyword(r.variable(d.skipVariable), "1", "t", "true", "yes") {
		q.Requirements = requirements(r.Env, d.requirePrefix, d.skipVariable)
	}
	return q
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
