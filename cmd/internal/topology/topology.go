// Package topology owns the graph of how well any two devices are joined: building it from the PCI tree
// and the drivers' links, describing it, and picking its best-joined set of devices.
package topology

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/probe"
	"github.com/davit-project/davit/internal/lists"
)

// Graph has a link for every pair of its devices, across kinds. It keeps only those that a driver
// reported, and works the rest out when asked: thousands of devices make millions of pairs.
type Graph struct {
	Devices []devices.Device
	// names are the devices' qualified ones, and reported is keyed by two of those, in both orders.
	names    []string
	reported map[[2]string]devices.Link
}

// Survey asks the drivers for their links. A kind that does not answer is added to the
// inventory's failures, and stays in the graph with what the bus says of it.
func Survey(ctx context.Context, prober *probe.Prober, inventory *devices.Inventory) Graph {
	reported := map[string][]devices.Link{}
	for _, kind := range inventory.Kinds {
		links, err := prober.Links(ctx, inventory.OfKind(kind.Name))
		if err != nil {
			inventory.Failures = append(inventory.Failures, devices.FailureOf(kind.Name, err))
		}
		reported[kind.Name] = links
	}
	return New(lists.Filter(inventory.Devices, isWhole), reported)
}

func isWhole(d devices.Device) bool { return d.Partition == nil }

// New joins whole devices by the PCI tree, and by what their drivers report, which is keyed by kind.
func New(whole []devices.Device, reported map[string][]devices.Link) Graph {
	g := Graph{whole, lists.Map(whole, devices.Device.QualifiedName), map[[2]string]devices.Link{}}
	for kind, links := range reported {
		for _, link := range links {
			g.reported[[2]string{kind + "=" + link.From, kind + "=" + link.To}] = link
			g.reported[[2]string{kind + "=" + link.To, kind + "=" + link.From}] = link
		}
	}
	return g
}

// Link joins two devices, by their indexes in Devices. It names its ends in full.
func (g Graph) Link(from, to int) devices.Link {
	link := g.reported[[2]string{g.names[from], g.names[to]}]
	link.From = g.names[from]
	link.To = g.names[to]
	link.Path = cmp.Or(link.Path, busPath(&g.Devices[from], &g.Devices[to]))
	return link
}

// IndexOf returns the index in Devices of one of them, or of a partition's parent.
func (g Graph) IndexOf(device devices.Device) int {
	return slices.Index(g.names, cardOf(device))
}

func cardOf(d devices.Device) string { return d.Kind + "=" + d.Card() }

// Links yields each pair once.
func (g Graph) Links(yield func(devices.Link) bool) {
	for from := range g.Devices {
		for to := from + 1; to < len(g.Devices); to++ {
			if !yield(g.Link(from, to)) {
				return
			}
		}
	}
}

func busPath(a, b *devices.Device) devices.Path {
	placed := a.PCI != nil && b.PCI != nil && a.PCI.Root != "" && b.PCI.Root != ""
	if placed && a.PCI.Root == b.PCI.Root {
		shared := lists.CommonPrefix(a.PCI.Bridges, b.PCI.Bridges)
		switch {
		case shared == 0:
			return devices.HostBridge
		case max(len(a.PCI.Bridges), len(b.PCI.Bridges)) <= shared+1: // each has only its own port
			return devices.OneSwitch
		default:
			return devices.ManySwitches
		}
	}
	switch {
	case a.NUMANode != nil && b.NUMANode != nil && *a.NUMANode != *b.NUMANode:
		return devices.AcrossNUMA
	case a.NUMANode != nil && b.NUMANode != nil, placed && a.NUMANode == nil && b.NUMANode == nil:
		return devices.SameNUMA
	default:
		return devices.UnknownPath
	}
}

// The weights of a link's score. A bus path adds less than 10.
const (
	fabricScore  = 100
	scorePerLink = 10
)

// Score is small, because there is one for every pair. It holds links of up to 60 TB/s.
type Score uint16

// score is higher for a better link. Any fabric beats any bus. Within each, more links, more
// bandwidth and a nearer path count, in that order of weight.
func score(link devices.Link) Score {
	nearness := len(busPaths) - 1 - rankOf(link.Path)
	if link.Fabric == "" {
		return Score(nearness)
	}
	count := min(max(link.Count, 1), math.MaxUint16)
	gigabytes := int(min(link.BytesPerSecond/1e9, math.MaxUint16))
	return Score(min(nearness+fabricScore+scorePerLink*count+gigabytes, math.MaxUint16))
}

// Scores rates each pair of candidates, which are the graph's devices or their partitions.
// Partitions have only the bus, and two of one device are on one board.
func (g Graph) Scores(candidates []devices.Device) [][]Score {
	indexes := lists.Map(candidates, g.IndexOf)
	scores := make([][]Score, len(candidates))
	for i, a := range candidates {
		scores[i] = make([]Score, len(candidates))
		for j := range candidates {
			link := g.Link(indexes[i], indexes[j])
			if indexes[i] == indexes[j] {
				link = devices.Link{Path: devices.SameBoard}
			} else if a.Partition != nil || candidates[j].Partition != nil {
				link = devices.Link{Path: link.Path}
			}
			scores[i][j] = score(link)
		}
	}
	return scores
}
