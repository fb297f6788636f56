// Package topology says how well any two devices are joined, and picks the best-joined set.
package topology

import (
	"cmp"
	"context"
	"slices"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/probe"
)

// Graph has a link for every pair of its devices, across kinds.
type Graph struct {
	Devices []devices.Device
	links   [][]devices.Link
}

// Survey asks the drivers for their links. A kind that does not answer is added to the
// inventory's failures, and stays in the graph with what the bus says of it.
func Survey(ctx context.Context, prober *probe.Prober, inventory *devices.Inventory) Graph {
	reported := map[string][]devices.Link{}
	for _, kind := range inventory.Kinds {
		var err error
		if reported[kind.Name], err = prober.Links(ctx, inventory.OfKind(kind.Name)); err != nil {
			inventory.Failures = append(inventory.Failures, devices.FailureOf(kind.Name, err))
		}
	}
	whole := slices.DeleteFunc(slices.Clone(inventory.Devices), func(d devices.Device) bool {
		return d.Partition != nil
	})
	return New(whole, reported)
}

// New joins whole devices by the PCI tree, and by what their drivers report, which is keyed by kind.
// The graph's links name their ends in full.
func New(whole []devices.Device, reported map[string][]devices.Link) Graph {
	g := Graph{Devices: whole, links: make([][]devices.Link, len(whole))}
	index := map[string]int{}
	for i, device := range whole {
		g.links[i], index[device.QualifiedName()] = make([]devices.Link, len(whole)), i
	}
	for kind, links := range reported {
		for _, link := range links {
			i, hasFrom := index[kind+"="+link.From]
			if j, hasTo := index[kind+"="+link.To]; hasFrom && hasTo {
				g.links[i][j], g.links[j][i] = link, link
			}
		}
	}
	for i, from := range whole {
		for j, to := range whole {
			link := &g.links[i][j]
			link.From, link.To, link.Path = from.QualifiedName(), to.QualifiedName(), cmp.Or(link.Path, busPath(from, to))
		}
	}
	return g
}

// Between returns the link of two devices, by their places in Devices.
func (g Graph) Between(i, j int) devices.Link { return g.links[i][j] }

// Links returns each pair's link once.
func (g Graph) Links() []devices.Link {
	all := []devices.Link{}
	for i, row := range g.links {
		all = append(all, row[i+1:]...)
	}
	return all
}

func busPath(a, b devices.Device) devices.Path {
	placed := a.PCI != nil && b.PCI != nil && a.PCI.Root != "" && b.PCI.Root != ""
	if placed && a.PCI.Root == b.PCI.Root {
		x, y, shared := a.PCI.Bridges, b.PCI.Bridges, 0
		for shared < min(len(x), len(y)) && x[shared] == y[shared] {
			shared++
		}
		switch {
		case shared == 0:
			return devices.HostBridge
		case max(len(x), len(y)) <= shared+1: // each has only its own port of the switch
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

var farToNear = []devices.Path{devices.AcrossNUMA, devices.SameNUMA, devices.HostBridge, devices.ManySwitches, devices.OneSwitch, devices.SameBoard}

// Score is higher for a better link. Any fabric beats any bus. Within each, more links, more
// bandwidth and a nearer path count, in that order of weight.
func Score(link devices.Link) int {
	score := slices.Index(farToNear, link.Path) + 1
	if link.Fabric != "" {
		score += 100 + 10*max(link.Count, 1) + int(min(link.BytesPerSecond/1e9, 1e6))
	}
	return score
}

// Scores rates each pair of candidates, which are the graph's devices or their partitions.
// Partitions have only the bus, and two of one device are on one board.
func (g Graph) Scores(candidates []devices.Device) [][]int {
	places := make([]int, len(candidates))
	for i, candidate := range candidates {
		name := candidate.Name
		if candidate.Partition != nil {
			name = candidate.Partition.Parent
		}
		places[i] = slices.IndexFunc(g.Devices, func(d devices.Device) bool { return d.Kind == candidate.Kind && d.Name == name })
	}
	scores := make([][]int, len(candidates))
	for i, a := range candidates {
		scores[i] = make([]int, len(candidates))
		for j, b := range candidates {
			link := g.links[places[i]][places[j]]
			if places[i] == places[j] {
				link = devices.Link{Path: devices.SameBoard}
			} else if a.Partition != nil || b.Partition != nil {
				link = devices.Link{Path: link.Path}
			}
			scores[i][j] = Score(link)
		}
	}
	return scores
}
