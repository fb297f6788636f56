package cdi

import (
	"bytes"
	"encoding/json"
	"slices"

	"go.yaml.in/yaml/v3"
	"tags.cncf.io/container-device-interface/specs-go"
)

// Format is a spec file's syntax and extension.
type Format string

// The formats that engines read.
const (
	JSON Format = "json"
	YAML Format = "yaml"
)

// Encode returns the content of a spec's file.
func Encode(spec *specs.Spec, format Format) ([]byte, error) {
	if format == JSON {
		data, err := json.MarshalIndent(spec, "", "  ")
		return append(data, '\n'), err
	}
	return encodeYAML(spec)
}

// encodeYAML takes one device at a time, because the encoder keeps all that it has written, at many times the size.
func encodeYAML(spec *specs.Spec) ([]byte, error) {
	const key, empty = "\ndevices:\n", "\ndevices: []\n"
	shared := *spec
	shared.Devices = nil
	frame, err := marshalYAML(&shared)
	if err != nil || len(spec.Devices) == 0 {
		return append([]byte("---\n"), frame...), err
	}
	before, after, _ := bytes.Cut(frame, []byte(empty))
	out := slices.Concat([]byte("---\n"), before, []byte(key))
	for device := range slices.Chunk(spec.Devices, 1) {
		item, err := marshalYAML(&struct{ Devices []specs.Device }{device})
		if err != nil {
			return nil, err
		}
		out = append(out, bytes.TrimPrefix(item, []byte(key[1:]))...)
	}
	return append(out, after...), nil
}

func marshalYAML[T any](value *T) ([]byte, error) {
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	if err := encoder.Encode(value); err != nil {
		return nil, err
	}
	err := encoder.Close()
	return out.Bytes(), err
}
