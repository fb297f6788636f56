package document

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/davit-project/davit/internal/lists"
)

type tomlSyntax struct{}

// tomlTable is a place where keys are written: the top, a [section], or an inline table.
type tomlTable struct {
	key     Key
	opening span // a section's name, or an inline table's brace
	inline  bool
	entries []tomlEntry
}

type tomlEntry struct {
	key          Key
	whole, value span
	items        []span // of a list that holds only strings
}

func (tomlSyntax) decode(text string) (Table, error) {
	values := Table{}
	err := toml.Unmarshal([]byte(text), &values)
	if located, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := located.Position()
		return nil, fmt.Errorf("line %d: %s", line, strings.TrimPrefix(err.Error(), "toml: "))
	}
	return values, err
}

// scanTOML locates the tables of a valid text, in order. The first is the top.
func scanTOML(text string) []*tomlTable {
	section := &tomlTable{}
	tables := []*tomlTable{section}
	var add func(*tomlTable, *unstable.Node)
	add = func(table *tomlTable, node *unstable.Node) {
		key, name := tomlKey(node)
		entry := tomlEntry{key: table.key.With(key...), whole: rawSpan(node)}
		entry.value = span{skip(text, name.end, " \t="), entry.whole.end}
		switch children := node.Value().Children(); node.Value().Kind {
		case unstable.InlineTable:
			inline := &tomlTable{key: entry.key, opening: span{entry.value.start, entry.value.start + 1}, inline: true}
			tables = append(tables, inline)
			for children.Next() {
				add(inline, children.Node())
			}
		case unstable.Array:
			for children.Next() {
				if children.Node().Kind != unstable.String {
					entry.items = nil
					break
				}
				entry.items = append(entry.items, rawSpan(children.Node()))
			}
		}
		table.entries = append(table.entries, entry)
	}
	var parser unstable.Parser
	for parser.Reset([]byte(text)); parser.NextExpression(); {
		if node := parser.Expression(); node.Kind == unstable.KeyValue {
			add(section, node)
		} else {
			section = &tomlTable{}
			section.key, section.opening = tomlKey(node)
			tables = append(tables, section)
		}
	}
	return tables
}

func rawSpan(node *unstable.Node) span {
	return span{int(node.Raw.Offset), int(node.Raw.Offset + node.Raw.Length)}
}

func tomlKey(node *unstable.Node) (key Key, at span) {
	for names := node.Key(); names.Next(); {
		if key == nil {
			at = rawSpan(names.Node())
		}
		key = append(key, string(names.Node().Data))
		at.end = rawSpan(names.Node()).end
	}
	return key, at
}

func (tomlSyntax) set(text string, key Key, value any) []string {
	tables := scanTOML(text)
	holder := tables[0]   // the innermost table that the key lies in
	relative := tables[0] // the last section that shares the most names with the key
	for _, table := range tables {
		for _, entry := range table.entries {
			if slices.Equal(entry.key, key) {
				return append(editList(text, entry.items, value, encodeTOML),
					entry.value.replace(text, encodeTOML(value)))
			}
		}
		if key.Parent().Within(table.key) && len(table.key) > len(holder.key) {
			holder = table
		}
		if !table.inline && lists.CommonPrefix(table.key, key) >= lists.CommonPrefix(relative.key, key) {
			relative = table
		}
	}
	inHolder := holder.add(text, key[len(holder.key):].String()+" = "+encodeTOML(value))
	dotted := slices.ContainsFunc(holder.entries, func(e tomlEntry) bool {
		return lists.CommonPrefix(e.key, key) > len(holder.key)
	})
	if holder.inline || dotted || len(holder.key) == len(key)-1 {
		return []string{inHolder}
	}
	// A new section goes after its closest relative, and is indented as its siblings would be.
	var blanks, step string
	if slices.ContainsFunc(tables, func(t *tomlTable) bool { return !t.inline && t.indentation(text) != "" }) {
		step = "  "
	}
	if len(holder.key) > 0 {
		blanks = holder.indentation(text) + step
	}
	heading := blanks + "[" + key.Parent().String() + "]"
	assignment := blanks + step + key[len(key)-1:].String() + " = " + encodeTOML(value)
	at := len(text)
	if relative != tables[0] {
		at = relative.end(text)
	}
	return []string{insertLines(text, at, "", heading, assignment), inHolder}
}

func (t *tomlTable) indentation(text string) string {
	blanks, _ := indentation(text, t.opening.start)
	return blanks
}

// end returns the offset after a section's last line that is not a comment.
func (t *tomlTable) end(text string) int {
	switch {
	case len(t.entries) > 0:
		return lineEnd(text, t.entries[len(t.entries)-1].whole.end)
	case len(t.key) > 0:
		return lineEnd(text, t.opening.end)
	}
	return 0
}

func (t *tomlTable) add(text, assignment string) string {
	switch {
	case t.inline && len(t.entries) == 0:
		return insert(text, t.opening.end, assignment)
	case t.inline:
		return appendItem(text, t.entries[len(t.entries)-1].whole, assignment)
	case len(t.entries) > 0:
		blanks, _ := indentation(text, t.entries[len(t.entries)-1].whole.start)
		return insertLines(text, t.end(text), blanks+assignment)
	}
	blanks := t.indentation(text)
	if blanks != "" {
		blanks += "  "
	}
	return insertLines(text, t.end(text), blanks+assignment)
}

func insertLines(text string, at int, lines ...string) string {
	nl := newline(text)
	if at > 0 && text[at-1] != '\n' {
		return insert(text, at, nl+strings.Join(lines, nl))
	}
	return insert(text, at, strings.Join(lines, nl)+nl)
}

func (tomlSyntax) remove(text string, key Key) string {
	for previous := ""; text != previous; text = removeOne(text, key) {
		previous = text
	}
	return text
}

// removeOne deletes one assignment or section name at or below key. Lines of comment stay.
func removeOne(text string, key Key) string {
	for _, table := range scanTOML(text) {
		if i := slices.IndexFunc(table.entries, func(e tomlEntry) bool { return e.key.Within(key) }); i >= 0 {
			if !table.inline {
				return removeLine(text, table.entries[i].whole)
			}
			return removeItem(text, lists.Map(table.entries, func(e tomlEntry) span { return e.whole }), i)
		}
		if !table.inline && table.key.Within(key) {
			start := lineStart(text, table.opening.start)
			text = removeLine(text, span{skip(text, start, " \t"), skip(text, table.opening.end, " \t]")})
			if start > 0 { // The empty line that set the section apart goes too.
				if above := lineStart(text, start-1); strings.TrimSpace(text[above:start]) == "" {
					text = span{above, start}.replace(text, "")
				}
			}
			return text
		}
	}
	return text
}

// removeLine deletes the lines of s, except for a comment that ends them.
func removeLine(text string, s span) string {
	s.end = skip(text, s.end, " \t")
	if strings.HasPrefix(text[s.end:], "#") {
		return s.replace(text, "")
	}
	return span{lineStart(text, s.start), lineEnd(text, s.end)}.replace(text, "")
}

// encodeTOML writes a value on one line, with the double quotes that engines' own files use.
func encodeTOML(value any) string {
	switch value := value.(type) {
	case string:
		return quote(value)
	case []any:
		return "[" + strings.Join(lists.Map(value, encodeTOML), ", ") + "]"
	case Table:
		assignment := func(name string) string { return Key{name}.String() + " = " + encodeTOML(value[name]) }
		return "{" + strings.Join(lists.Map(slices.Sorted(maps.Keys(value)), assignment), ", ") + "}"
	}
	line, _ := toml.Marshal(Table{"v": value}) // A failure leaves a proposal that does not parse.
	return strings.TrimSpace(strings.TrimPrefix(string(line), "v = "))
}
