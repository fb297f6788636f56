// Package monitor samples every kind's devices again and again, for top and for Prometheus.
package monitor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/probe"
	"github.com/davit-project/davit/internal/sys/procs"
)

// Sample is one kind at one moment. With Err it has nothing else.
type Sample struct {
	Kind    string
	Devices []Measured
	Err     error
}

// Measured is a device with its figures, if it has any.
type Measured struct {
	Device  devices.Device
	Reading devices.Reading
	Users   []User
}

// User is a process on a device. Its Name may be any bytes.
type User struct {
	devices.Process
	Name, Container string
}

// Monitor is safe for concurrent use. A kind has at most one sample under way, which callers share.
type Monitor struct {
	prober *probe.Prober
	table  procs.Table
	life   context.Context
	end    context.CancelFunc

	mutex   sync.Mutex
	flights map[string]*flight
}

type flight struct {
	started time.Time
	done    chan struct{}
	sample  Sample
}

// New returns a monitor of the prober's kinds, which takes the prober over.
func New(prober *probe.Prober, table procs.Table) *Monitor {
	life, end := context.WithCancel(context.Background())
	return &Monitor{prober: prober, table: table, life: life, end: end, flights: map[string]*flight{}}
}

// Close ends the back ends without waiting for one that hangs.
func (m *Monitor) Close() {
	m.end()
	m.prober.Close()
}

// Sample gives each kind until patience after its sample began. So a hung driver delays one call,
// and later ones not at all until its back end is replaced.
func (m *Monitor) Sample(patience time.Duration) []Sample {
	kinds := m.prober.Kinds()
	flights := make([]*flight, len(kinds))
	for i, kind := range kinds {
		flights[i] = m.join(kind)
	}
	samples := make([]Sample, len(kinds))
	for i, f := range flights {
		select {
		case <-f.done:
		case <-time.After(time.Until(f.started.Add(patience))):
		}
		select {
		case <-f.done:
			samples[i] = f.sample
		default:
			samples[i] = Sample{Kind: kinds[i], Err: fmt.Errorf("its driver gave no answer within %s; see dmesg, or raise --timeout", patience)}
		}
	}
	return samples
}

func (m *Monitor) join(kind string) *flight {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.flights[kind] == nil {
		f := &flight{started: time.Now(), done: make(chan struct{})}
		m.flights[kind] = f
		go func() {
			f.sample = m.take(kind)
			m.mutex.Lock()
			defer m.mutex.Unlock()
			delete(m.flights, kind)
			close(f.done)
		}()
	}
	return m.flights[kind]
}

// take outlives an impatient caller: ending the call would end a back end that is only slow to start.
func (m *Monitor) take(kind string) Sample {
	inventory := m.prober.Only([]string{kind}).Inventory(m.life)
	if len(inventory.Failures) > 0 {
		return Sample{Kind: kind, Err: errors.New(inventory.Failures[0].Message)}
	}
	readings, err := m.prober.Measure(m.life, inventory.Devices)
	if err != nil {
		return Sample{Kind: kind, Err: err}
	}
	sample := Sample{Kind: kind}
	for _, device := range inventory.Devices {
		measured := Measured{Device: device}
		if at := slices.IndexFunc(readings, func(r devices.Reading) bool { return r.Device == device.Name }); at >= 0 {
			measured.Reading, measured.Users = readings[at], m.users(readings[at].Processes)
		}
		sample.Devices = append(sample.Devices, measured)
	}
	return sample
}

// users sums up a process that a driver lists once for each partition.
func (m *Monitor) users(processes []devices.Process) []User {
	var users []User
	for _, p := range processes {
		at := slices.IndexFunc(users, func(u User) bool { return u.PID == p.PID })
		if at < 0 {
			users = append(users, User{p, m.table.Name(p.PID), m.table.Container(p.PID)})
		} else if p.MemoryBytes != nil && users[at].MemoryBytes != nil {
			*users[at].MemoryBytes += *p.MemoryBytes
		}
	}
	return users
}
