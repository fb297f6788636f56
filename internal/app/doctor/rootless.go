package doctor

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/app/engines"
	"github.com/davit-project/davit/internal/config"
	"github.com/davit-project/davit/internal/spec/specdir"
	"github.com/davit-project/davit/internal/sys/hostfs"
)

// keepGroups passes the user's groups into a rootless container. Only crun can do that.
var keepGroups = []string{"--runtime", "crun", "--group-add", "keep-groups"}

// checkRootless looks at the host's own nodes, which a rootless container gets with their owner and mode.
func (e *examination) checkRootless(who account) {
	if who.uid == 0 {
		return
	}
	// Under a root engine none of this matters.
	level := Warning
	if e.User != "" || os.Getuid() != 0 && slices.ContainsFunc(e.engines, func(n engine) bool { return n.name == engines.Podman }) {
		level = Broken
	}
	before := len(e.findings)
	for _, kind := range e.inventory.Kinds {
		e.checkPermissions(who, kind, level)
	}
	for _, file := range e.specs {
		e.checkNodePaths(file, level)
	}
	if len(e.findings) == before && len(e.inventory.Kinds) > 0 {
		e.report(OK, "rootless", who.name, "rootless containers of this user can open the nodes")
	}
}

func (e *examination) checkPermissions(who account, kind devices.Kind, level Level) {
	names := slices.Clone(kind.Shared.Nodes)
	for _, device := range e.inventory.OfKind(kind.Name) {
		names = append(names, device.Nodes...)
	}
	slices.Sort(names)
	var closed []string
	byGroup := map[uint32][]string{}
	for _, name := range slices.Compact(names) {
		path := hostfs.FS(kind.Roots.Dev).Path(name)
		var stat unix.Stat_t
		if unix.Stat(path, &stat) != nil {
			continue
		}
		// Some nodes are only ever read, by their owner too.
		needed := stat.Mode>>6&2 | 4
		has := func(permissions uint32) bool { return permissions&needed == needed }
		acl, listed := who.aclOf(path)
		switch group := stat.Mode >> 3; {
		case stat.Uid == who.uid, listed && has(acl&group), stat.Gid == who.gid && has(group), has(stat.Mode):
		case has(group) && stat.Gid != 0:
			byGroup[stat.Gid] = append(byGroup[stat.Gid], path)
		default:
			closed = append(closed, path)
		}
	}
	grant := func(paths []string) Fix {
		return sudo(append([]string{"setfacl", "-m", "u:" + who.name + ":rw"}, paths...)...).noting("until the next boot; needs no flag")
	}
	run := command(slices.Concat([]string{"podman", "run"}, keepGroups, []string{"--device", kind.Name + "=all", "IMAGE"})...)
	for _, gid := range slices.Sorted(maps.Keys(byGroup)) {
		paths, group := byGroup[gid], groupName(gid)
		if slices.Contains(who.groups, gid) {
			e.rootlessFlags = keepGroups
			e.report(Warning, "rootless-keep-groups", kind.Name,
				fmt.Sprintf("%s opens %s through the group %s, which a rootless container drops", who.name, some(paths), group), run, grant(paths))
		} else {
			e.report(level, "rootless-group", kind.Name, fmt.Sprintf("%s is not in the group %s, so rootless containers cannot open %s", who.name, group, some(paths)),
				grant(paths), sudo("usermod", "-aG", group, who.name).noting("log in again, then: "+run.Command))
		}
	}
	if len(closed) > 0 {
		e.report(level, "node-permissions", kind.Name, fmt.Sprintf("%s may not open %s, and so neither may that user's rootless containers", who.name, some(closed)), grant(closed))
	}
}

// checkNodePaths finds nodes that a rootless runtime would miss: it takes each from the path that it has in the container.
func (e *examination) checkNodePaths(file specdir.File, level Level) {
	const host = hostfs.FS("/")
	for _, edits := range specdir.Edits(file.Spec) {
		for _, entry := range edits.DeviceNodes {
			meant, exists := host.Node(cmp.Or(entry.HostPath, entry.Path))
			if taken, _ := host.Node(entry.Path); !exists || taken.Numbers() == meant.Numbers() {
				continue
			}
			fix := e.generateAgain(file, config.Specs{BindNodes: new(true)})
			if !file.IsOwn() {
				fix = setAside(file.Path).then(e.generate("--bind-nodes"))
			}
			e.report(level, "rootless-node-path", file.Path, fmt.Sprintf("it gives %s as %s, which a rootless runtime cannot do", entry.HostPath, entry.Path),
				fix.noting("to keep it, set bind_nodes under [specs] in the config"))
			return
		}
	}
}
