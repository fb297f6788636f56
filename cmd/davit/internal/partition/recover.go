package partition

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/config"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/state/allocation"
	"github.com/davit-project/davit/internal/state/partitionstate"
	"github.com/davit-project/davit/internal/sys/procs"
	"github.com/davit-project/davit/internal/text/devicename"
)

// Due describes what earlier runs and stopped containers have left of a kind, or returns "" if there is nothing.
// The description changes whenever another attempt to clear that away may get further.
func Due(c *config.Config, allocations allocation.Record, kind devicename.Kind) string {
	journal, err := partitionstate.Read(c.StateDir)
	if err != nil {
		return err.Error()
	}
	record, _ := allocations.Read() // the next change reports a record that cannot be read
	journal = journal.Only(kind.Is)
	journal.Borrowed = lists.Filter(journal.Borrowed, func(b partitionstate.Borrowed) bool { return len(tenantsOf(record, b.ParentRef)) == 0 })
	leftovers := lists.Filter(record.Leftovers, func(e allocation.Entry) bool { return kind.Is(e.Partition.Kind) })
	if journal.IsEmpty() && len(leftovers) == 0 {
		return ""
	}
	token := func(e allocation.Entry) string { return e.Token }
	process := func(e allocation.Entry) int { return e.Process.PID }
	return fmt.Sprint(journal, lists.Map(leftovers, token), lists.Map(record.Entries, process))
}

// Recover clears away what is Due, and changes nothing else. It waits only briefly for its turn,
// because a reset keeps the lock for minutes, and its callers have other work.
func (m *Manager) Recover(ctx context.Context, kind devicename.Kind) error {
	waiting, cancel := context.WithTimeoutCause(ctx, briefWait, errors.New("another davit is changing a device"))
	defer cancel()
	return m.locked(waiting, []devicename.Kind{kind}, func() error { return m.change(ctx, func() error { return nil }) })
}

// WhileUnchanged runs action while no Davit changes a kind's partitions.
func (m *Manager) WhileUnchanged(ctx context.Context, kind devicename.Kind, action func() error) error {
	return m.locked(ctx, []devicename.Kind{kind}, action)
}

// recover deals with the changes that were cut short, the partitions of stopped containers, and the devices that were
// split for those. What it cannot do now stays recorded, and costs the caller nothing.
func (m *Manager) recover(ctx context.Context) error {
	record, err := m.allocations.Read()
	if err != nil {
		return err
	}
	// A driver that hangs takes its whole timeout for each question, so it gets only one.
	answers := map[string]error{}
	try := func(parent partitionstate.ParentRef, what string, work func() error) bool {
		if _, isAsked := answers[parent.Kind]; !isAsked {
			_, answers[parent.Kind] = m.driver.Devices(ctx, parent.Kind)
		}
		err := answers[parent.Kind]
		if err == nil {
			err = work()
		}
		if err != nil {
			slog.Warn(fmt.Sprintf("%s %s=%s stays for now: %v", what, parent.Kind, parent.Parent, err))
		}
		return err == nil
	}
	for range len(m.journal.Pending) {
		p := m.journal.Pending[0]
		isDone := try(p.ParentRef, "an interrupted change to", func() error { return m.recoverChange(ctx, p, record) })
		if m.journal.Pending = m.journal.Pending[1:]; !isDone {
			m.journal.Pending = append(m.journal.Pending, p)
		}
	}
	for _, e := range lists.Filter(record.Leftovers, func(e allocation.Entry) bool { return m.isLocked(e.Partition.Kind) }) {
		try(parentOf(*e.Partition), "a stopped container's partition of", func() error { return m.deleteLeftover(ctx, e) })
	}
	if record, err = m.allocations.Read(); err != nil {
		return err
	}
	for _, b := range slices.Clone(m.journal.Borrowed) {
		if len(tenantsOf(record, b.ParentRef)) == 0 && try(b.ParentRef, "the partition mode of", func() error { return m.giveBack(ctx, b) }) {
			m.journal.Borrowed = lists.Without(m.journal.Borrowed, []partitionstate.Borrowed{b})
		}
	}
	return m.save()
}

func (m *Manager) recoverChange(ctx context.Context, p partitionstate.Pending, record allocation.Table) error {
	m.markStale(p.Kind)
	// A boot ends whatever was half made, and a partition that is there now may be another tool's.
	if p.Boot != m.boot() && (p.Boot != "" || m.journalPredatesBoot) {
		if p.WasWhole {
			m.borrow(devices.Device{Kind: p.Kind, Name: p.Parent})
		}
		return nil
	}
	state, err := m.lookAt(ctx, p.ParentRef)
	if err != nil {
		return err
	}
	if err := m.driver.Mend(ctx, state.Device); err != nil || !p.RollBack {
		return err
	}
	// The run may have got as far as entering its partition, which is then the container's.
	if slices.ContainsFunc(lists.Filter(state.Partitions, p.Made), isContainers(record)) {
		return nil
	}
	return m.rollBack(ctx, p)
}

// deleteLeftover deletes a stopped container's partition. Partitions that come together go with the last container.
func (m *Manager) deleteLeftover(ctx context.Context, e allocation.Entry) error {
	parent := parentOf(*e.Partition)
	state, err := m.lookAt(ctx, parent)
	if err != nil {
		return err
	}
	record, err := m.allocations.Read()
	if err != nil {
		return err
	}
	if e.Partition.WasWhole {
		m.borrow(state.Device)
	}
	isOwn := func(other allocation.Entry) bool { return other.Token == e.Token }
	hasSibling := len(slices.DeleteFunc(tenantsOf(record, parent), isOwn)) > 0
	var steps []Step
	if ending := lists.Filter(state.Partitions, e.Partition.Is); !state.together() {
		steps = state.deleteSteps(ending)
	} else if len(ending) > 0 && !hasSibling {
		steps = state.planWhole()
	}
	if err := m.runUnlessUsed(ctx, steps); err != nil {
		return err
	}
	// The container may have come after all, since its entry was read.
	return m.allocations.ForgetPartitions(func(other allocation.Entry) bool {
		return isOwn(other) && other.Process == e.Process
	})
}

// giveBack makes a device whole that was split for containers, unless somebody else has made partitions of it.
func (m *Manager) giveBack(ctx context.Context, b partitionstate.Borrowed) error {
	device, all, err := m.find(ctx, b.Kind, cmp.Or(devices.SafeName(b.UUID), b.Parent))
	if errors.Is(err, devices.ErrNoSuchDevice) && len(all) > 0 && !slices.ContainsFunc(all, devices.Device.Lost) {
		return nil // the card has been taken out
	} else if err != nil {
		return err
	}
	if state := (DeviceState{Device: device, Partitions: partitionsOf(device.Name, all)}); len(state.Partitions) == 0 {
		return m.runUnlessUsed(ctx, state.planWhole())
	}
	return nil
}

// rollBack deletes what a creation made. It keeps them if there are more than it can have made, since nothing tells
// which are another tool's. One that has found a user becomes a leftover, which goes when that user does.
func (m *Manager) rollBack(ctx context.Context, p partitionstate.Pending) error {
	state, err := m.lookAt(ctx, p.ParentRef)
	if err != nil {
		return err
	}
	record, err := m.allocations.Read()
	if err != nil {
		return err
	}
	made := lists.Filter(state.Partitions, p.Made)
	if p.Count > 0 && len(made) > p.Count {
		return nil
	}
	for _, d := range made {
		left := allocation.Entry{Stage: allocation.Reserved, Token: allocation.NewToken(), Process: procs.Process{Boot: m.boot()}}
		left.Partition = partitionOf(d, p.WasWhole, state.together())
		if err := m.allocations.Adopt(left); err != nil {
			return err
		}
	}
	// The claims of this change are no users.
	record = record.Without(func(e allocation.Entry) bool { return e.Stage == allocation.Partitioning })
	usage := m.newUsage()
	idle := lists.Filter(made, func(d devices.Device) bool { return usage.UserOf(record, state.Device, d) == "" })
	if p.WasWhole && len(idle) == len(state.Partitions) {
		return m.runUnlessUsed(ctx, state.planWhole())
	} else if state.together() {
		return nil
	}
	return m.runUnlessUsed(ctx, state.deleteSteps(idle))
}

// runUnlessUsed runs steps that nobody has asked for, so --force is not for them, and they are not reported.
func (m *Manager) runUnlessUsed(ctx context.Context, steps []Step) error {
	if err := m.claim(ctx, m.newUsage(), steps, false); err != nil {
		return err
	}
	return m.runAll(ctx, steps, func(Step) {})
}
