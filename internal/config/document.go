package config

import (
	"bytes"
	"encoding"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/davit-project/davit/internal/text"
)

// Origin is a place in a config file.
type Origin struct {
	File string
	Line int
}

func (o Origin) String() string { return o.File + ":" + strconv.Itoa(o.Line) }

// Errorf returns an error that starts with the place.
func (o Origin) Errorf(format string, args ...any) error {
	return Error{o, fmt.Sprintf(format, args...)}
}

// Error is a mistake at a place in a config file.
type Error struct {
	Origin  Origin
	Message string
}

func (e Error) Error() string { return e.Origin.String() + ": " + e.Message }

// document knows the line of each key, which the decoder forgets.
type document struct {
	file   string
	values []value
	// line is that of the byte at offset. Both only move forward.
	line, offset int
}

// value is a key or an element of a list. Its path has an index after each list.
type value struct {
	path  []string
	shape unstable.Kind
	line  int
}

// index stops at a syntax error, which the decoder then reports.
func index(file string, data []byte) *document {
	doc := &document{file: file, line: 1}
	var parser unstable.Parser
	parser.Reset(data)
	var table []string
	blocks := map[string]int{}
	for parser.NextExpression() {
		node := parser.Expression()
		if node.Kind == unstable.KeyValue {
			doc.addKeyValue(data, table, node)
			continue
		}
		table = nil
		for keys := node.Key(); keys.Next(); {
			doc.advance(data, keys.Node())
			table = append(table, string(keys.Node().Data))
			name := originKey(table)
			if keys.IsLast() && node.Kind == unstable.ArrayTable {
				doc.values = append(doc.values, value{slices.Clone(table), unstable.Array, doc.line})
				blocks[name]++
			}
			if blocks[name] > 0 {
				table = append(table, strconv.Itoa(blocks[name]-1))
			}
		}
		doc.values = append(doc.values, value{table, unstable.Table, doc.line})
	}
	return doc
}

func (d *document) advance(data []byte, node *unstable.Node) {
	if at := int(node.Raw.Offset); at > d.offset && at <= len(data) {
		d.line += bytes.Count(data[d.offset:at], []byte{'\n'})
		d.offset = at
	}
}

func (d *document) addKeyValue(data []byte, parent []string, node *unstable.Node) {
	path := slices.Clone(parent)
	for keys := node.Key(); keys.Next(); {
		d.advance(data, keys.Node())
		path = append(path, string(keys.Node().Data))
	}
	d.addValue(data, path, node.Value())
}

func (d *document) addValue(data []byte, path []string, node *unstable.Node) {
	const deepest = 8 // deeper than any valid key, so checkKeys has refused its parent
	d.advance(data, node)
	d.values = append(d.values, value{path, node.Kind, d.line})
	children := node.Children()
	for i := 0; len(path) < deepest && children.Next(); i++ {
		if child := children.Node(); child.Kind == unstable.KeyValue {
			d.addKeyValue(data, path, child)
		} else {
			d.addValue(data, append(slices.Clone(path), strconv.Itoa(i)), child)
		}
	}
}

// origins maps each path, and each start of one, to where it first appears.
func (d *document) origins() map[string]Origin {
	origins := map[string]Origin{}
	for _, v := range slices.Backward(d.values) {
		for n := range v.path {
			origins[originKey(v.path[:n+1])] = Origin{d.file, v.line}
		}
	}
	return origins
}

func originKey(path []string) string { return strings.ToLower(strings.Join(path, "\x00")) }

// checkKeys compares each key and the shape of its value with the Config type.
func (d *document) checkKeys() error {
	for _, v := range d.values {
		at := Origin{d.file, v.line}
		t := reflect.TypeFor[Config]()
		key := ""
		for _, element := range v.path {
			switch shapeOf(t) {
			case unstable.Array:
				if _, err := strconv.Atoi(element); err != nil {
					return at.Errorf("%s must be %s", key, describe(t, key))
				}
				t = t.Elem()
			case unstable.Table:
				next, err := member(t, element)
				if err != nil {
					return at.Errorf("%v", err)
				}
				t = next
				key = element
			default:
				return at.Errorf("%s must be %s", key, describe(t, key))
			}
		}
		if shape := shapeOf(t); shape != v.shape && (shape != unstable.Table || v.shape != unstable.InlineTable) {
			return at.Errorf("%s must be %s", key, describe(t, key))
		}
	}
	return nil
}

// member returns the type of one key of a table.
func member(table reflect.Type, key string) (reflect.Type, error) {
	if table.Kind() == reflect.Map {
		return table.Elem(), nil
	}
	fields := map[string]reflect.Type{}
	for _, field := range reflect.VisibleFields(table) {
		if name := field.Tag.Get("toml"); name != "" && name != "-" {
			fields[name] = field.Type
		}
	}
	if t, ok := fields[strings.ToLower(key)]; ok {
		return t, nil
	}
	known := slices.Sorted(maps.Keys(fields))
	return nil, fmt.Errorf("unknown key %q%s; the keys here are %s",
		key, text.DidYouMean(key, known), strings.Join(known, ", "))
}

func shapeOf(t reflect.Type) unstable.Kind {
	switch kind := t.Kind(); {
	case kind == reflect.Pointer:
		return shapeOf(t.Elem())
	case kind == reflect.String || reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		return unstable.String
	case kind == reflect.Bool:
		return unstable.Bool
	case kind == reflect.Slice:
		return unstable.Array
	case kind == reflect.Map || kind == reflect.Struct:
		return unstable.Table
	default:
		return unstable.Integer
	}
}

func describe(t reflect.Type, key string) string {
	switch shape := shapeOf(t); {
	case t == reflect.TypeFor[*Duration]():
		return `a duration in quotes, like "20s"`
	case t == reflect.TypeFor[*Memory]():
		return `an amount in quotes, like "8GiB"`
	case shape == unstable.String:
		return `text in quotes, like "…"`
	case shape == unstable.Bool:
		return "true or false, without quotes"
	case shape == unstable.Array && shapeOf(t.Elem()) == unstable.Table:
		return "a block that starts with [[" + key + "]]"
	case t == reflect.TypeFor[[]int]():
		return "a list of numbers, like " + key + " = [1, 2]"
	case shape == unstable.Array:
		return `a list, like ` + key + ` = ["…"]`
	case shape == unstable.Table:
		return `a table, like ` + key + ` = { name = … }`
	default:
		return "a whole number, without quotes"
	}
}

func (d *document) explain(err error) error {
	message := strings.TrimPrefix(err.Error(), "toml: ")
	var decode *toml.DecodeError
	if !errors.As(err, &decode) {
		return fmt.Errorf("%s: %s", d.file, message)
	}
	line, _ := decode.Position()
	if !strings.Contains(message, "; ") {
		message += `; the file is TOML: text goes in straight "quotes", lists in [brackets], and each key appears once`
	}
	return Origin{d.file, line}.Errorf("%s", message)
}
