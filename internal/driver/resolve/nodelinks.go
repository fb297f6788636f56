package resolve

import (
	"os"
	"path"

	"github.com/davit-project/davit/internal/sys/hostfs"
)

// NodeLink is one of the host's links to a node.
type NodeLink struct {
	Path string
	// Target is as the link spells it, and Node is where that leads.
	Target, Node string
}

// NodeLinks returns the links in one folder below dev.
func NodeLinks(dev hostfs.FS, dir string) []NodeLink {
	var links []NodeLink
	folder := dev.Path(dir)
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		target, err := os.Readlink(folder + "/" + entry.Name())
		if err != nil {
			continue
		}
		link := NodeLink{Path: dir + "/" + entry.Name(), Target: target, Node: target}
		if !path.IsAbs(target) {
			link.Node = path.Join(dir, target)
		}
		links = append(links, link)
	}
	return links
}
