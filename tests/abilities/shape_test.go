package abilities

import (
	"testing"

	"github.com/davit-project/davit/tests/rig"
	"github.com/davit-project/davit/tests/sim"
)

func TestPartitionsLeaveTheShapeOfTheSpec(t *testing.T) {
	t.Parallel()
	s := splitters["vnpu"]
	b := newBench(t, s.scenario)
	generate := func(flags ...string) rig.Result {
		return b.davit(append([]string{"generate", "--output-dir", b.Path("/run/cdi")}, flags...)...)
	}
	generate("--plain", "--cdi-version=0.7.0").Want(t, 0)
	b.partition("create", s.parent(), s.small).Want(t, 0)
	generate("--check", "--plain", "--cdi-version=0.7.0").Want(t, 0)
	generate("--check").Want(t, 1, "out of date")

	b.Configure("specs", "[specs]\nformat = 'yaml'\nbind_nodes = true\n")
	generate().Want(t, 0, "davit-ascend.com-npu.yaml")
	b.partition("delete", s.parent()).Want(t, 0)
	generate("--check", "--format=yaml", "--bind-nodes").Want(t, 0)
}

func TestAContainersOwnPartitionLeavesTheShapeOfTheSpec(t *testing.T) {
	t.Parallel()
	s := splitters["vnpu"]
	r := rig.New(t, s.scenario).Generate("--format=yaml", "--cdi-version=0.7.0")
	r.Expect(rig.Image(t, sim.Glibc), s.finds,
		r.Precreate(), "--env=DAVIT_DEVICES="+s.parent(), "--env=DAVIT_TEMPLATE="+s.large)
	r.Davit("generate", "--check", "--format=yaml", "--cdi-version=0.7.0").Want(t, 0)
}
