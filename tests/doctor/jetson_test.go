package doctor

import (
	"os"
	"testing"

	"github.com/davit-project/davit/tests/rig"
	"github.com/davit-project/davit/tests/sim"
)

func TestAHealthyJetsonIsLeftAlone(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"jetson-jetpack5", "jetson-orin", "jetson-thor", "jetson-thor-card"} {
		p := newPatient(t, rig.Scenario(t, name))
		p.Davit("doctor", "--engine=podman").Want(t, 0, "nvidia.com/gpu", "broken: 0, warnings: 0")
	}
}

func TestJetsonFindings(t *testing.T) {
	t.Parallel()
	const list = sim.JetsonLists + "/l4t.csv"
	orin := sim.Jetson{Board: sim.Orin}
	p := newPatient(t, sim.Scenario{Jetson: &orin})
	p.Host.Write(list, "lib /usr/lib/libx.so\n")
	p.finds(levelWarning, "jetson-list", "l4t.csv:1")
	rig.Check(t, os.Chmod(p.Host.Path(list), 0o666))
	p.finds(levelBroken, "probe-failed", "unprivileged user")
	p.Host.Remove(list)

	p.Host.Set("nvidia", "init_answer", "999")
	p.finds(levelWarning, "jetson-nvml", "libnvidia-ml.so.1")
	p.Host.Remove("/sim/nvidia/init_answer")

	p.Host.Write(orin.LibraryDir()+"/libcuda.so.1.1", "")
	p.finds(levelBroken, "driver-files", "libcuda.so.1")
	p.Host.Remove(orin.LibraryDir() + "/libcuda.so.1.1")
	p.finds(levelWarning, "driver-part", "libcuda")
}
