package e2e

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/davit-project/davit/tests/daemons"
	"github.com/davit-project/davit/tests/rig"
	"github.com/davit-project/davit/tests/sim"
)

func TestWatchAppliesLayoutsAtBoot(t *testing.T) {
	for name, c := range map[string]struct{ template, want string }{
		"the first spec has the partitions":       {"3g.40gb", `"0:1"`},
		"a wrong layout leaves the devices whole": {"9g.9gb", `"all"`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := rig.On(t, daemons.NewMachine(t), sim.Scenario{NVIDIA: &sim.NVIDIA{GPUs: 2}})
			r.Host.Configure("layout", fmt.Sprintf("[[layout]]\nkind = \"nvidia.com/gpu\"\ndevices = [\"0\"]\npartitions = { %q = 2 }\n", c.template))
			// It ends with the machine.
			watch := r.Command(context.Background(), rig.Bin(t, "davit"), "--root", r.Host.Root, "watch")
			rig.Check(t, watch.Start())
			go func() { _ = watch.Wait() }()
			var spec string
			r.Eventually(func() (err error) {
				spec, err = r.Try("cat", "/run/cdi/davit-nvidia.com-gpu.json")
				return err
			})
			if !strings.Contains(spec, c.want) {
				t.Errorf("want %s in %.2000s", c.want, spec)
			}
		})
	}
}
