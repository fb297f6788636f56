package topology

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/davit-project/davit/devices"
)

// threeCards has 0 and 1 on a fabric and one host bridge, and 2 on another NUMA node.
func threeCards(fabric devices.Link) Graph {
	card := func(name, root string, numa int) devices.Device {
		return devices.Device{Kind: "a/b", Name: name, NUMANode: &numa, PCI: &devices.PCI{Root: root}}
	}
	cards := []devices.Device{card("0", "pci0", 0), card("1", "pci0", 0), card("2", "pci1", 1)}
	cards[0].Model = `"Big"` + "\n"
	fabric.From = "1"
	fabric.To = "0"
	return New(cards, map[string][]devices.Link{"a/b": {fabric}})
}

func TestLegendAndPicture(t *testing.T) {
	const far = "SYS: across NUMA nodes"
	for _, c := range []struct {
		fabric       devices.Link
		legend, edge string
	}{
		{devices.Link{}, "PHB: through a host bridge", `label="a/b=1"];` + "\n" + `  "pci0" -- "a/b=1" [color=grey]`},
		{devices.Link{Path: "made up"}, "?: not known", `label="a/b=0\n\"Big\"\\n"`},
		{
			devices.Link{Fabric: "NV", Count: 2, Version: "4", BytesPerSecond: 5e10},
			"NV:2: direct, version 4, 50 GB/s", `"a/b=0" -- "a/b=1" [style=bold, constraint=false, label="NV:2"]`,
		},
		{
			devices.Link{Fabric: "NV", Switched: true, Capabilities: []devices.Capability{devices.PeerAccess}},
			"NV: through switches, p2p", `"a/b=1" -- "NV switches" [style=bold]`,
		},
	} {
		g := threeCards(c.fabric)
		legend := g.Legend()
		if len(legend) != 2 || !slices.Contains(legend, c.legend) || !slices.Contains(legend, far) {
			t.Errorf("%+v has the legend %q", c.fabric, legend)
		}
		if dot := g.Dot(); !strings.Contains(dot, c.edge) || strings.Count(dot, `"NUMA 0" -- "pci0"`) != 1 {
			t.Errorf("%+v has the picture %s", c.fabric, dot)
		}
	}
}

func TestPartitionsScoreOnlyTheBus(t *testing.T) {
	g := threeCards(devices.Link{Fabric: "NV", Count: 2, BytesPerSecond: 5e10})
	slice := devices.Device{Kind: "a/b", Name: "1:0", Partition: &devices.Partition{Parent: "1"}}
	got := fmt.Sprint(g.Scores(append(g.Devices, slice)))
	if want := "[[6 173 1 3] [173 6 1 6] [1 1 6 1] [3 6 1 6]]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
