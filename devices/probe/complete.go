package probe

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/internal/host"
	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/internal/config"
	"github.com/davit-project/davit/internal/driver/kept"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/text"
	"github.com/davit-project/davit/internal/text/devicename"
)

// complete does for every back end what is the same for all: names, roots, order and the config's additions.
func complete(found *devices.Found, s source, adjust config.KindSettings) {
	kind := &found.Kind
	kind.Name = s.Kind
	kind.Roots = rootsOf(s.Host)
	kind.Rules.Format = max(kind.Rules.Format, rules.Format)
	kind.Rules.Kind = s.Kind
	kind.Rules.Root = strings.TrimSuffix(s.onHost.Driver, "/")
	kind.Rules.DevRoot = strings.TrimSuffix(s.onHost.Dev, "/")
	kind.Rules.SysRoot = strings.TrimSuffix(s.onHost.System, "/")
	if kept.CanKeep(kind.Rules) {
		kind.Roots.Kept = s.Host.KeptDir
		kind.Rules.Keep = s.onHost.Kept
	}
	if limit := adjust.MemoryRule(); limit != nil {
		kind.Rules.MemoryLimit = limit
		kind.Rules.Format = max(kind.Rules.Format, rules.LimitFormat)
	}
	add(kind, s.additions, s.Host)
	add(kind, adjust.Additions, s.Host)
	for i := range found.Devices {
		found.Devices[i].Kind = s.Kind
	}
	// A partition's name starts with its parent's, so this also puts it after its parent.
	slices.SortStableFunc(found.Devices, func(a, b devices.Device) int { return text.CompareNatural(a.Name, b.Name) })
}

// reduce takes out what the config excludes, and those of the hideable devices that it hides, which it returns.
func reduce(found *devices.Found, adjust config.KindSettings, hideable func(devices.Device) bool) []devices.Device {
	kind := &found.Kind
	kind.Rules.Exclude = append(kind.Rules.Exclude, adjust.ExcludeFiles...)
	exclude(&kind.Shared, adjust)
	for i := range kind.Optional {
		exclude(&kind.Optional[i].Access, adjust)
	}
	hidden := matching(found.Devices, adjust.Hide, hideable)
	isHidden := func(d devices.Device) bool { return hidden[d.Name] }
	taken := lists.Filter(found.Devices, isHidden)
	found.Devices = slices.DeleteFunc(found.Devices, isHidden)
	// An RDMA card's management nodes are hidden with it.
	kind.Optional = slices.DeleteFunc(kind.Optional, func(o devices.Optional) bool {
		card, isManagement := strings.CutSuffix(o.Name, devicename.ManagementSuffix)
		return len(o.Nodes) == 0 || isManagement && hidden[card]
	})
	exclusive := exclusiveNames(found.Devices, adjust)
	for i := range found.Devices {
		device := &found.Devices[i]
		exclude(&device.Access, adjust)
		device.Exclusive = exclusive[device.Name]
		kind.Rules.CheckLists = kind.Rules.CheckLists || len(device.ListItems) > 0
	}
	return taken
}

// exclusiveNames returns the devices that the config makes exclusive, with their partitions and their parents.
// A container that had the whole device could reach the partition.
func exclusiveNames(all []devices.Device, adjust config.KindSettings) map[string]bool {
	patterns := adjust.ExclusiveDevices
	if adjust.Exclusive != nil && *adjust.Exclusive {
		patterns = []string{"*"}
	}
	names := matching(all, patterns, func(devices.Device) bool { return true })
	for _, device := range all {
		if device.Partition != nil && names[device.Name] {
			names[device.Partition.Parent] = true
		}
	}
	return names
}

func add(kind *devices.Kind, additions config.Additions, h host.Host) {
	for _, pattern := range additions.SharedNodes {
		for _, node := range h.Dev.Nodes(pattern) {
			h.AddNode(&kind.Shared, node, node)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(additions.OptionalNodes)) {
		optional := devices.Optional{Name: name}
		for _, node := range h.Dev.Nodes(additions.OptionalNodes[name]...) {
			h.AddNode(&optional.Access, node, node)
		}
		kind.Optional = slices.DeleteFunc(kind.Optional, func(o devices.Optional) bool { return o.Name == name })
		kind.Optional = append(kind.Optional, optional)
	}
	if kind.Shared.Env == nil {
		kind.Shared.Env = map[string]string{}
	}
	maps.Copy(kind.Shared.Env, additions.Env)
	kind.Rules.Libraries = append(kind.Rules.Libraries, lists.Map(additions.Libraries, host.Require)...)
	kind.Rules.Programs = append(kind.Rules.Programs, lists.Map(additions.Programs, host.Require)...)
	kind.Rules.Files = append(kind.Rules.Files, lists.Map(additions.Files, host.Require)...)
	kind.Rules.RequestEnv = cmp.Or(additions.RequestEnv, kind.Rules.RequestEnv)
}

func exclude(access *devices.Access, adjust config.KindSettings) {
	nodes := append([]string{}, access.Nodes...) // never null in JSON
	access.Nodes = slices.DeleteFunc(nodes, func(node string) bool { return text.MatchAnyGlob(adjust.ExcludeNodes, node) })
	maps.DeleteFunc(access.Env, func(name, _ string) bool { return text.MatchAnyGlob(adjust.ExcludeEnv, name) })
}

// matching returns the names of the eligible devices that a name or pattern matches, and of their partitions.
func matching(all []devices.Device, patterns []string, eligible func(devices.Device) bool) map[string]bool {
	names := map[string]bool{}
	for _, name := range lists.Map(patterns, devicename.Parse) {
		for _, device := range all {
			if eligible(device) && slices.ContainsFunc(device.Names(), name.Matches) {
				names[device.Name] = true
			}
		}
	}
	for _, device := range all {
		if device.Partition != nil && names[device.Partition.Parent] {
			names[device.Name] = true
		}
	}
	return names
}
