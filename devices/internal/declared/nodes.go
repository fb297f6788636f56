package declared

import (
	"log/slog"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/internal/host"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/text"
)

// byNodes is the back end of a block without matchers: each node that matches is a device.
type byNodes struct{ common }

func (b byNodes) Footprint() host.Footprint {
	return host.Footprint{Nodes: b.block.Nodes, Files: b.block.OptionalFiles}
}

func (b byNodes) Claims() []string {
	return lists.Map(b.host.Dev.Nodes(b.block.Nodes...), b.host.KernelName)
}

func (b byNodes) Discover() (devices.Found, error) {
	found := devices.Found{Kind: b.kind()}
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
func (b byNodes) number() []match {
	var matches []match
	seen := map[string]bool{}
	next := 0
	for _, pattern := range b.block.Nodes {
		paths := b.host.Dev.Glob(pattern)
		if len(paths) == 0 && !text.IsGlob(pattern) {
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
	if len(b.block.Nodes) > 1 || !text.IsGlob(b.block.Nodes[0]) {
		return matches
	}
	if numbers, ok := ownNumbers(lists.Map(matches, func(m match) string { return m.path })); ok {
		for i := range matches {
			matches[i].index = numbers[i]
		}
	}
	return matches
}

// ownNumbers returns each node's number. It fails unless all have one, and no two the same.
func ownNumbers(nodes []string) (numbers []int, ok bool) {
	for _, node := range nodes {
		n, ok := ownNumber(node)
		if !ok || slices.Contains(numbers, n) {
			return nil, false
		}
		numbers = append(numbers, n)
	}
	return numbers, true
}

// ownNumber returns the number at the end of a node's name. The first render node counts as 0.
func ownNumber(node string) (int, bool) {
	const firstRenderMinor = 128
	name := path.Base(node)
	stem := stemOf(name)
	n, err := strconv.Atoi(name[len(stem):])
	if stem == "renderD" && n >= firstRenderMinor {
		n -= firstRenderMinor
	}
	return n, err == nil
}

func stemOf(node string) string { return strings.TrimRight(node, "0123456789") }
