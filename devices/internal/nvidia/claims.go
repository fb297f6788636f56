package nvidia

import (
	"github.com/davit-project/davit/devices/internal/host"
	"github.com/davit-project/davit/internal/lists"
)

// Claims leaves a card that nouveau has to the general kind.
func (b *backend) Claims() []string {
	isOurs := func(f host.PCIFunction) bool { return f.Driver == module }
	nodes := b.host.NodesOfCards(lists.Filter(b.host.PCIFunctions(pciVendor), isOurs))
	if !b.isTegra() {
		return nodes
	}
	m, _ := b.readManifests() // discovery reports that
	return append(nodes, b.host.Dev.Nodes(patternsIn(m.usual, isNode)...)...)
}
