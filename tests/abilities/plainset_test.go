package abilities

import (
	"strings"
	"testing"

	"github.com/davit-project/davit/tests/rig"
	"github.com/davit-project/davit/tests/sim"
)

func TestEveryWriterKeepsThePlainSet(t *testing.T) {
	t.Parallel()
	const spec = "/run/plain/davit-nvidia.com-gpu.json"
	r := rig.New(t, sim.Scenario{NVIDIA: &sim.NVIDIA{GPUs: 1}})
	r.Host.Process(1, "init", "") // or another test's container would count as a user of the device
	r.Host.Configure("plain", "specs.plain_dir = '/run/plain'")
	r.Generate().Davit("generate", "--check").Want(t, 0, "up to date "+spec)
	r.Davit("partition", "create", "nvidia.com/gpu=0", "1g.10gb").Want(t, 0)
	if got := r.ReadFile(spec); !strings.Contains(got, `"0:0"`) || strings.Contains(got, "hooks") {
		t.Errorf("after a new partition the plain spec is\n%s", got)
	}
	r.Must("rm", spec)
	r.Davit("generate", "--check").Want(t, 1, "out of date "+spec)
	r.Davit("doctor").Want(t, 1, spec)

	for _, dir := range []string{"/etc/cdi", "/var/run/cdi/"} {
		r.Host.Configure("plain", "specs.plain_dir = '"+dir+"'")
		r.Davit("generate").Want(t, 1, "give it a directory of its own")
	}
}
