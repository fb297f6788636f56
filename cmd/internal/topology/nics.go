package topology

import (
	"cmp"
	"errors"
	"log/slog"
	"slices"
	"strconv"
	"strings"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/lists"
)

// ClosestNICs returns the active RDMA card that is closest to each device, each card once.
// Of equally close cards it takes the fastest, and then the one that the fewest of the devices use.
func (g Graph) ClosestNICs(picked []devices.Device) ([]devices.Device, error) {
	cards := lists.Filter(g.Devices, func(d devices.Device) bool {
		return d.Kind == devices.RDMAKind && d.InService() && d.Properties[devices.PortState] == "active"
	})
	if len(cards) == 0 {
		return nil, errors.New("no RDMA card has an active port; `rdma link` shows the ports")
	}
	var chosen []devices.Device
	users := map[string]int{}
	for _, device := range picked {
		whole := &g.Devices[g.IndexOf(device)]
		card := slices.MinFunc(cards, func(a, b devices.Device) int {
			return cmp.Or(
				cmp.Compare(rankOf(busPath(whole, &a)), rankOf(busPath(whole, &b))),
				cmp.Compare(bridgesBetween(whole, &a), bridgesBetween(whole, &b)),
				cmp.Compare(gigabits(b), gigabits(a)),
				cmp.Compare(users[a.Name], users[b.Name]))
		})
		if rankOf(busPath(whole, &card)) > rankOf(devices.ManySwitches) {
			slog.Warn(device.QualifiedName() + " shares no PCIe switch with an active card, so it gets " + card.Name +
				", and its traffic may go through the host's memory")
		}
		if users[card.Name] == 0 {
			chosen = append(chosen, card)
		}
		users[card.Name]++
	}
	return chosen, nil
}

// bridgesBetween tells apart the paths through several switches. It is 0 for any other path.
func bridgesBetween(a, b *devices.Device) int {
	if busPath(a, b) != devices.ManySwitches {
		return 0
	}
	return len(a.PCI.Bridges) + len(b.PCI.Bridges) - 2*lists.CommonPrefix(a.PCI.Bridges, b.PCI.Bridges)
}

func gigabits(card devices.Device) float64 {
	number, _, _ := strings.Cut(card.Properties[devices.PortRate], " ")
	rate, _ := strconv.ParseFloat(number, 64) // an unknown rate is the lowest
	return rate
}

// NCCLEnv returns the variable by which NCCL takes just these cards.
// Without the leading "=", mlx5_1 would stand for mlx5_10 too.
func NCCLEnv(cards []devices.Device) string {
	return "NCCL_IB_HCA==" + strings.Join(lists.Map(cards, func(d devices.Device) string { return d.Name }), ",")
}
