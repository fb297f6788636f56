package cdi

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
	"tags.cncf.io/container-device-interface/specs-go"
)

func TestAVeryLargeDeviceIsReadBackFromYAMLOrRefused(t *testing.T) {
	device := specs.Device{Name: "all"}
	spec := &specs.Spec{Version: "0.6.0", Kind: "vendor.com/gpu", Devices: []specs.Device{device, device}}
	edits := &spec.Devices[0].ContainerEdits
	for i := range 2000 {
		edits.DeviceNodes = append(edits.DeviceNodes, &specs.DeviceNode{Path: fmt.Sprint("/dev/<gpu>: #", i)})
	}
	data, err := Encode(spec, YAML)
	var read specs.Spec
	if err = cmp.Or(err, yaml.Unmarshal(data, &read)); err != nil || !reflect.DeepEqual(&read, spec) {
		t.Errorf("the spec came back changed (%v)", err)
	}
	edits.DeviceNodes = slices.Repeat(edits.DeviceNodes, 30)
	if _, err := Encode(spec, YAML); !strings.Contains(fmt.Sprint(err), "use JSON") {
		t.Errorf("a spec that the hook cannot read gave %v", err)
	}
}

func TestYAMLIsWhatTheEncoderMakesOfTheWholeSpec(t *testing.T) {
	edits := specs.ContainerEdits{Env: []string{"A=two\ndevices: []\nlines\n\n", "B=: #"}}
	for count := range 3 {
		spec := &specs.Spec{Version: "0.6.0", Kind: "vendor.com/gpu", ContainerEdits: edits}
		for i := range count {
			spec.Devices = append(spec.Devices, specs.Device{Name: fmt.Sprint(i), ContainerEdits: edits})
		}
		got, err := Encode(spec, YAML)
		whole, _ := marshalYAML(spec)
		if want := "---\n" + string(whole); err != nil || string(got) != want {
			t.Errorf("got %s (%v), want %s", got, err, want)
		}
	}
}
