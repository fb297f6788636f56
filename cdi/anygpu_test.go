package cdi

import (
	"fmt"
	"strings"
	"testing"

	"tags.cncf.io/container-device-interface/specs-go"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/spec/specdir"
)

func source(kind string, gpus ...GPU) GPUSource {
	spec := &specs.Spec{Kind: kind, ContainerEdits: variable("DRIVER", kind)}
	for _, gpu := range append([]GPU{{Name: All}}, gpus...) {
		spec.Devices = append(spec.Devices, specs.Device{Name: gpu.Name, ContainerEdits: variable("HAS", gpu.Name)})
	}
	return GPUSource{spec, gpus}
}

// describe lists what each name stands for.
func describe(spec *specs.Spec) string {
	var lines []string
	for _, device := range spec.Devices {
		members, err := specdir.GPUsBehind(&device)
		lines = append(lines, fmt.Sprint(device.Name, members, err))
	}
	return strings.Join(lines, "\n")
}

func TestDiscreteCardsComeFirst(t *testing.T) {
	got := describe(MakeAnyGPU([]GPUSource{
		source("amd.com/gpu", GPU{Name: "0", Integrated: true}, GPU{Name: "1"}),
		source(devices.RenderKind, GPU{Name: "0"}),
		source("nvidia.com/gpu", GPU{Name: "0:1"}),
	}, "", Options{HookPath: "/hook"}))
	const everything = "[amd.com/gpu=1 nvidia.com/gpu=0:1 amd.com/gpu=0 davit.dev/render=0] <nil>"
	want := "0[amd.com/gpu=1] <nil>\n1[nvidia.com/gpu=0:1] <nil>\n2[amd.com/gpu=0] <nil>\n3[davit.dev/render=0] <nil>\n" +
		"all" + everything + "\noptional" + everything
	if got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestAHostsOnlyDriverStandsOnce(t *testing.T) {
	spec := MakeAnyGPU([]GPUSource{source("a.com/gpu", GPU{Name: "0"}, GPU{Name: "1"})}, "", Options{})
	if got := fmt.Sprint(spec); strings.Count(got, "DRIVER=") != 1 || len(spec.ContainerEdits.Env) != 1 {
		t.Errorf("got %s", got)
	}
}

func TestEveryNameSaysWhyItIsRefused(t *testing.T) {
	if got := describe(MakeAnyGPU(nil, "", Options{})); !strings.Contains(got, "has no GPU") || !strings.HasSuffix(got, "optional[] <nil>") {
		t.Errorf("without a GPU: %s", got)
	}
	got := describe(MakeAnyGPU([]GPUSource{source("a.com/gpu", GPU{Name: "0"})}, "b.com/gpu: it hangs", Options{}))
	if strings.Count(got, "it hangs") != 4 {
		t.Errorf("with a broken GPU: %s", got)
	}
}

func TestGPUsOf(t *testing.T) {
	node := devices.Access{Nodes: []string{"/dev/card"}}
	got := GPUsOf([]devices.Device{
		{Name: "0", Health: &devices.Health{State: devices.Lost}},
		{Name: "1", Access: node, Split: true, Properties: map[string]string{"integrated": "true"}},
		{Name: "1:0", Access: node, Partition: &devices.Partition{Parent: "1"}},
		{Name: "2"},
	})
	if want := "[{0 false false} {1:0 true false}]"; fmt.Sprint(got) != want {
		t.Errorf("got %v, want %s", got, want)
	}
}
