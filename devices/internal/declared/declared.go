// Package declared is the back end for devices that the config describes by their nodes. It loads no library.
package declared

import (
	"log/slog"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/internal/host"
	"github.com/davit-project/davit/internal/config"
	"github.com/davit-project/davit/internal/sys/glob"
)

type backend struct {
	host  host.Host
	block config.Declared
}

// New returns the back end of one [[declared]] block.
func New(h host.Host, block config.Declared) devices.Backend { return backend{h, block} }

func (b backend) Footprint() host.Footprint { return host.Footprint{Nodes: b.block.Nodes} }

func (b backend) Discover() (devices.Found, error) {
	found := devices.Found{}
	found.Kind.Rules.NodeLinks = []string{host.DRMLinks}
	for _, match := range b.number() {
		device := host.NewDevice(match.index)
		device.Model = b.block.Model
		b.host.AddNode(&device.Access, match.path, match.path)
		b.host.PlaceByNode(&device, match.path)
		found.Devices = append(found.Devices, device)
	}
	return found, nil
}

type match struct {
	path  string
	index int
}

// number gives each node a number that the loss of another does not change, where there is one:
// its own if a single pattern finds numbered nodes, else its place in the list.
func (b backend) number() []match {
	var matches []match
	seen := map[string]bool{}
	next := 0
	for _, pattern := range b.block.Nodes {
		paths := b.host.Dev.Glob(pattern)
		if len(paths) == 0 && !glob.HasMeta(pattern) {
			next++ // a node that is missing keeps its place
		}
		for _, p := range paths {
			if _, isNode := b.host.Dev.Node(p); !isNode {
				slog.Warn(p + " is not a device node, so it is left out")
			} else if !seen[p] {
				seen[p] = true
				matches = append(matches, match{p, next})
				next++
			}
		}
	}
	if len(b.block.Nodes) > 1 || !glob.HasMeta(b.block.Nodes[0]) {
		return matches
	}
	var numbered []match
	for _, m := range matches {
		n, ok := ownNumber(m.path)
		if !ok || slices.ContainsFunc(numbered, func(other match) bool { return other.index == n }) {
			return matches
		}
		numbered = append(numbered, match{m.path, n})
	}
	return numbered
}

// ownNumber returns the number at the end of a node's name. The first render node counts as 0.
func ownNumber(node string) (int, bool) {
	const firstRenderMinor = 128
	name := path.Base(node)
	stem := strings.TrimRight(name, "0123456789")
	n, err := strconv.Atoi(name[len(stem):])
	if stem == "renderD" && n >= firstRenderMinor {
		n -= firstRenderMinor
	}
	return n, err == nil
}
