package resolve

import (
	"path"

	"github.com/davit-project/davit/internal/sys/hostfs"
)

// NodeLink is one of the host's links to a node.
type NodeLink struct {
	Path string
	// Target is as the link spells it, and Node is where that leads.
	Target, Node string
}

// NodeLinks returns the links in one directory below dev.
func NodeLinks(dev hostfs.FS, dir string) []NodeLink {
	var links []NodeLink
	for _, name := range dev.List(dir) {
		target := dev.Readlink(dir, name)
		if target == "" {
			continue
		}
		link := NodeLink{Path: dir + "/" + name, Target: target, Node: target}
		if !path.IsAbs(target) {
			link.Node = path.Join(dir, target)
		}
		links = append(links, link)
	}
	return links
}
