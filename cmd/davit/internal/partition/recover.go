package partition

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/state/partitionstate"
)

// recover deals with what earlier runs left: the changes that were cut short, and the leases that have expired.
// What it cannot do now stays in the record, and costs the caller nothing.
func (m *Manager) recover(ctx context.Context) error {
	for range len(m.record.Pending) {
		p := m.record.Pending[0]
		err := m.recoverChange(ctx, p)
		m.record.Pending = m.record.Pending[1:]
		if err != nil && !errors.Is(err, devices.ErrNoSuchDevice) {
			slog.Warn(fmt.Sprintf("an interrupted change to %s=%s is not mended yet: %v", p.Kind, p.Parent, err))
			m.record.Pending = append(m.record.Pending, p)
		}
	}
	for _, l := range lists.Filter(m.record.Leases, m.expired) {
		if err := m.recoverLease(ctx, l); err != nil && !errors.Is(err, devices.ErrNoSuchDevice) {
			slog.Warn(fmt.Sprintf("a stopped container's partition of %s=%s stays for now: %v", l.Kind, l.Parent, err))
			continue
		}
		m.record.Leases = slices.DeleteFunc(m.record.Leases, func(other partitionstate.Lease) bool { return other.Token == l.Token })
	}
	return m.save()
}

func (m *Manager) recoverChange(ctx context.Context, p partitionstate.Pending) error {
	state, err := m.lookAt(ctx, p.ParentRef)
	if err != nil {
		return err
	}
	m.markStale(p.Kind)
	if err := m.driver.Mend(ctx, state.Device); err != nil || !p.RollBack {
		return err
	}
	return m.rollBack(ctx, p)
}

// recoverLease deletes the partition of an expired lease. Partitions that come together go with the last lease.
func (m *Manager) recoverLease(ctx context.Context, l partitionstate.Lease) error {
	state, err := m.lookAt(ctx, l.ParentRef)
	if err != nil {
		return err
	}
	ending := lists.Filter(state.Partitions, l.Covers)
	if state.together() && len(ending) > 0 {
		isSibling := func(other partitionstate.Lease) bool { return other.ParentRef == l.ParentRef && other.Token != l.Token }
		if slices.ContainsFunc(m.record.Leases, isSibling) {
			return nil
		}
		ending = state.Partitions
	}
	usage := m.usage()
	for _, d := range ending {
		if user := usage.userOf(state.Device, d); user != "" {
			return fmt.Errorf("%s is in use by %s", d.QualifiedName(), user)
		}
	}
	// If this is cut short after the lease is gone, the pending change still makes the device whole.
	done := m.begin(partitionstate.Pending{ParentRef: l.ParentRef, RollBack: true, WasWhole: l.WasWhole})
	defer done()
	return m.remove(ctx, state, l.WasWhole, ending)
}

// rollBack deletes what a creation made, unless it has found a user since.
func (m *Manager) rollBack(ctx context.Context, p partitionstate.Pending) error {
	state, err := m.lookAt(ctx, p.ParentRef)
	if err != nil {
		return err
	}
	usage := m.usage()
	return m.remove(ctx, state, p.WasWhole, lists.Filter(state.Partitions, func(d devices.Device) bool {
		return p.Made(d) && usage.userOf(state.Device, d) == ""
	}))
}

// remove deletes partitions. If they are the last ones and the device was whole before them, it makes it so again.
func (m *Manager) remove(ctx context.Context, state DeviceState, wasWhole bool, partitions []devices.Device) error {
	if wasWhole && len(partitions) == len(state.Partitions) {
		return m.runAll(ctx, state.planWhole(), func(Step) {})
	} else if state.together() {
		return nil
	}
	return m.runAll(ctx, state.deleteSteps(partitions), func(Step) {})
}
