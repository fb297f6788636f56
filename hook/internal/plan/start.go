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
	var drivers []*hookcall.Apply
	for _, call := range calls {
		switch {
		case call.Apply != nil:
			root = cmp.Or(root, call.Apply.Rules.SysRoot)
			drivers = append(drivers, call.Apply)
		case call.Enter != nil:
			root = cmp.Or(root, call.Enter.Root)
			entry.Token = cmp.Or(entry.Token, call.Enter.Token)
			entry.Devices = append(entry.Devices, call.Enter.Devices...)
		default:
			hasPartition = hasPartition || call.Release != ""
		}
	}
	s.addDevices(&entry, drivers)
	if len(entry.Devices) == 0 && entry.Token == "" {
		return nil
	}
	entry.NeedsPartition = hasPartition && entry.Token != ""
	pid := s.State.PID
	if pid == 0 {
		pid = procs.Host.Parent(procs.Host.Self())
	}
	record := allocation.Open(root, procs.Host)
	_, err := releaseLeftovers(record, func(left allocation.Partition) bool {
		return slices.ContainsFunc(entry.Devices, left.ParentKey().Is)
	})
	if err != nil {
		return err
	}
	return record.Enter(entry, pid)
}

// releaseLeftovers deletes partitions that failed starts have left, and that no service has seen to yet.
func releaseLeftovers(record allocation.Record, isInTheWay func(allocation.Partition) bool) (hasChanged bool, _ error) {
	for _, left := range lists.Filter(record.Leftovers(), isInTheWay) {
		if left.Release == nil || procs.IsRootless() {
			continue
		}
		if err := hookcall.Release(left.Release); err != nil {
			return false, fmt.Errorf("%s=%s still has a stopped container's partition: %w", left.Kind, left.Parent, err)
		}
		hasChanged = true
	}
	return hasChanged, nil
}

// addDevices adds what the container has of the drivers' kinds.
func (s Start) addDevices(entry *allocation.Entry, drivers []*hookcall.Apply) {
	drivers = lists.Union(drivers) // the running hook is among the config's too
	given := s.given(drivers)
	for _, offer := range given {
		entry.Devices = append(entry.Devices, offer.Device)
	}
	entry.MemoryLimits = map[string]uint64{}
	for _, driver := range drivers {
		ofKind := lists.Filter(given, func(offer hookcall.Offer) bool { return offer.Kind == driver.Rules.Kind })
		if len(ofKind) == 0 && slices.Contains(s.env(), hookcall.MonitorMark) {
			monitor := allocation.Device{Kind: driver.Rules.Kind, Name: hookcall.Monitor, Use: allocation.Monitoring}
			entry.Devices = append(entry.Devices, monitor)
		}
		if limit := driver.Rules.MemoryLimit; limit != nil && limit.Share != "" {
			entry.Shares = append(entry.Shares, limit.Share)
		}
		limit, _ := s.Limit(driver.Rules) // one that cannot be had stops the start later
		for _, offer := range ofKind {
			// A kind may have several hooks, of which the lowest limit holds.
			name := offer.QualifiedName()
			if bytes := limit.on(offer.Nodes); bytes < cmp.Or(entry.MemoryLimits[name], devices.NoLimit) {
				entry.MemoryLimits[name] = bytes
			}
		}
	}
}

func (s Start) env() []string { return slices.Concat(s.known().Process.Env, s.Added.Env) }

// given returns those of the drivers' offers that the container has.
func (s Start) given(drivers []*hookcall.Apply) []hookcall.Offer {
	offers := slices.Concat(lists.Map(drivers, func(driver *hookcall.Apply) []hookcall.Offer { return driver.Offers })...)
	return s.WithNodes(hookcall.Marked(offers, s.env()))
}

// WithNodes returns those offers of which the container has a node, or that have none.
// A node that came with a partition does not count for the partition's parent.
func (s Start) WithNodes(offers []hookcall.Offer) []hookcall.Offer {
	has := s.nodePaths(slices.Concat(lists.Map(offers, func(o hookcall.Offer) []string { return o.Nodes })...))
	given := lists.Filter(offers, func(o hookcall.Offer) bool {
		return len(o.Nodes) == 0 || slices.ContainsFunc(o.Nodes, func(node string) bool { return has[node] })
	})
	partitions := lists.Filter(given, func(o hookcall.Offer) bool { return o.BringsParent })
	isParent := lists.Set(lists.Map(partitions, hookcall.Offer.WholeKey))
	return slices.DeleteFunc(given, func(o hookcall.Offer) bool { return isParent[o.Key()] })
}

// nodePaths says which of some nodes the container has, or is about to get.
func (s Start) nodePaths(among []string) map[string]bool {
	has := s.known().NodePaths(among)
	for _, node := range s.Added.Nodes {
		has[node.Path] = true
	}
	for _, mount := range s.Added.Mounts {
		has[mount.ContainerPath] = true
	}
	return has
}
