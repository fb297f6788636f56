package amd

import (
	"fmt"
	"testing"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/internal/host"
	"github.com/davit-project/davit/internal/sys/hostfs"
	"github.com/davit-project/davit/tests/sim"
)

// threeCards is a host whose card 0 is whole, card 1 is split in two, and card 2 is only on the bus.
func threeCards(t *testing.T) (backend, []devices.Device) {
	tree := &sim.Host{Root: t.TempDir()}
	const nodes = kfdDir + "/topology/nodes/"
	for id, location := range []int{0x1000, 0x1100, 0x1101, 0x1200} {
		tree.Write(fmt.Sprint(nodes, id, "/properties"),
			fmt.Sprintf("simd_count 96\nsimd_per_cu 4\nnum_xcc 4\nlocation_id %d\n", location))
	}
	tree.Write(nodes+"0/io_links/0/properties", "type 11\nnode_to 1\nmax_bandwidth 64\nflags 1\n")
	tree.Write(nodes+"0/io_links/1/properties", "type 11\nnode_to 2\nmax_bandwidth 32\nflags 5\n")
	tree.Write(nodes+"0/io_links/2/properties", "type 2\nnode_to 3\nmax_bandwidth 99\n")
	var cards []devices.Device
	for index := range 3 {
		card := host.NewDevice(index)
		card.PCI = &devices.PCI{Address: fmt.Sprintf("0000:1%d:00.0", index)}
		tree.Write(host.PCIDir(card.PCI.Address)+"/available_compute_partition", "SPX, DPX, CPX\n")
		cards = append(cards, card)
	}
	if err := tree.Err(); err != nil {
		t.Fatal(err)
	}
	return backend{host: host.Host{System: hostfs.FS(tree.Root)}}, cards
}

func TestLinksTakeTheFastestXGMILink(t *testing.T) {
	b, cards := threeCards(t)
	links, err := b.Links(cards)
	if err != nil || len(links) != 1 {
		t.Fatalf("got %+v and %v", links, err)
	}
	if l := links[0]; l.From != "0" || l.To != "1" || l.BytesPerSecond != 64e6 || len(l.Capabilities) != 2 {
		t.Errorf("got %+v", l)
	}
}

func TestOnlyAWholeCardHasRoom(t *testing.T) {
	b, cards := threeCards(t)
	for index, want := range []string{
		"DPX: 2 of 12 units; CPX: 4 of 6 units; ", "DPX: 0 of 24 units; CPX: 0 of 6 units; ",
	} {
		templates, err := b.Templates(cards[index])
		got := ""
		for _, template := range templates {
			got += fmt.Sprintf("%s: %d of %d units; ", template.Name, *template.Fits, template.ComputeUnits)
		}
		if err != nil || got != want {
			t.Errorf("card %d: got %q and %v, want %q", index, got, err, want)
		}
	}
}

// When discovery hangs, a reset knows the cards only by their addresses.
func TestAResetFindsItsHiveByAddress(t *testing.T) {
	b, cards := threeCards(t)
	tree := &sim.Host{Root: string(b.host.System)}
	for id, location := range map[int]int{0: 0x1000, 3: 0x1200} {
		tree.Write(fmt.Sprint(kfdDir, "/topology/nodes/", id, "/properties"), fmt.Sprintf("simd_count 96\nlocation_id %d\nhive_id 7\n", location))
	}
	if plan, _ := b.PlanReset(cards[2], cards); len(plan.Cards) != 2 || plan.Cards[1].Name != "0" {
		t.Errorf("got %+v", plan.Cards)
	}
}
