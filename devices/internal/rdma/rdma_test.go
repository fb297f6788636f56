package rdma

import (
	"fmt"
	"slices"
	"testing"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/internal/host"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/sys/hostfs"
	"github.com/davit-project/davit/tests/rig"
	"github.com/davit-project/davit/tests/sim"
)

// claimer stands for an accelerator's back end that has these nodes.
type claimer []string

func (c claimer) Claims() []string { return c }

func discover(t *testing.T, machine *sim.Host, claimed ...string) devices.Found {
	t.Helper()
	root := hostfs.FS(machine.Root)
	found, err := New(host.Host{System: root, Driver: root, Dev: root, Before: []host.Claimer{claimer(claimed)}}).Discover()
	rig.Check(t, err)
	return found
}

func TestManagementNodesComeOnlyUnderTheirOwnName(t *testing.T) {
	found := discover(t, rig.Host(t, sim.Scenario{NICs: []sim.NIC{{Name: "mlx5_0"}}}))
	card, management := found.Devices[0], found.Kind.Optional[0]
	got := fmt.Sprintln(card.Name, card.Model, card.FirmwareVersion, card.PCI.Address, card.Nodes, found.Kind.Shared.Nodes)
	if want := "mlx5_0 MT4129 28.39.1002 0002:00:00.0 [/dev/infiniband/uverbs0] [/dev/infiniband/rdma_cm]\n"; got != want {
		t.Errorf("got  %swant %s", got, want)
	}
	got = fmt.Sprint(management.Name, management.Nodes)
	if want := "mlx5_0-mad[/dev/infiniband/issm0 /dev/infiniband/umad0]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestTheFirstActivePortStandsForTheCard(t *testing.T) {
	machine := rig.Host(t, sim.Scenario{NICs: []sim.NIC{{Name: "mlx5_0", Down: true}}})
	wantPort := func(want string) {
		t.Helper()
		card := discover(t, machine).Devices[0]
		if got := card.Properties[devices.PortState] + ", " + card.Properties[devices.PortRate]; got != want || !card.Usable() {
			t.Errorf("got %s and %+v, want %s", got, card.Health, want)
		}
	}
	wantPort("down, 400 Gb/sec (4X NDR)")
	machine.Attributes(hostfs.FS(machine.Root).Resolve(cardsDir+"/mlx5_0"),
		map[string]string{"ports/2/state": activeState, "ports/2/rate": "100 Gb/sec (4X EDR)"})
	wantPort("active, 100 Gb/sec (4X EDR)")
}

func TestWhichCardsAreLeftOut(t *testing.T) {
	names := []string{"kept", "without_a_node", "of_an_accelerator", "all", "not for CDI"}
	machine := rig.Host(t, sim.Scenario{NICs: lists.Map(names, func(name string) sim.NIC { return sim.NIC{Name: name} })})
	machine.Remove("/dev/infiniband/uverbs1")
	found := discover(t, machine, "/dev/infiniband/uverbs2")
	if got := lists.Map(found.Devices, func(d devices.Device) string { return d.Name }); !slices.Equal(got, names[:1]) {
		t.Errorf("got %q", got)
	}
}
