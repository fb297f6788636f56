package partition

import (
	"context"
	"fmt"
	"slices"

	"github.com/davit-project/davit/cmd/internal/monitor"
	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/state/allocation"
	"github.com/davit-project/davit/internal/state/partitionstate"
)

func (m *Manager) newUsage() *monitor.Usage { return monitor.NewUsage(m.Root, m.config) }

// claim keeps containers from the devices that some steps disturb, until the change under way has ended.
// It refuses steps that would disturb a user, unless forced.
func (m *Manager) claim(ctx context.Context, usage *monitor.Usage, steps []Step, force bool) error {
	if len(steps) == 0 {
		return nil
	}
	var disturbed []devices.Device
	for _, step := range steps {
		disturbed = append(disturbed, step.Disturbs...)
	}
	record, end, err := m.keepOff(disturbed)
	if force {
		err = nil
	} else if err == nil {
		err = m.refuseIfUsed(ctx, usage, record, steps)
	}
	if err != nil {
		end()
		return err
	}
	m.endClaims = append(m.endClaims, end)
	return nil
}

// keepOff keeps new containers from some devices until end is called, and returns the record of those that came before.
func (m *Manager) keepOff(all []devices.Device) (record allocation.Table, end func(), err error) {
	if m.DryRun {
		record, err = m.allocations.Read()
		return record, func() {}, err
	}
	record, end, err = m.allocations.StartPartitioning(lists.Map(all, allocation.DeviceOf))
	for _, kind := range lists.Union(lists.Map(all, func(d devices.Device) string { return d.Kind })) {
		m.allocations.AwaitLooks(kind)
	}
	return record, end, err
}

func (m *Manager) refuseIfUsed(ctx context.Context, usage *monitor.Usage, record allocation.Table, steps []Step) error {
	inUse := func(d devices.Device, user string) error {
		return fmt.Errorf("%s is in use by %s; stop that, or add --force", d.QualifiedName(), user)
	}
	for _, step := range steps {
		// The roll-back could not tell a new partition from its own.
		if step.Count > 0 && slices.ContainsFunc(m.journal.Pending, func(p partitionstate.Pending) bool {
			return p.RollBack && p.ParentRef == partitionstate.ParentOf(step.Parent)
		}) {
			return fmt.Errorf("an interrupted change to %s is still to be undone; try again", step.Parent.QualifiedName())
		}
		if err := usage.Ask(ctx, m.driver, step.Disturbs); err != nil {
			return err
		}
		for _, device := range step.Disturbs {
			if user := usage.UserOf(record, step.Parent, device); user != "" {
				return inUse(device, user)
			}
		}
		// A further partition takes its share from whoever has the whole device. One that works only through its
		// partitions has nothing to lose, unless it was promised to a single container.
		for _, given := range record.On(allocation.DeviceOf(step.Parent)) {
			if step.Count > 0 && given.Part == "" && (!step.Parent.Split || given.Use != allocation.Shared) {
				return inUse(step.Parent, given.Entry.String())
			}
		}
	}
	return nil
}

// tenantsOf returns the entries of the containers, running or not, for which a partition of a device was made.
func tenantsOf(record allocation.Table, parent partitionstate.ParentRef) []allocation.Entry {
	return lists.Filter(record.WithPartitions(), func(e allocation.Entry) bool { return parentOf(*e.Partition) == parent })
}

// isContainers returns a function that says whether a partition was made for a container.
func isContainers(record allocation.Table) func(devices.Device) bool {
	tenants := record.WithPartitions()
	return func(d devices.Device) bool {
		return slices.ContainsFunc(tenants, func(e allocation.Entry) bool { return e.Partition.Is(d) })
	}
}

func parentOf(p allocation.Partition) partitionstate.ParentRef {
	return partitionstate.ParentRef{Kind: p.Kind, Parent: p.Parent}
}
