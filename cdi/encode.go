package cdi

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

	"go.yaml.in/yaml/v3"
	"tags.cncf.io/container-device-interface/specs-go"

	"github.com/davit-project/davit/internal/spec/specdir"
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
	for _, device := range spec.Devices {
		item, err := yamlItem(device)
		if err != nil {
			return nil, err
		}
		out = append(out, item...)
	}
	return append(out, after...), nil
}

// yamlItem writes a device as an item of `devices`. One that alone is too much for the encoder,
// as `all` is on a host with thousands, is written as JSON, which is YAML too.
func yamlItem(device specs.Device) ([]byte, error) {
	const mostEntries = 1024
	if edits := device.ContainerEdits; len(edits.DeviceNodes)+len(edits.Mounts) <= mostEntries {
		item, err := marshalYAML(&struct{ Devices []specs.Device }{[]specs.Device{device}})
		return bytes.TrimPrefix(item, []byte("devices:\n")), err
	}
	line, err := json.Marshal(device)
	item := fmt.Appendf(nil, "  - %s\n", line)
	if len(item) > specdir.MaxYAMLBytes {
		return nil, fmt.Errorf("device %s has over 1 MiB of YAML, which is the limit; use JSON", device.Name)
	}
	return item, err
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
