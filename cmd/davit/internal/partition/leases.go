package partition

import (
	"cmp"
	"strconv"
	"time"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/state/allocation"
	"github.com/davit-project/davit/internal/state/partitionstate"
	"github.com/davit-project/davit/internal/sys/procs"
)

// This file moves the leases that partitions.json may still have into the record of allocations.

// leaseTime is how long a lease waits for its container to be created.
const leaseTime = 5 * time.Minute

// adoptLeases needs the lock of their kinds.
func (m *Manager) adoptLeases() error {
	if len(m.journal.Leases) == 0 {
		return nil
	}
	for _, l := range m.journal.Leases {
		if l.WasWhole {
			m.borrow(devices.Device{Kind: l.Kind, Name: l.Parent})
		}
		if err := m.allocations.Adopt(m.entryOf(l)); err != nil {
			return err
		}
	}
	m.journal.Leases = nil
	return m.save()
}

// entryOf has to work out which boot a lease is of, because it does not say.
func (m *Manager) entryOf(l partitionstate.Lease) allocation.Entry {
	observer := m.processes.Observer()
	part := devices.Device{Kind: l.Kind, Name: l.Parent + ":" + l.ID, Partition: &devices.Partition{Parent: l.Parent, ID: l.ID}}
	e := allocation.Entry{
		Stage: allocation.Running, Token: l.Token, Since: l.Since, Partition: l.Partition(),
		Devices: []allocation.Device{allocation.DeviceOf(part).With(allocation.Shared)},
	}
	if l.PID == 0 {
		// No engine is known, so only the time ends this reservation.
		e.Stage = allocation.Reserved
		e.Until = l.Since.Add(leaseTime)
		e.Process, _ = observer.Identify(1)
	} else {
		started, _ := strconv.ParseInt(l.Started, 10, 64)
		e.Process = procs.Process{PID: l.PID, Started: started, Boot: observer.Boot}
		e.Container = cmp.Or(m.processes.Container(l.PID), allocation.UnknownID)
	}
	if (l.PID == 0 || !observer.Runs(e.Process)) && m.processes.IsBeforeBoot(l.Since) {
		e.Process.Boot = "earlier"
	}
	if l.Ended {
		e.Process.PID = 0
	}
	return e
}
