package tests

import (
	"os"
	"strings"
	"testing"

	"github.com/davit-project/davit/tests/rig"
	"github.com/davit-project/davit/tests/sim"
)

// A kubelet keeps a pod's device IDs and CDI names across an upgrade of the plugin. Each line of the file has a
// resource, an ID and a name that the plugin of commit 73276d2 gave on this host.
// That file is NEVER rewritten: if this fails, fix the plugin.
func TestThePluginKnowsTheReleasedIDs(t *testing.T) {
	n := newPluginNode(t, sim.Scenario{
		NVIDIA:   &sim.NVIDIA{GPUs: 2, MIG: []sim.MIG{{GPU: 1, GPUInstance: 1, Profile: "1g.10gb"}}},
		Declared: &sim.Declared{Numbers: []int{0}},
	})
	n.WriteFile("/run/plugin.yaml",
		`{"version": "v1", "sharing": {"timeSlicing": {"resources": [{"name": "nvidia.com/gpu", "replicas": 2}]}}}`)
	n.startDriver("--mig-strategy=mixed", "--plugin-config=/run/plugin.yaml")
	n.offers("nvidia.com/gpu 2/2", "nvidia.com/mig-1g.10gb 1/1", "vendor.com/gpu 1/1")
	nodeOf := map[string]string{
		"nvidia.com/gpu":         "/dev/nvidia1",
		"nvidia.com/mig-1g.10gb": "/dev/nvidia-caps/nvidia-cap12",
		"vendor.com/gpu":         "/dev/vendor0",
	}
	released, err := os.ReadFile("../internal/claims/testdata/v2/kubelet-devices.txt")
	rig.Check(t, err)
	for line := range strings.Lines(string(released)) {
		fields := strings.Fields(line)
		resource, id, name := fields[0], fields[1], fields[2]
		answer := n.mustAllocate(resource, 1, id)
		if len(answer.CdiDevices) != 1 || answer.CdiDevices[0].Name != name {
			t.Fatalf("%s has the CDI names %v, want %s", id, answer.CdiDevices, name)
		}
		n.expect(answer, rig.Answers{"open " + nodeOf[resource]: allowed})
	}
}
