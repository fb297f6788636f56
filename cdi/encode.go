package cdi

import (
	"cmp"
	"encoding/json"
	"fmt"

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

// Encode returns the content of a spec's file. It refuses YAML of more than 1 MiB, which Davit could not read back.
func Encode(spec *specs.Spec, format Format) ([]byte, error) {
	if format == JSON {
		data, err := json.MarshalIndent(spec, "", "  ")
		return append(data, '\n'), err
	}
	if leastBytes(spec) > specdir.MaxYAMLBytes {
		return nil, fmt.Errorf("cannot write its spec: %w", specdir.ErrLargeYAML)
	}
	out := &yamlBuffer{data: []byte("---\n")}
	encoder := yaml.NewEncoder(out)
	encoder.SetIndent(2)
	err := encoder.Encode(spec)
	if err == nil {
		err = encoder.Close()
	}
	if err != nil {
		return nil, fmt.Errorf("cannot write its spec: %w", cmp.Or(out.err, err))
	}
	return out.data, nil
}

// leastBytes is a lower bound of a spec's size, which spares the encoder 100 MiB for one that is far too large.
func leastBytes(spec *specs.Spec) (count int) {
	for _, device := range spec.Devices {
		count += len("name: containerEdits:") + len(device.Name)
		for _, node := range device.ContainerEdits.DeviceNodes {
			count += len("- path: ") + len(node.Path) + len(node.HostPath)
		}
	}
	return count
}

// yamlBuffer stops the encoder at the limit, because the encoder's memory grows with all that it has written.
type yamlBuffer struct {
	data []byte
	err  error
}

func (b *yamlBuffer) Write(part []byte) (int, error) {
	if len(b.data)+len(part) > specdir.MaxYAMLBytes {
		b.err = specdir.ErrLargeYAML
		return 0, b.err
	}
	b.data = append(b.data, part...)
	return len(part), nil
}
