package specdir

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"go.yaml.in/yaml/v3"
	"tags.cncf.io/container-device-interface/specs-go"
)

// MaxYAMLBytes limits what the YAML parser gets at once. It needs up to 100 times that in memory.
const MaxYAMLBytes = 1 << 20

// unmarshalYAML takes a large spec one device at a time, as it can where each starts a line of its own.
func unmarshalYAML(data []byte, spec *specs.Spec) error {
	if len(data) <= MaxYAMLBytes {
		return yaml.Unmarshal(data, spec)
	}
	rest, items := cutDevices(data)
	if slices.ContainsFunc(append(items, rest), func(part []byte) bool { return len(part) > MaxYAMLBytes }) {
		return errors.New("one device, or what its devices share, has over 1 MiB of YAML, which is the limit; use JSON")
	}
	if err := yaml.Unmarshal(rest, spec); err != nil {
		return err
	}
	for _, item := range items {
		var one []specs.Device
		if err := yaml.Unmarshal(item, &one); err != nil {
			return fmt.Errorf("device %d: %w", len(spec.Devices)+1, err)
		}
		spec.Devices = append(spec.Devices, one...)
	}
	return nil
}

// cutDevices returns a document without its block sequence of devices, and each of that sequence's items.
func cutDevices(data []byte) (rest []byte, items [][]byte) {
	inDevices := false
	dashColumn := -1
	offset := 0
	for line := range bytes.Lines(data) {
		content := bytes.TrimSpace(line)
		column := len(line) - len(bytes.TrimLeft(line, " "))
		isItem := bytes.HasPrefix(content, []byte("- ")) || string(content) == "-"
		if column == 0 && len(content) > 0 && content[0] != '#' && !isItem {
			inDevices = string(content) == "devices:"
		}
		switch {
		case inDevices && isItem && (dashColumn < 0 || column == dashColumn):
			dashColumn = column
			items = append(items, line)
		case inDevices && len(items) > 0:
			last := &items[len(items)-1]
			*last = data[offset-len(*last) : offset+len(line)]
		default:
			rest = append(rest, line...)
		}
		offset += len(line)
	}
	return rest, items
}
