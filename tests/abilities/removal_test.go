package abilities

import (
	"strconv"
	"testing"
)

// The second kill comes during the recovery from the first. A killed creation is recovered from by a removal.
func TestAProvidersKilledRemovalTakesNoOtherPartition(t *testing.T) {
	t.Parallel()
	for _, library := range []string{"provider", "old provider"} {
		s := splitters[library]
		for _, change := range [][]string{{"delete", s.parent() + ":1"}, {"create", s.parent(), s.small}} {
			t.Run(library+" "+change[0], func(t *testing.T) {
				t.Parallel()
				b := newBench(t, s.scenario)
				killed := func(step int, args ...string) bool {
					b.Set(s.driver, "kill_at", strconv.Itoa(step))
					defer b.Set(s.driver, "kill_at", "0")
					return b.partition(args...).Status == -1
				}
				inDriver := func() int { return len(glob(b.Path("/sim/provider/partition.*"))) }
				kills := 0
				for first, second := 1, 1; ; {
					b.partition("create", s.parent(), s.small, "--count=2").Want(t, 0)
					isFirstKilled := killed(first, change...)
					isSecondKilled := killed(second, "apply")
					b.partition("apply").Want(t, 0)
					b.davit("list").Want(t, 0, "1:0")
					if others := map[string]int{"delete": 1, "create": 2}[change[0]]; inDriver() < others {
						t.Fatalf("after kills at steps %d and %d the driver has %d partitions", first, second, inDriver())
					}
					// A new partition may get the removed one's UUID.
					before := inDriver()
					b.partition("create", s.parent(), s.small).Want(t, 0)
					b.partition("delete", s.parent()+":0").Want(t, 0)
					if inDriver() != before {
						t.Fatalf("after kills at steps %d and %d the driver has %d partitions, want %d", first, second, inDriver(), before)
					}
					b.partition("delete", s.parent()).Want(t, 0)
					wantWhole(t, b.Host)
					if !isFirstKilled {
						break
					}
					kills++
					if second++; !isSecondKilled {
						first, second = first+1, 1
					}
				}
				if t.Log(kills, "kills"); kills < 4 {
					t.Errorf("only %d runs were killed", kills)
				}
			})
		}
	}
}
