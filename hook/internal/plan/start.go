package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/hook/internal/oci"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/state/allocation"
	"github.com/davit-project/davit/internal/sys/procs"
)

// Start is a container that the runtime has set up, and that has yet to run its first instruction.
type Start struct {
	// State has the PID 0 for a hook that runs inside the container, as the child of its first process.
	State oci.State
	// Config is nil where such a hook may not read it.
	Config *oci.Container
	// Added is what a prestart hook is about to add to Config.
	Added   oci.Edits
	Options Options
}

// known returns the config, or else the one part of it that the state repeats.
func (s Start) known() *oci.Container {
	return cmp.Or(s.Config, &oci.Container{Annotations: s.State.Annotations})
}

// Enter puts the container into the record of allocations, or says why it cannot have its devices. own are the running
// hook's calls, which the config may not show. Each hook enters all devices, so two containers never get half each.
func (s Start) Enter(own ...hookcall.Call) error {
	c := s.known()
	entry := allocation.Entry{Container: cmp.Or(s.State.ID, allocation.UnknownID), Names: c.Names(s.State)}
	calls := append(lists.Map(c.Calls, func(call oci.Call) hookcall.Call { return call.Call }), own...)
	var root string
	var hasPartition bool
	for _, call := range calls {
		switch {
		case call.Apply != nil:
			root = cmp.Or(root, call.Apply.Rules.SysRoot)
			s.addDevices(&entry, call.Apply)
		case call.Enter != nil:
			root = cmp.Or(root, call.Enter.Root)
			entry.Token = cmp.Or(entry.Token, call.Enter.Token)
			entry.Devices = append(entry.Devices, call.Enter.Devices...)
		default:
			hasPartition = hasPartition || call.Release != ""
		}
	}
	if len(entry.Devices) == 0 && entry.Token == "" {
		return nil
	}
	entry.NeedsPartition = hasPartition && entry.Token != ""
	pid := s.State.PID
	if pid == 0 {
		pid = procs.Host.Parent(procs.Host.Self())
	}
	record := allocation.Open(root, procs.Host)
	// A start that failed may have left a device split, and no service may have seen to that yet.
	for _, left := range record.LeftOn(entry.Devices) {
		if left.Release == nil || procs.IsRootless() {
			continue
		}
		if err := hookcall.Release(left.Release); err != nil {
			return fmt.Errorf("%s=%s still has a stopped container's partition: %w", left.Kind, left.Parent, err)
		}
	}
	return record.Enter(entry, pid)
}

// addDevices adds what the container has of one kind.
func (s Start) addDevices(entry *allocation.Entry, driver *hookcall.Apply) {
	env := slices.Concat(s.known().Process.Env, s.Added.Env)
	given := s.WithNodes(hookcall.Marked(driver.Offers, env))
	if len(given) == 0 && slices.Contains(env, hookcall.MonitorMark) {
		given = []allocation.Device{{Kind: driver.Rules.Kind, Name: hookcall.Monitor, Use: allocation.Monitoring}}
	}
	entry.Devices = append(entry.Devices, given...)
	// A limit that cannot be had stops the start later.
	if limit, err := s.Limit(driver.Rules); err == nil && limit.MemoryBytes != devices.NoLimit {
		if entry.MemoryLimits == nil {
			entry.MemoryLimits = map[string]uint64{}
		}
		// A kind may have several hooks, of which the lowest limit holds.
		if earlier, has := entry.MemoryLimits[driver.Rules.Kind]; !has || limit.MemoryBytes < earlier {
			entry.MemoryLimits[driver.Rules.Kind] = limit.MemoryBytes
		}
	}
}

// WithNodes returns the devices of those offers of which the container has a node, or that have none.
func (s Start) WithNodes(offers []hookcall.Offer) (given []allocation.Device) {
	has := s.known().NodePaths(slices.Concat(lists.Map(offers, func(o hookcall.Offer) []string { return o.Nodes })...))
	for _, node := range s.Added.Nodes {
		has[node.Path] = true
	}
	for _, mount := range s.Added.Mounts {
		has[mount.ContainerPath] = true
	}
	for _, offer := range offers {
		if len(offer.Nodes) == 0 || slices.ContainsFunc(offer.Nodes, func(node string) bool { return has[node] }) {
			given = append(given, offer.Device)
		}
	}
	return given
}
