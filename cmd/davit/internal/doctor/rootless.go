package doctor

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/cmd/davit/internal/engines"
	"github.com/davit-project/davit/cmd/internal/generate"
	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/config"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/spec/specdir"
	"github.com/davit-project/davit/internal/sys/hostfs"
)

// keepGroups passes the user's groups into a rootless container. Only crun can do that.
var keepGroups = []string{"--runtime", "crun", "--group-add", "keep-groups"}

// checkRootless looks at the host's own nodes, which a rootless container gets with their owner and mode.
func (c *checker) checkRootless(who account) {
	if who.uid == 0 {
		return
	}
	level := c.rootlessLevel()
	before := len(c.findings)
	for _, kind := range c.inventory.Kinds {
		c.checkPermissions(who, kind, level)
	}
	for _, file := range c.specs {
		c.checkNodePaths(file, level)
	}
	if len(c.findings) == before && len(c.inventory.Kinds) > 0 {
		c.report(OK, "rootless", who.name, "rootless containers of this user can open the nodes for computing")
	}
}

// rootlessLevel is the level for a finding that affects only rootless engines.
// It is Broken only if a rootless engine is likely.
func (c *checker) rootlessLevel() Level {
	if c.User != "" || os.Getuid() != 0 && c.hasPodman() {
		return Broken
	}
	return Warning
}

func (c *checker) hasPodman() bool {
	return slices.ContainsFunc(c.engines, func(n engine) bool { return n.Engine == engines.Podman })
}

// neededNodes returns the nodes that computing on a device needs. It drops /dev/dri/card* and then
// /dev/dri/renderD*, each only if another node is left: NVIDIA computes through /dev/nvidiaN, Intel through renderD.
func neededNodes(device devices.Device) []string {
	nodes := device.Nodes
	for _, prefix := range []string{"/dev/dri/card", "/dev/dri/renderD"} {
		rest := lists.Filter(nodes, func(node string) bool { return !strings.HasPrefix(node, prefix) })
		if len(rest) > 0 {
			nodes = rest
		}
	}
	return nodes
}

// hostNodes returns the paths of the nodes without which no container can work with a kind's devices.
func (c *checker) hostNodes(kind devices.Kind) []string {
	kind.Optional = nil // no container gets those unless it asks
	computeOnly := lists.Map(c.inventory.OfKind(kind.Name), func(d devices.Device) devices.Device {
		d.Nodes = neededNodes(d)
		return d
	})
	return lists.Map(slices.Sorted(maps.Keys(generate.Nodes(kind, computeOnly))), hostfs.FS(kind.Roots.Dev).Path)
}

// The bits of a file's mode: one permission, and where the group's and the owner's are.
const (
	mayRead    = 4
	mayWrite   = 2
	groupShift = 3
	ownerShift = 6
)

func (c *checker) checkPermissions(who account, kind devices.Kind, level Level) {
	var closed []string
	byGroup := map[int][]string{}
	for _, path := range c.hostNodes(kind) {
		var stat unix.Stat_t
		if unix.Stat(path, &stat) != nil {
			continue
		}
		// Some nodes are only ever read, by their owner too.
		needed := mayRead | stat.Mode>>ownerShift&mayWrite
		has := func(permissions uint32) bool { return permissions&needed == needed }
		// With an access list, the group's bits are the most that an entry can give.
		group := stat.Mode >> groupShift
		switch gid := int(stat.Gid); {
		case int(stat.Uid) == who.uid, has(who.aclOf(path) & group), gid == who.gid && has(group), has(stat.Mode):
		case has(group) && gid != 0:
			byGroup[gid] = append(byGroup[gid], path)
		default:
			closed = append(closed, path)
		}
	}
	grant := func(paths []string) Fix {
		setfacl := append([]string{"setfacl", "-m", "u:" + who.name + ":rw"}, paths...)
		return sudo(setfacl...).withNote("until the next boot; needs no flag")
	}
	device := []string{"--device", kind.Name + "=all", "IMAGE"}
	run := command(slices.Concat([]string{"podman", "run"}, keepGroups, device)...)
	for _, gid := range slices.Sorted(maps.Keys(byGroup)) {
		paths := byGroup[gid]
		group := groupName(gid)
		if slices.Contains(who.groups, gid) {
			c.rootlessFlags = keepGroups
			c.report(Warning, "rootless-keep-groups", kind.Name, who.name+" opens "+firstOf(paths)+
				" through the group "+group+", which a rootless container drops", run, grant(paths))
		} else {
			c.report(level, "rootless-group", kind.Name,
				who.name+" is not in the group "+group+", so rootless containers cannot open "+firstOf(paths),
				grant(paths), sudo("usermod", "-aG", group, who.name).withNote("log in again, then: "+run.Command))
		}
	}
	if len(closed) > 0 {
		c.report(level, "node-permissions", kind.Name, who.name+" may not open "+firstOf(closed)+
			", and so neither may that user's rootless containers", grant(closed))
	}
}

// checkNodePaths finds nodes that a rootless runtime would miss:
// it takes each from the path that it has in the container.
func (c *checker) checkNodePaths(file specdir.File, level Level) {
	for _, edits := range specdir.Edits(file.Spec) {
		for _, entry := range edits.DeviceNodes {
			meant, exists := host.Node(cmp.Or(entry.HostPath, entry.Path))
			if taken, _ := host.Node(entry.Path); !exists || taken.Numbers() == meant.Numbers() {
				continue
			}
			fix := c.generateAgain(file, config.Specs{BindNodes: new(true)})
			if !file.IsOwn() {
				fix = setAside(file.Path).then(c.generate("--bind-nodes"))
			}
			c.report(level, "rootless-node-path", file.Path,
				fmt.Sprintf("it gives %s as %s, which a rootless runtime cannot do", entry.HostPath, entry.Path),
				fix.withNote("to keep it, set bind_nodes under [specs] in the config"))
			return
		}
	}
}
