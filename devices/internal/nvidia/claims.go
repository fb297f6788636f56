package nvidia

// Claims leaves a card that nouveau has to the general kind.
func (b *backend) Claims() []string {
	nodes := b.host.NodesOfCards(b.host.BoundTo(module))
	if !b.isTegra() {
		return nodes
	}
	m, _ := b.readManifests() // discovery reports that
	return append(nodes, b.host.Dev.Nodes(patternsIn(m.usual, isNode)...)...)
}
