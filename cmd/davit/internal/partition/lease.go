package partition

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/state/partitionstate"
)

// startTimeout is how long a lease waits for its container to be created.
const startTimeout = 5 * time.Minute

func (m *Manager) isLeased(d devices.Device) bool {
	return slices.ContainsFunc(m.record.Leases, func(l partitionstate.Lease) bool { return l.Covers(d) })
}

// expired reports whether a lease's container has stopped, or was never created.
func (m *Manager) expired(l partitionstate.Lease) bool {
	if l.Ended || l.PID == 0 {
		return l.Ended || time.Since(l.Since).Abs() > startTimeout
	}
	return m.started(l.PID) != l.Started
}

// Lease makes a partition for one container, on the first of the named devices that has room.
// It returns the grant also if only the renewal of the specs failed.
// The end of ctx stops the wait for its turn, but no change that has begun: that would leave it half made.
func (m *Manager) Lease(ctx context.Context, token, kind string, names []string, template string) (grant devices.Device, err error) {
	patience := 3 * m.config.Timeout()
	waiting, cancel := context.WithTimeoutCause(ctx, patience, fmt.Errorf("other changes to partitions kept this one "+
		"waiting for %s; start fewer such containers at once, or raise probe_timeout", patience))
	defer cancel()
	ctx = context.WithoutCancel(ctx)
	err = m.locked(waiting, func() error {
		return m.change(ctx, func() error {
			parents, all, failures := m.findParents(ctx, kind, names)
			for _, parent := range parents {
				granted, err := m.leaseOn(ctx, token, parent, all, template)
				if err == nil {
					grant = granted
					return nil
				}
				failures = errors.Join(failures, err)
			}
			return failures
		})
	})
	return grant, err
}

func (m *Manager) leaseOn(ctx context.Context, token string, parent devices.Device, all []devices.Device,
	template string) (devices.Device, error) {
	state, err := m.stateOf(ctx, parent, all)
	if err != nil {
		return devices.Device{}, err
	}
	if layout, covered := m.layoutOf(state.Device); covered {
		return devices.Device{}, fmt.Errorf("the layout at %s decides how %s is split; ask for one of its partitions by name",
			layout.Origin, state.Device.QualifiedName())
	}
	if state, err = m.withTemplates(ctx, state, template); err != nil {
		return devices.Device{}, err
	}
	t, err := state.template(template)
	if err != nil {
		return devices.Device{}, err
	}
	count := 1
	if t.Together {
		// The first container splits the device as far as it goes, and later ones take the rest.
		count = cmp.Or(t.Yields, t.Most, 1)
		usage := m.usage()
		for _, d := range state.Partitions {
			isSpare := m.splitByLeases(state) && d.Partition.Template == t.Name && !m.isLeased(d)
			if isSpare && !d.Lost() && usage.userOf(state.Device, d) == "" {
				return m.grant(token, state, d)
			}
		}
	}
	steps, err := state.planCreate(t.Name, count)
	if err := cmp.Or(err, m.refuseIfUsed(steps)); err != nil {
		return devices.Device{}, err
	}
	// Until the lease is written, only this pending change leads to the partition.
	done := m.begin(state.creation(t.Name))
	made, err := m.createAll(ctx, state, steps)
	done()
	if err != nil {
		return devices.Device{}, errors.Join(err, m.save())
	}
	return m.grant(token, state, made[0])
}

func (m *Manager) splitByLeases(state DeviceState) bool {
	parent := partitionstate.ParentOf(state.Device)
	return slices.ContainsFunc(m.record.Leases, func(l partitionstate.Lease) bool { return l.ParentRef == parent && l.WasWhole })
}

// grant records a lease of a partition. before is its device as it was when the container asked.
func (m *Manager) grant(token string, before DeviceState, d devices.Device) (devices.Device, error) {
	l := partitionstate.Lease{
		ParentRef: partitionstate.ParentOf(d), Token: token, ID: d.Partition.ID, Template: d.Partition.Template,
		Since: time.Now(), WasWhole: before.whole() || m.splitByLeases(before), Together: before.together(),
	}
	m.record.Leases = append(m.record.Leases, l)
	return d, m.save()
}

// Bind ties a lease to the container's first process, so that it ends with that process even if no hook says so.
func (m *Manager) Bind(token string, pid int) error {
	return m.locked(context.Background(), func() error {
		at := slices.IndexFunc(m.record.Leases, func(l partitionstate.Lease) bool { return l.Token == token && !l.Ended })
		if at < 0 {
			return errors.New("the partition that was made for this container is gone; create the container again")
		}
		if started := m.started(pid); started != "" {
			m.record.Leases[at].PID = pid
			m.record.Leases[at].Started = started
		}
		return m.save()
	})
}

// Release ends a lease, and deletes its partition as soon as that can be done.
func (m *Manager) Release(ctx context.Context, token string) error {
	return m.locked(ctx, func() error {
		if at := slices.IndexFunc(m.record.Leases, func(l partitionstate.Lease) bool { return l.Token == token }); at >= 0 {
			m.record.Leases[at].Ended = true
		}
		if err := m.save(); err != nil {
			return err
		}
		err := m.recover(ctx)
		return errors.Join(err, m.renewSpecs(ctx))
	})
}

func (m *Manager) started(pid int) string {
	process, err := m.processes.Observer().Identify(pid)
	if err != nil {
		return ""
	}
	return strconv.FormatInt(process.Started, 10)
}
