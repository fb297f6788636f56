package cdi

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"testing"

	"go.yaml.in/yaml/v3"
	"tags.cncf.io/container-device-interface/specs-go"

	"github.com/davit-project/davit/internal/spec/specdir"
)

func TestYAMLIsReadBackOrRefused(t *testing.T) {
	spec := &specs.Spec{Version: "0.6.0", Kind: "vendor.com/gpu", Devices: []specs.Device{{Name: "all"}}}
	edits := &spec.Devices[0].ContainerEdits
	for i := range 2000 {
		edits.DeviceNodes = append(edits.DeviceNodes, &specs.DeviceNode{Path: fmt.Sprint("/dev/<gpu>: #", i)})
	}
	data, err := Encode(spec, YAML)
	var read specs.Spec
	if err = errors.Join(err, yaml.Unmarshal(data, &read)); err != nil || !reflect.DeepEqual(&read, spec) {
		t.Errorf("the spec came back changed (%v)", err)
	}
	edits.DeviceNodes = slices.Repeat(edits.DeviceNodes, 30)
	if _, err := Encode(spec, YAML); !errors.Is(err, specdir.ErrLargeYAML) {
		t.Errorf("a spec that the hook cannot read gave %v", err)
	}
	if _, err := Encode(spec, JSON); err != nil {
		t.Error(err)
	}
}
