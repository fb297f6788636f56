package cdi

import (
	"bytes"
	"encoding/json"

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
	out := bytes.NewBufferString("---\n")
	encoder := yaml.NewEncoder(out)
	encoder.SetIndent(2)
	if err := encoder.Encode(spec); err != nil {
		return nil, err
	}
	err := encoder.Close()
	return out.Bytes(), err
}
