// Package topology owns the graph of how well any two devices are joined: building it from the PCI tree
// and the drivers' links, describing it, and picking its best-joined set of devices.
package topology

import (
	"cmp"
	"context"
	"slices"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/probe"
	"github.com/davit-project/davit/internal/lists"
)

// Graph has a link for every pair of its devices, across kinds. It is what `davit topo --json` prints.
type Graph struct {
	Version int              `json:"version"`
	Devices []devices.Device `json:"devices"`
	// Links has each pair once.
	Links []devices.Link `json:"links"`
	// Matrix has each pair in both directions, by the indexes in Devices.
	Matrix [][]devices.Link `json:"-"`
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
// The graph's links name their ends in full.
func New(whole []devices.Device, reported map[string][]devices.Link) Graph {
	byEnds := map[[2]string]devices.Link{}
	for kind, links := range reported {
		for _, link := range links {
			byEnds[[2]string{kind + "=" + link.From, kind + "=" + link.To}] = link
			byEnds[[2]string{kind + "=" + link.To, kind + "=" + link.From}] = link
		}
	}
	g := Graph{Version: 1, Devices: whole, Links: []devices.Link{}}
	for i, from := range whole {
		row := lists.Map(whole, func(to devices.Device) devices.Link {
			link := byEnds[[2]string{from.QualifiedName(), to.QualifiedName()}]
			link.From = from.QualifiedName()
			link.To = to.QualifiedName()
			link.Path = cmp.Or(link.Path, busPath(from, to))
			return link
		})
		g.Matrix = append(g.Matrix, row)
		g.Links = append(g.Links, row[i+1:]...)
	}
	return g
}

func busPath(a, b devices.Device) devices.Path {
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
	// maxGigabytes keeps a driver's wild figure from overflowing a sum of scores.
	maxGigabytes = 1e6
)

// score is higher for a better link. Any fabric beats any bus. Within each, more links, more
// bandwidth and a nearer path count, in that order of weight.
func score(link devices.Link) int {
	nearness := len(busPaths) - 1 - rankOf(link.Path)
	if link.Fabric == "" {
		return nearness
	}
	return nearness + fabricScore + scorePerLink*max(link.Count, 1) + int(min(link.BytesPerSecond/1e9, maxGigabytes))
}

// Scores rates each pair of candidates, which are the graph's devices or their partitions.
// Partitions have only the bus, and two of one device are on one board.
func (g Graph) Scores(candidates []devices.Device) [][]int {
	indexes := lists.Map(candidates, func(c devices.Device) int {
		name := c.Name
		if c.Partition != nil {
			name = c.Partition.Parent
		}
		return slices.IndexFunc(g.Devices, func(d devices.Device) bool { return d.Kind == c.Kind && d.Name == name })
	})
	scores := make([][]int, len(candidates))
	for i, a := range candidates {
		for j, b := range candidates {
			link := g.Matrix[indexes[i]][indexes[j]]
			if indexes[i] == indexes[j] {
				link = devices.Link{Path: devices.SameBoard}
			} else if a.Partition != nil || b.Partition != nil {
				link = devices.Link{Path: link.Path}
			}
			scores[i] = append(scores[i], score(link))
		}
	}
	return scores
}
