// Package engines starts containers with real daemons, on the configs that `davit configure` wrote.
package engines

import (
	"maps"
	"testing"

	"github.com/davit-project/davit/tests/daemons"
	"github.com/davit-project/davit/tests/rig"
	"github.com/davit-project/davit/tests/sim"
)

const (
	allowed = "allowed, no driver"
	denied  = "denied by the cgroup"
)

func twoKinds() sim.Scenario {
	return sim.Scenario{NVIDIA: &sim.NVIDIA{GPUs: 8}, Declared: &sim.Declared{Numbers: []int{0, 1}}}
}

// image brings its own copies of the host's nodes, which only the cgroup can keep it from.
func image(t *testing.T) string {
	root := rig.Image(t, sim.Glibc)
	root.Node("/own-vendor0", 240, 0)
	root.Node("/own-vendor1", 240, 1)
	root.Node("/own-nvidia3", 195, 3)
	root.Node("/own-nvidia4", 195, 4)
	return root.Root
}

// What a container finds without a device, with vendor.com/gpu=1, and with nvidia.com/gpu=0.
var (
	nothing = rig.Answers{"open /own-vendor1": denied, "open /own-nvidia3": denied, "load libvendor.so.1": "missing", "load libcuda.so.1": "missing"}
	vendor1 = rig.Answers{"open /dev/vendor1": allowed, "open /own-vendor1": allowed, "open /own-vendor0": denied,
		"load libvendor.so.1": "libvendor.so.1.2.3", "env VENDOR_HOME": "/opt/vendor"}
	nvidia0 = rig.Answers{"open /dev/nvidia3": allowed, "open /own-nvidia3": allowed, "open /own-nvidia4": denied,
		"load libcuda.so.1": "libcuda.so.550.163.01", "run nvidia-smi": "nvidia-smi 550.163.01"}
)

func both() rig.Answers {
	want := maps.Clone(vendor1)
	maps.Copy(want, nvidia0)
	return want
}

func TestPodman5ByCDI(t *testing.T) {
	t.Parallel()
	r := rig.WithPodman(t, daemons.NewPodman5(t), twoKinds()).Generate()
	r.Must(rig.Bin(t, "davit"), "configure", "podman")
	for _, runtime := range []string{"--runtime=runc", "--runtime=crun"} {
		r.ExpectOf(nothing, runtime, "--rootfs", image(t))
		r.ExpectOf(both(), runtime, "--device=vendor.com/gpu=1", "--device=nvidia.com/gpu=0", "--rootfs", image(t))
	}
}
