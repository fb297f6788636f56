package abilities

import (
	"strings"
	"testing"

	"github.com/davit-project/davit/tests/rig"
	"github.com/davit-project/davit/tests/sim"
)

func TestPickWithNICs(t *testing.T) {
	t.Parallel()
	// GPUs 0 and 1 are behind the first switch, and 2 and 3 behind the second. All share a NUMA node.
	first := []string{"0000:00:01.0", "0000:80:00.0"}
	second := []string{"0000:00:02.0", "0000:81:00.0"}
	r := rig.New(t, sim.Scenario{
		NVIDIA: &sim.NVIDIA{GPUs: 8},
		// Neither makes --kind necessary.
		Families: &sim.Families{Names: []string{"xdna", "mali"}, Count: 1},
		NICs: []sim.NIC{
			{Name: "mlx5_0"},
			{Name: "mlx5_1", Bridges: first, Gigabits: 25},
			{Name: "mlx5_2", Bridges: first}, {Name: "mlx5_3", Bridges: first},
			{Name: "mlx5_4", Bridges: second, Down: true}, {Name: "mlx5_10", Bridges: second},
		},
	}).Generate()
	r.Davit("topo").Want(t, 0, "davit.dev/rdma=mlx5_10", "PIX")
	for _, flags := range [][]string{nil, {"--kind=nvidia.com/gpu"}} {
		picked := r.Davit(append([]string{"pick", "--count=4", "--with-nics"}, flags...)...).Want(t, 0)
		if picked.Stderr != "" {
			t.Error(picked.Stderr)
		}
		r.Expect(rig.Image(t, sim.Distroless), rig.Answers{
			"env NCCL_IB_HCA":       "=mlx5_2,mlx5_3,mlx5_10",
			"nodes /dev/infiniband": "/dev/infiniband/uverbs2 /dev/infiniband/uverbs3 /dev/infiniband/uverbs5 /dev/infiniband/rdma_cm",
		}, strings.Fields(picked.Stdout)...)
	}
	r.Davit("pick", "--count=5", "--with-nics", "--json").Want(t, 0, "nvidia.com/gpu=4 shares no PCIe switch", `"nics"`)
	r.Davit("pick", "--kind=davit.dev/rdma").Want(t, 0, "--device davit.dev/rdma=mlx5_")
	r.Davit("pick", "--kind=davit.dev/rdma", "--with-nics").Want(t, 2, "adds cards to accelerators")

	r.Host.Remove("/sys/class/infiniband")
	if failed := r.Davit("pick", "--with-nics").Want(t, 1, "no RDMA card has an active port"); failed.Stdout != "" {
		t.Errorf("flags without the cards: %s", failed.Stdout)
	}
}
