package cdi

import (
	"fmt"
	"testing"

	"tags.cncf.io/container-device-interface/specs-go"
)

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
