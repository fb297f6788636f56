package partition

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/davit-project/davit/devices"
)

// startPatience is how long a lease waits for its container to be created.
const startPatience = 5 * time.Minute

func (m *Manager) leaseOf(d devices.Device) *lease {
	for i, l := range m.state.Leases {
		if d.Partition != nil && l.place == (place{d.Kind, d.Partition.Parent}) && l.ID == d.Partition.ID && l.Template == d.Partition.Template {
			return &m.state.Leases[i]
		}
	}
	return nil
}

func (m *Manager) orphaned(l lease) bool {
	if l.Ended || l.PID == 0 {
		return l.Ended || time.Since(l.Since).Abs() > startPatience
	}
	return m.table.Started(l.PID) != l.Started
}

// Lease makes a partition for one container, on the first of the named devices that has room.
// It returns the token for Bind and Release, also if only the renewal of the specs failed.
func (m *Manager) Lease(ctx context.Context, kind string, names []string, template string) (
	token string, partition devices.Device, err error,
) {
	err = m.transact(ctx, func() (err error) {
		token, partition, err = m.leaseOnAny(ctx, kind, names, template)
		return err
	})
	return token, partition, err
}

func (m *Manager) leaseOnAny(ctx context.Context, kind string, names []string, template string) (
	token string, partition devices.Device, failures error,
) {
	if slices.Contains(names, "all") {
		all, err := m.prober.Devices(ctx, kind)
		if err != nil {
			return "", partition, err
		}
		names = nil
		for _, device := range all {
			if device.Can(devices.CanPartition) && device.Healthy() {
				names = append(names, device.Name)
			}
		}
		if len(names) == 0 {
			return "", partition, fmt.Errorf("no healthy device of %s has the ability %q", kind, devices.CanPartition)
		}
	}
	for _, name := range names {
		board, err := m.Board(ctx, kind, name)
		if err == nil {
			if token, partition, err = m.leaseOn(ctx, board, template); err == nil {
				return token, partition, nil
			}
		}
		failures = errors.Join(failures, err)
	}
	return "", partition, failures
}

func (m *Manager) leaseOn(ctx context.Context, board Board, template string) (string, devices.Device, error) {
	t, err := board.template(template)
	if err != nil {
		return "", devices.Device{}, err
	}
	splitByLeases := slices.ContainsFunc(m.state.Leases, func(l lease) bool { return l.place == board.place() && l.WasWhole })
	grant := func(d devices.Device) (string, devices.Device, error) {
		l := lease{place: board.place(), Token: rand.Text(), ID: d.Partition.ID, Template: d.Partition.Template, Since: time.Now(), WasWhole: splitByLeases || board.whole()}
		m.state.Leases = append(m.state.Leases, l)
		return l.Token, d, m.save()
	}
	count := 1
	if t.Together {
		// The first container splits the device as far as it goes, and later ones take the rest.
		count = cmp.Or(t.Yields, t.Most, 1)
		usage := m.Usage()
		for _, d := range board.Partitions {
			isSpare := splitByLeases && d.Partition.Template == t.Name && m.leaseOf(d) == nil
			if isSpare && !d.Lost() && usage.UserOf(board.Device, d) == "" {
				return grant(d)
			}
		}
	}
	steps, err := board.PlanCreate(t.Name, count)
	if err == nil {
		err = m.check(steps)
	}
	if err != nil {
		return "", devices.Device{}, err
	}
	// Until the lease is written, only this note leads to the partition.
	noted := len(m.state.Pending)
	m.state.Pending = append(m.state.Pending, board.creation(t.Name))
	made, err := m.createAll(ctx, board, steps)
	m.state.Pending = slices.Delete(m.state.Pending, noted, noted+1)
	if err != nil {
		return "", devices.Device{}, errors.Join(err, m.save())
	}
	return grant(made[0])
}

// Bind ties a lease to the container's first process, so that it ends with that process even if no hook says so.
func (m *Manager) Bind(token string, pid int) error {
	lock, err := m.lock()
	if err != nil {
		return err
	}
	defer lock.Close()
	at := slices.IndexFunc(m.state.Leases, func(l lease) bool { return l.Token == token && !l.Ended })
	if at < 0 {
		return errors.New("the partition that was made for this container is gone; create the container again")
	}
	if started := m.table.Started(pid); started != "" {
		m.state.Leases[at].PID, m.state.Leases[at].Started = pid, started
	}
	return m.save()
}

// Release ends a lease, and deletes its partition as soon as that can be done.
func (m *Manager) Release(ctx context.Context, token string) error {
	lock, err := m.lock()
	if err != nil {
		return err
	}
	defer lock.Close()
	for i := range m.state.Leases {
		if m.state.Leases[i].Token == token {
			m.state.Leases[i].Ended = true
		}
	}
	if err := m.save(); err != nil {
		return err
	}
	err = m.recoverLeftovers(ctx)
	return errors.Join(err, m.renewSpecs(ctx))
}

func (m *Manager) collect(ctx context.Context) {
	for _, l := range slices.Clone(m.state.Leases) {
		if !m.orphaned(l) {
			continue
		}
		if err := m.end(ctx, l); err != nil && !errors.Is(err, devices.ErrNoSuchDevice) {
			slog.Warn(fmt.Sprintf("a stopped container's partition of %s=%s stays for now: %v", l.Kind, l.Parent, err))
			continue
		}
		m.state.Leases = slices.DeleteFunc(m.state.Leases, func(other lease) bool { return other.Token == l.Token })
	}
}

func (m *Manager) end(ctx context.Context, l lease) error {
	board, err := m.Board(ctx, l.Kind, l.Parent)
	if err != nil {
		return err
	}
	ending := slices.DeleteFunc(slices.Clone(board.Partitions), func(d devices.Device) bool {
		return d.Partition.ID != l.ID || d.Partition.Template != l.Template
	})
	if board.together() && len(ending) > 0 {
		if slices.ContainsFunc(m.state.Leases, func(other lease) bool { return other.place == l.place && other.Token != l.Token }) {
			return nil
		}
		ending = board.Partitions
	}
	usage := m.Usage()
	for _, d := range ending {
		if user := usage.UserOf(board.Device, d); user != "" {
			return fmt.Errorf("%s is in use by %s", d.QualifiedName(), user)
		}
	}
	// If this is cut short after the lease is gone, the note still makes the device whole.
	noted := len(m.state.Pending)
	m.state.Pending = append(m.state.Pending, pending{place: l.place, Undo: true, WasWhole: l.WasWhole})
	err = m.remove(ctx, board, l.WasWhole, ending)
	m.state.Pending = slices.Delete(m.state.Pending, noted, noted+1)
	return err
}
