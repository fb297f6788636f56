// Package host is a back end's view of the machine: its roots, and the PCI and DRM look-ups that all vendors share.
package host

import (
	"slices"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/sys/hostfs"
)

// Host is all that a back end is told.
type Host struct {
	// System holds /sys and /proc, Driver the driver's files, and Dev the nodes.
	System, Driver, Dev hostfs.FS
	// StateDir is for what must be remembered between runs.
	StateDir string
	// Repair allows discovery to create what is missing, such as control nodes.
	Repair bool
	// HostLibraries asks for the host's user-space driver where images normally bring their own.
	HostLibraries bool
}

// AddNode adds a node of the host to what a container gets, at inContainer.
// It follows a symlink to the node, because engines do not.
func (h Host) AddNode(access *devices.Access, name, inContainer string) {
	node := h.Dev.Resolve(name)
	if slices.Contains(access.Nodes, node) {
		return
	}
	access.Nodes = append(access.Nodes, node)
	if node != inContainer {
		if access.ContainerPaths == nil {
			access.ContainerPaths = map[string]string{}
		}
		access.ContainerPaths[node] = inContainer
	}
}
