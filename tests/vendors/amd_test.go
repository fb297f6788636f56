package vendors

import (
	"fmt"
	"testing"

	"github.com/davit-project/davit/tests/rig"
	"github.com/davit-project/davit/tests/sim"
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

func TestAMDErrorCountersUnderEitherName(t *testing.T) {
	t.Parallel()
	for file, isACA := range map[string]bool{"umc_err_count": false, "aca_umc": true} {
		host := rig.Host(t, sim.Scenario{AMD: &sim.AMD{Modes: []string{"SPX"}, ACA: isACA}})
		for counters, want := range map[string]string{
			"ue: 0\nce: 3\nde: 1\n":          "&{healthy []  [] false}",
			"ue: 2\nce: 3\nde: 0\n":          "&{unhealthy [2 uncorrectable errors in umc] reset [] false}",
			"Query currently inaccessible\n": "<nil>", // during a reset
		} {
			host.Write("/sys/devices/pci0000:00/0000:40:00.0/ras/"+file, counters)
			equal(t, file, fmt.Sprint(find(t, host, "amd.com/gpu", "0").Health), want)
		}
	}
}
