package vendors

import (
	"fmt"
	"testing"

	"github.com/davit-project/davit/tests/rig"
)

func TestAMDDescribesCardsPartitionsAndAPUs(t *testing.T) {
	t.Parallel()
	host := rig.Host(t, rig.Scenario(t, "amd"))
	for name, want := range map[string]string{
		"GPU-e300000000000001": "1 192 304 true map[computePartition:CPX hive:d200000000000000 memoryPartition:NPS1 target:gfx942]\n",
		"1:7":                  "1:7 24 38 false map[]\n",
		"0000:5f:00.0":         "10 0 11 false map[integrated:true target:gfx90c]\n",
	} {
		d := find(t, host, "amd.com/gpu", name)
		equal(t, name, fmt.Sprintln(d.Name, d.MemoryBytes>>30, d.ComputeUnits, d.Split, d.Properties), want)
	}
}
