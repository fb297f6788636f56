package oci

import (
	"cmp"
	"fmt"

	ocispec "github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"
	"tags.cncf.io/container-device-interface/specs-go"

	"github.com/davit-project/davit/internal/lists"
)

// Node is a device node, with the numbers that it has now.
type Node struct {
	Path, HostPath string
	Type           NodeType
	Major, Minor   uint32
	Mode           uint32
	// UID and GID own the node, as the container numbers them. Nil means root.
	UID, GID *uint32
	// Access is some of "rwm". It is empty for a node that the cgroup is not to allow.
	Access string
}

// CgroupRules returns what the device cgroup has to allow for the nodes.
func CgroupRules(nodes []Node) []ocispec.LinuxDeviceCgroup {
	devices := lists.Filter(nodes, func(node Node) bool { return node.Type != FIFO })
	return lists.Map(devices, func(node Node) ocispec.LinuxDeviceCgroup {
		return ocispec.LinuxDeviceCgroup{
			Allow: true, Type: string(node.Type), Access: node.Access,
			Major: new(int64(node.Major)), Minor: new(int64(node.Minor)),
		}
	})
}

// NodeType is the letter that specs, runtimes and cgroups use.
type NodeType string

// The types. A prestart hook never gets a FIFO.
const (
	CharDevice  NodeType = "c"
	BlockDevice NodeType = "b"
	FIFO        NodeType = "p"
)

var nodeTypes = map[uint32]NodeType{unix.S_IFCHR: CharDevice, unix.S_IFBLK: BlockDevice, unix.S_IFIFO: FIFO}

// NodeOf completes a spec's entry from the host, as engines do. The CDI library's own code
// for that is tested against, and not linked, because it would slow every start of the hook.
func NodeOf(entry *specs.DeviceNode, user ocispec.User) (Node, error) {
	node := Node{
		Path:     entry.Path,
		HostPath: cmp.Or(entry.HostPath, entry.Path),
		Major:    uint32(entry.Major),
		Minor:    uint32(entry.Minor),
		Mode:     0o666, // what runtimes give a node without one
		UID:      ownerOf(entry.UID, user.UID),
		GID:      ownerOf(entry.GID, user.GID),
		Access:   cmp.Or(entry.Permissions, "rwm"),
	}
	var stat unix.Stat_t
	err := unix.Stat(node.HostPath, &stat)
	hostType := nodeTypes[stat.Mode&unix.S_IFMT]
	node.Type = cmp.Or(NodeType(entry.Type), hostType)
	switch {
	case NodeType(entry.Type) == FIFO || entry.Type != "" && entry.Major != 0:
		// The entry is complete, so the host need not have the node.
	case err != nil:
		return node, fmt.Errorf("the spec names %s (%w); run `davit generate`", node.HostPath, err)
	case hostType == "" || hostType != node.Type:
		return node, fmt.Errorf("the spec names %s (not a node of its type); run `davit generate`", node.HostPath)
	case entry.Major == 0:
		node.Major = unix.Major(stat.Rdev)
		node.Minor = unix.Minor(stat.Rdev)
	}
	if entry.FileMode != nil {
		node.Mode = uint32(entry.FileMode.Perm())
	} else if hostType != "" {
		node.Mode = stat.Mode & 0o777
	}
	if node.Access == "none" {
		node.Access = ""
	}
	return node, nil
}

// ownerOf gives a node to the container's user, unless the spec names an owner.
func ownerOf(inSpec *uint32, user uint32) *uint32 {
	if inSpec == nil && user != 0 {
		return &user
	}
	return inSpec
}
