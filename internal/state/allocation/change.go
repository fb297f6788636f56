package allocation

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/sys/procs"
)

// This file has the ways in which an entry comes, moves on to its next stage, and goes.

// How long a reservation lasts without a sign that the engine is still creating its container.
// Where the container's ID is not known, there can be no such sign.
const (
	reservationTime          = 20 * time.Second
	anonymousReservationTime = 2 * time.Minute
)

// ErrPartitionGone refuses a container whose partition was deleted before it started.
var ErrPartitionGone = errors.New("the partition that was made for this container is gone; create the container again")

// Enter records a container whose first process has this ID, with all of its devices, or says why it must not start.
// It takes over the reservations that have the entry's token.
func (r Record) Enter(e Entry, pid int) (err error) {
	e.Stage = Running
	e.Since = time.Now().UTC()
	e.Devices = Merge(e.Devices)
	isPlain := e.Token == "" && len(e.Shares) == 0 &&
		!slices.ContainsFunc(e.Devices, func(d Device) bool { return d.Use.rank() > Shared.rank() })
	if e.Process, err = r.observer.Identify(pid); err != nil && !isPlain {
		return fmt.Errorf("cannot find the container's first process in /proc: %w", err)
	}
	if isPlain {
		return r.enterPlain(e)
	}
	return r.locked(func(table Table) error { return r.enterLocked(e, table) })
}

// Leftovers returns the partitions that have outlasted their containers.
func (r Record) Leftovers() []Partition {
	table, _, _ := r.read(r.partitions)
	return lists.Map(table.Leftovers, func(e Entry) Partition { return *e.Partition })
}

// enterPlain is for a container that keeps nobody out. It waits for no lock, which any user could hold, and reads only
// root's entries that keep others out. It writes first and then looks for those, and whoever writes one of those
// looks again afterwards, so at least one of the two sees the other.
func (r Record) enterPlain(e Entry) error {
	r.sweepSome()
	_ = r.write(&e) // a record that cannot be written is no reason to keep a shared device from a container
	table, _, _ := r.read(r.exclusive, r.partitions)
	err := table.Without(func(other Entry) bool { return other.Process.Is(e.Process) }).refusal(e.Devices)
	if err != nil {
		remove(e.files)
	}
	return err
}

func (r Record) enterLocked(e Entry, table Table) error {
	isOwn := func(other Entry) bool {
		return other.Process.Is(e.Process) || e.Token != "" && other.Stage == Reserved && other.Token == e.Token
	}
	if err := table.Without(isOwn).refusal(e.Devices); err != nil {
		return err
	}
	for _, other := range table.Entries {
		if !isOwn(other) && len(lists.Without(e.Shares, other.Shares)) < len(e.Shares) {
			return fmt.Errorf("its claim's share of memory is in use by %s, and two containers could take twice that; "+
				"give each container a claim or a request of its own", other)
		}
	}
	// A partition whose reservation has run out is still the container's, as long as nobody has begun to delete it.
	isForThis := func(left Entry) bool { return e.Token != "" && left.Token == e.Token }
	for _, own := range append(lists.Filter(table.Entries, isOwn), lists.Filter(table.Leftovers, isForThis)...) {
		e.files = append(e.files, own.files...)
		e.Partition = cmp.Or(e.Partition, own.Partition)
		e.Devices = Merge(slices.Concat(own.Devices, e.Devices))
	}
	if e.Partition == nil && e.NeedsPartition {
		return ErrPartitionGone
	}
	if err := r.write(&e); err != nil || !e.isExclusive() {
		return err
	}
	// A plain start may have come since the lock was taken. If the start is refused, the entry ends with its process.
	table, err := r.Read()
	if err != nil {
		return err
	}
	return table.Without(isOwn).refusal(e.Devices)
}

// Reservation names a container that is still to be created.
type Reservation struct {
	Token string
	// Container is its ID, if the engine has told it.
	Container string
	// Engine is the process that goes on to create it.
	Engine int
}

// Reserve keeps what choose returns for a container, which is devices and may be a partition.
// No other choice, take or split comes between the table that choose sees and the reservation.
func (r Record) Reserve(reservation Reservation, choose func(Table) ([]Device, *Partition, error)) (err error) {
	now := time.Now().UTC()
	e := Entry{Stage: Reserved, Container: reservation.Container, Token: reservation.Token, Since: now}
	e.Until = now.Add(reservationTime)
	if e.Container == "" {
		e.Until = now.Add(anonymousReservationTime)
	}
	if e.Process, err = r.observer.Identify(reservation.Engine); err != nil {
		return fmt.Errorf("the engine has given up: %w", err)
	}
	return r.locked(func(table Table) error {
		// An engine starts a container once at a time, so its earlier attempt has failed.
		isEarlierAttempt := func(other Entry) bool {
			return other.Stage == Reserved && e.Container != "" && other.Container == e.Container && other.Token != e.Token
		}
		for _, earlier := range lists.Filter(table.Entries, isEarlierAttempt) {
			if err := r.end(earlier); err != nil {
				return err
			}
		}
		if e.Devices, e.Partition, err = choose(table.Without(isEarlierAttempt)); err != nil {
			return err
		}
		return r.write(&e)
	})
}

// End ends the entries with a token, whose container has stopped or will not be created.
func (r Record) End(token string) error {
	return r.locked(func(table Table) error {
		for _, e := range lists.Filter(table.Entries, func(e Entry) bool { return token != "" && e.Token == token }) {
			if err := r.end(e); err != nil {
				return err
			}
		}
		return nil
	})
}

// end removes an entry, or leaves it without a process if it has a partition.
func (r Record) end(e Entry) error {
	if e.Partition == nil {
		remove(e.files)
		return nil
	}
	e.Process = procs.Process{Boot: r.observer.Boot}
	return r.write(&e)
}

// ForgetPartitions takes the partitions that no longer exist out of the record.
func (r Record) ForgetPartitions(isGone func(Entry) bool) error {
	return r.locked(func(table Table) error {
		for _, e := range lists.Filter(table.WithPartitions(), isGone) {
			e.Partition = nil
			if e.Stage != Running || !r.lives(e) {
				remove(e.files)
			} else if err := r.write(&e); err != nil {
				return err
			}
		}
		return nil
	})
}

// Adopt adds an entry that an earlier release kept elsewhere, unless the record has its token.
func (r Record) Adopt(e Entry) error {
	return r.locked(func(table Table) error {
		if slices.ContainsFunc(table.WithPartitions(), func(known Entry) bool { return known.Token == e.Token }) {
			return nil
		}
		return r.write(&e)
	})
}

// StartPartitioning keeps every container from some devices until end is called, or this process ends.
// It returns the record without this process's own changes, for the caller to see who has the devices already.
// end is never nil.
func (r Record) StartPartitioning(of []Device) (others Table, end func(), err error) {
	e := Entry{Stage: Partitioning, Devices: of, Since: time.Now().UTC()}
	if e.Process, err = r.observer.Identify(r.processes.Self()); err != nil {
		return others, func() {}, err
	}
	end = func() { remove(e.files) }
	err = r.locked(func(Table) error {
		if err := r.write(&e); err != nil {
			return err
		}
		// A plain start may have come since the lock was taken.
		others, err = r.Read()
		return err
	})
	isOwn := func(other Entry) bool { return other.Stage == Partitioning && other.Process.Is(e.Process) }
	return others.Without(isOwn), end, err
}
