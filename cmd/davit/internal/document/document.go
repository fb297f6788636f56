// Package document changes single values in TOML and JSON text, and leaves every other byte as it is.
package document

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/sys/files"
)

// Format is the syntax of a document.
type Format string

// The formats that engines keep their configs in.
const (
	TOML Format = "toml"
	JSON Format = "json"
)

// Key is the way to a value through the tables that hold it.
type Key []string

// With returns a longer key that shares no memory with k.
func (k Key) With(names ...string) Key { return slices.Concat(k, names) }

// Parent returns the key of the table that holds k.
func (k Key) Parent() Key { return k[:len(k)-1] }

// Within reports whether k is the table itself or lies below it.
func (k Key) Within(table Key) bool { return lists.CommonPrefix(k, table) == len(table) }

var bareName = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)

// String writes the key as TOML does: plugins."io.containerd.grpc.v1.cri".enable_cdi.
func (k Key) String() string {
	names := slices.Clone(k)
	for i, name := range names {
		if !bareName.MatchString(name) {
			names[i] = quote(name)
		}
	}
	return strings.Join(names, ".")
}

// Table is a TOML table or a JSON object. Lists are []any.
type Table = map[string]any

// A syntax parses one format and proposes edits to it. Proposals come best first, and
// need not be right: a Document takes the first that parses to the intended values.
type syntax interface {
	decode(text string) (Table, error)
	set(text string, key Key, value any) []string
	remove(text string, key Key) string
}

// Document is a parsed config that remembers its text.
type Document struct {
	syntax syntax
	// mark is the byte order mark, if the text began with one.
	mark   string
	text   string
	values Table
}

// Parse reads a document. Its error names the line.
func Parse(format Format, data []byte) (*Document, error) {
	decoded, err := files.DecodeText(data)
	if err != nil {
		return nil, err
	}
	// An edit keeps every other byte, so decoding may have taken off no more than a UTF-8 byte order mark.
	mark, ok := bytes.CutSuffix(data, decoded)
	if !ok || !utf8.Valid(mark) {
		return nil, errors.New("line 1: the text is UTF-16; save it as UTF-8")
	}
	d := &Document{syntax: tomlSyntax{}, mark: string(mark), text: string(decoded)}
	if format == JSON {
		d.syntax = jsonSyntax{}
	}
	if d.values, err = d.syntax.decode(d.text); err != nil {
		return nil, err
	}
	return d, nil
}

// DropMark takes the byte order mark out, and reports whether there was one.
func (d *Document) DropMark() bool {
	hadMark := d.mark != ""
	d.mark = ""
	return hadMark
}

// Bytes returns the text with every change so far.
func (d *Document) Bytes() []byte { return []byte(d.mark + d.text) }

// Get returns the value at key, or nil. The caller must not change it.
func (d *Document) Get(key Key) any {
	var value any = d.values
	for _, name := range key {
		table, _ := value.(Table)
		value = table[name]
	}
	return value
}

// Set gives key a value, and makes the tables that it needs.
func (d *Document) Set(key Key, value any) error {
	for n := 1; n < len(key); n++ {
		above := d.Get(key[:n])
		if _, isTable := above.(Table); above != nil && !isTable {
			return fmt.Errorf("%s must be a table of settings, but it is %v", key[:n], above)
		}
	}
	want := replaced(d.values, key, value)
	return d.adopt(key, d.syntax.set(d.text, key, value), func(got Table) bool { return Equal(got, want) })
}

// Remove deletes key and all below it. A table that only key implied goes with it.
func (d *Document) Remove(key Key) error {
	if d.Get(key) == nil {
		return nil
	}
	want := pruned(replaced(d.values, key, nil), key)
	isRight := func(got Table) bool { return Equal(pruned(got, key.Parent()), want) }
	return d.adopt(key, []string{d.syntax.remove(d.text, key)}, isRight)
}

// adopt takes the first of the proposed texts whose values are right.
func (d *Document) adopt(key Key, proposals []string, right func(Table) bool) error {
	for _, text := range proposals {
		if values, err := d.syntax.decode(text); err == nil && right(values) {
			d.text = text
			d.values = values
			return nil
		}
	}
	return fmt.Errorf("%s cannot be changed without changing something else; edit it by hand", key)
}

// replaced returns a copy of table with value at key; nil deletes.
func replaced(table Table, key Key, value any) Table {
	out := Table{}
	maps.Copy(out, table)
	switch {
	case len(key) > 1:
		inner, _ := table[key[0]].(Table)
		out[key[0]] = replaced(inner, key[1:], value)
	case value == nil:
		delete(out, key[0])
	default:
		out[key[0]] = value
	}
	return out
}

// pruned returns a copy of table without the empty tables on the way to key.
func pruned(table Table, key Key) Table {
	if len(key) == 0 {
		return table
	}
	inner, ok := table[key[0]].(Table)
	if !ok {
		return table
	}
	inner = pruned(inner, key[1:])
	if len(inner) == 0 {
		return replaced(table, key[:1], nil)
	}
	return replaced(table, key[:1], inner)
}

// Equal compares two values. Unlike reflect.DeepEqual, it finds TOML's nan equal to itself.
func Equal(a, b any) bool {
	switch a := a.(type) {
	case Table:
		b, ok := b.(Table)
		return ok && maps.EqualFunc(a, b, Equal)
	case []any:
		b, ok := b.([]any)
		return ok && slices.EqualFunc(a, b, Equal)
	}
	return fmt.Sprintf("%T %v", a, a) == fmt.Sprintf("%T %v", b, b)
}

// quote writes a string that JSON and TOML both read.
func quote(s string) string {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(s) // A string always encodes.
	return strings.ReplaceAll(strings.TrimSuffix(out.String(), "\n"), "\x7f", `\u007f`)
}
