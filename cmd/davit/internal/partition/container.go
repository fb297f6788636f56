package partition

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/davit-project/davit/cmd/internal/monitor"
	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/state/allocation"
	"github.com/davit-project/davit/internal/state/partitionstate"
	"github.com/davit-project/davit/internal/text/devicename"
)

// This file has the partitions that last as long as one container.

// SplitFor makes a partition for one container, on the first of the job's devices that has room and no user.
// release is the command line that deletes it. It returns the partition also if only the renewal of the specs failed.
// The end of ctx stops the wait for its turn, but no change that has begun: that would leave it half made.
func (m *Manager) SplitFor(ctx context.Context, job hookcall.SplitJob, release []string) (made devices.Device, err error) {
	patience := 3 * m.config.Timeout()
	waiting, cancel := context.WithTimeoutCause(ctx, patience, fmt.Errorf("other changes to partitions kept this one "+
		"waiting for %s; start fewer such containers at once, or raise probe_timeout", patience))
	defer cancel()
	ctx = context.WithoutCancel(ctx)
	err = m.locked(waiting, []devicename.Kind{job.Kind}, func() error {
		return m.change(ctx, func() error {
			parents, all, failures := m.findParents(ctx, string(job.Kind), job.Parents)
			split := splitting{m, job, release, m.newUsage()}
			for _, parent := range parents {
				if made, err = split.on(ctx, parent, all); err == nil {
					return nil
				}
				failures = errors.Join(failures, err)
			}
			return failures
		})
	})
	return made, err
}

// splitting is one container's search for a partition.
type splitting struct {
	*Manager
	job     hookcall.SplitJob
	release []string
	usage   *monitor.Usage
}

func (s splitting) on(ctx context.Context, parent devices.Device, all []devices.Device) (none devices.Device, _ error) {
	if parent.Cordon != nil {
		return none, fmt.Errorf("%s is %s", parent.QualifiedName(), parent.Cordon)
	}
	if layout, covered := s.layoutOf(parent); covered {
		return none, fmt.Errorf("the layout at %s decides how %s is split; ask for one of its partitions by name",
			layout.Origin, parent.QualifiedName())
	}
	state, err := s.stateOf(ctx, parent, all, s.job.Template)
	if err != nil {
		return none, err
	}
	t, err := state.template(s.job.Template)
	if err != nil {
		return none, err
	}
	count := 1
	if t.Together {
		// The first container splits the device as far as it goes, and later ones take the rest.
		count = cmp.Or(t.Yields, t.Most, 1)
		for _, spare := range state.Partitions {
			if spare.Partition.Template == t.Name && !spare.Lost() && s.reserve(state, spare, true) == nil {
				return spare, nil
			}
		}
	}
	c, err := s.planCreation(state, t.Name, count)
	if err != nil {
		return none, err
	}
	if err := s.claim(ctx, s.usage, c.steps, false); err != nil {
		return none, err
	}
	if state.whole() {
		s.borrow(parent)
	}
	// Until the partition is in the record of allocations, only this pending change leads to it.
	done := s.begin(c.undo)
	made, err := s.createAll(ctx, c)
	if err == nil {
		err = s.reserve(state, made[0], false)
	}
	if err != nil {
		// The change stays pending until it has really been rolled back.
		return none, errors.Join(err, s.recover(ctx))
	}
	done()
	return made[0], s.save()
}

// reserve enters a partition into the record. before is its device as it was when the container asked.
// A spare is one that was made with an earlier container's, and has to be free.
func (s splitting) reserve(before DeviceState, d devices.Device, isSpare bool) error {
	return s.allocations.Reserve(s.job.Reservation, func(record allocation.Table) ([]allocation.Device, *allocation.Partition, error) {
		isBorrowed := slices.ContainsFunc(tenantsOf(record, partitionstate.ParentOf(d)), func(e allocation.Entry) bool {
			return e.Partition.WasWhole
		})
		if isSpare && (!isBorrowed || isContainers(record)(d) || s.usage.UserOf(record, before.Device, d) != "") {
			return nil, nil, errors.New("it is taken")
		}
		partition := partitionOf(d, before.whole() || isBorrowed, before.together())
		partition.Release = s.release
		return []allocation.Device{allocation.DeviceOf(d).With(allocation.Shared)}, partition, nil
	})
}

func partitionOf(d devices.Device, wasWhole, together bool) *allocation.Partition {
	return &allocation.Partition{
		Kind: d.Kind, Parent: d.Partition.Parent, ID: d.Partition.ID, UUID: d.UUID, Template: d.Partition.Template,
		WasWhole: wasWhole, Together: together,
	}
}

// borrow notes that a device is to be made whole again once no container has a partition of it.
func (m *Manager) borrow(parent devices.Device) {
	borrowed := partitionstate.Borrowed{ParentRef: partitionstate.ParentOf(parent), UUID: parent.UUID}
	if !slices.Contains(m.journal.Borrowed, borrowed) {
		m.journal.Borrowed = append(m.journal.Borrowed, borrowed)
	}
}

// kindsWith returns the kind of the partition with a token, or none if that is gone.
func (m *Manager) kindsWith(token string) (kinds []devicename.Kind) {
	// What cannot be read here is reported once the lock is taken.
	journal, _ := partitionstate.Read(m.config.StateDir)
	record, _ := m.allocations.Read()
	for _, e := range append(lists.Map(journal.Leases, m.entryOf), record.WithPartitions()...) {
		if e.Token == token {
			return []devicename.Kind{devicename.KindOf(e.Partition.Kind)}
		}
	}
	return nil
}

// Bind ties a partition to the container with this ID and first process.
func (m *Manager) Bind(ctx context.Context, token, id string, pid int) error {
	kinds := m.kindsWith(token)
	if len(kinds) == 0 {
		return allocation.ErrPartitionGone
	}
	return m.locked(ctx, kinds, func() error {
		if _, err := m.processes.Observer().Identify(pid); err != nil {
			return nil // the container has ended already, and its poststop hook is still to come
		}
		return m.allocations.Enter(allocation.Entry{Container: id, Token: token, NeedsPartition: true}, pid)
	})
}

// Release ends a container's use of its partition, and deletes that as soon as it can be done.
func (m *Manager) Release(ctx context.Context, token string) error {
	kinds := m.kindsWith(token)
	if len(kinds) == 0 {
		return nil
	}
	return m.locked(ctx, kinds, func() error {
		if err := m.allocations.End(token); err != nil {
			return err
		}
		return m.change(ctx, func() error { return nil })
	})
}
