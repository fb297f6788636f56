package oci

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
)

// object is a JSON object whose values stay as they were written.
type object map[string]json.RawMessage

// document keeps the first error of a series of edits.
type document struct{ err error }

func (d *document) check(err error) { d.err = cmp.Or(d.err, err) }

// object and list take a missing value as an empty one.
func (d *document) object(raw json.RawMessage) object {
	if o := decode[object](d, raw); o != nil {
		return o
	}
	return object{}
}

func (d *document) list(raw json.RawMessage) []json.RawMessage {
	return decode[[]json.RawMessage](d, raw)
}

func decode[T any](d *document, raw json.RawMessage) (value T) {
	if raw != nil {
		d.check(json.Unmarshal(raw, &value))
	}
	return value
}

// within edits the object under key.
func (d *document) within(parent object, key string, edit func(object)) {
	child := d.object(parent[key])
	edit(child)
	if len(child) > 0 {
		parent[key] = child.encode()
	}
}

func encode[T any](d *document, value T) json.RawMessage {
	encoded, err := json.Marshal(value)
	d.check(err)
	return encoded
}

// add appends to the list under key.
func add[T any](d *document, o object, key string, values ...T) {
	items := d.list(o[key])
	for _, value := range values {
		items = append(items, encode(d, value))
	}
	o[key] = encodeList(items)
}

// encode joins the values as they are. json.Marshal would scan each of them again.
func (o object) encode() json.RawMessage {
	var members []json.RawMessage
	for _, key := range slices.Sorted(maps.Keys(o)) {
		name, _ := json.Marshal(key) // a string always encodes
		members = append(members, slices.Concat(name, []byte{':'}, o[key]))
	}
	return join('{', members, '}')
}

func encodeList(items []json.RawMessage) json.RawMessage { return join('[', items, ']') }

func join(first byte, items []json.RawMessage, last byte) json.RawMessage {
	out := []byte{first}
	for i, item := range items {
		if i > 0 {
			out = append(out, ',')
		}
		out = append(out, item...)
	}
	return append(out, last)
}
