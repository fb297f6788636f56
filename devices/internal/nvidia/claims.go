package nvidia

// Claims returns the nodes of the cards that NVIDIA's driver has. A card bound to nouveau is left to the generic kind.
func (b *backend) Claims() []string {
	nodes := b.host.NodesOfCards(b.host.BoundTo(module))
	if !b.isTegra() {
		return nodes
	}
	m, _ := b.readManifests() // discovery reports that
	return append(nodes, b.host.Dev.Nodes(patternsIn(m.usual, isNode)...)...)
}
