// Package current runs the engines that people have today, which take too long to get for `make test`.
package current

import (
	"os/exec"
	"testing"

	"github.com/davit-project/davit/tests/rig"
	"github.com/davit-project/davit/tests/sim"
)

const (
	allowed = "allowed, no driver"
	denied  = "denied by the cgroup"
	cuda    = "libcuda.so.550.163.01"
)

// fourGPUs has the last one in MIG mode. GPU 0 is nvidia3, and GPU 1 is nvidia0.
func fourGPUs() sim.Scenario {
	return sim.Scenario{NVIDIA: &sim.NVIDIA{GPUs: 4, Fabric: true, MIG: []sim.MIG{{GPU: 3, GPUInstance: 9, Profile: "1g.10gb"}}}}
}

// image brings its own copies of some nodes, which only the cgroup can keep it from.
func image(t *testing.T, host *sim.Host) *sim.Host {
	root := rig.Image(t, sim.Glibc)
	root.Node("/own-gpu0", 195, 3)
	root.Node("/own-gpu1", 195, 0)
	rig.Run(t, exec.Command("cp", "-a", host.Path("/dev/nvidia-caps/nvidia-cap1"), root.Path("/own-mig-config"))).Want(t, 0)
	return root
}

func gpu0() rig.Answers {
	return rig.Answers{"open /dev/nvidia3": allowed, "open /own-gpu1": denied, "load libcuda.so.1": cuda, "run nvidia-smi": "nvidia-smi 550.163.01"}
}

func expect(t *testing.T, r *rig.Rig, want rig.Answers, command ...string) {
	t.Helper()
	want.Compare(t, r.Exec(append(command, want.Command()...)...).Want(t, 0).Stdout)
}
