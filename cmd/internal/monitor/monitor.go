// Package monitor owns the repeated sampling of devices for `davit top` and `davit metrics`, so that one
// hung driver does not hold up the others, and the Prometheus series that samples become.
package monitor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/probe"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/state/allocation"
	"github.com/davit-project/davit/internal/sys/procs"
)

// Sample is some kinds at one moment. It is what `davit top --json` prints.
type Sample struct {
	Version int `json:"version"`
	// Kinds are those that were asked. Each has either its Devices or one of the Failures.
	Kinds    []string          `json:"-"`
	Devices  []Measured        `json:"devices"`
	Failures []devices.Failure `json:"failures,omitempty"`

	// unreached are the cards that no driver answers for.
	unreached []devices.Device
	// drivers are those of the kinds that have Devices.
	drivers []devices.Kind
	// record is nil if no kind has needed it.
	record *allocation.Table
}

// Measured is a device with its metrics, if it has any.
type Measured struct {
	devices.Device
	Reading devices.Reading `json:"reading,omitzero"`
	Users   []User          `json:"users,omitempty"`
	Limits  []Limit         `json:"limits,omitempty"`
}

// User is a process on a device. Its Name may be any bytes.
type User struct {
	devices.Process
	Name      string `json:"name,omitempty"`
	Container string `json:"container,omitempty"`
	// Owner is its container, if the record of allocations has that.
	Owner *devices.Holder `json:"owner,omitempty"`
}

// OwnUsers returns each device's users, without those that one of its partitions lists too.
func (s Sample) OwnUsers() [][]User {
	type use struct {
		kind, card string
		pid        int
	}
	isOnPartition := map[use]bool{}
	for _, d := range s.Devices {
		for _, user := range d.Users {
			if d.Partition != nil {
				isOnPartition[use{d.Kind, d.Card(), user.PID}] = true
			}
		}
	}
	return lists.Map(s.Devices, func(d Measured) []User {
		return lists.Filter(d.Users, func(user User) bool { return !isOnPartition[use{d.Kind, d.Name, user.PID}] })
	})
}

// Monitor is safe for concurrent use. A kind has at most one sample under way, which callers share.
type Monitor struct {
	kinds []string
	take  func(kind string) Sample
	// running has a *sampling for each kind whose driver is being asked.
	running sync.Map
	// late has the *sampling of each kind whose last caller gave up on it.
	late sync.Map
}

// sampling is one kind's sample under way. The sample can be read once done is closed.
type sampling struct {
	started time.Time
	done    chan struct{}
	sample  Sample
}

func (s *sampling) isDone() bool {
	select {
	case <-s.done:
		return true
	default:
		return false
	}
}

// New returns a monitor of the prober's kinds. Samples run until ctx ends, also after their caller has given up,
// because cancelling one would end a back end that is only slow to start.
func New(ctx context.Context, prober *probe.Prober, root string) *Monitor {
	take := func(kind string) Sample { return measure(ctx, prober.Only([]string{kind}), root) }
	return &Monitor{kinds: prober.Kinds(), take: take}
}

// Sample gives each kind until timeout after its sample began. So a hung driver delays one call,
// and later ones not at all until its back end is replaced.
func (m *Monitor) Sample(timeout time.Duration) Sample {
	all := Sample{Version: 1, Kinds: m.kinds, Devices: []Measured{}}
	for i, s := range lists.Map(m.kinds, m.startOrJoin) {
		select {
		case <-s.done:
		case <-time.After(time.Until(s.started.Add(timeout))):
		}
		kind := m.kinds[i]
		if !s.isDone() {
			// A driver that is always too slow gives its last sample instead, but each of those only once.
			if earlier, found := m.late.Swap(kind, s); found {
				s = earlier.(*sampling)
			}
		} else {
			m.late.Delete(kind)
		}
		if !s.isDone() {
			message := fmt.Sprintf("its driver gave no answer within %s; see dmesg, or raise --timeout", timeout)
			all.Failures = append(all.Failures, devices.Failure{Kind: kind, Message: message})
			continue
		}
		all.Devices = append(all.Devices, s.sample.Devices...)
		all.Failures = append(all.Failures, s.sample.Failures...)
		all.unreached = append(all.unreached, s.sample.unreached...)
		all.record = cmp.Or(all.record, s.sample.record)
		all.drivers = append(all.drivers, s.sample.drivers...)
	}
	return all
}

func (m *Monitor) startOrJoin(kind string) *sampling {
	s := &sampling{started: time.Now(), done: make(chan struct{})}
	if earlier, isRunning := m.running.LoadOrStore(kind, s); isRunning {
		return earlier.(*sampling)
	}
	go func() {
		s.sample = m.take(kind)
		m.running.Delete(kind)
		close(s.done)
	}()
	return s
}

// measure samples a prober of one kind.
func measure(ctx context.Context, prober *probe.Prober, root string) Sample {
	inventory := prober.Inventory(ctx)
	sample := Sample{Failures: inventory.Failures, unreached: inventory.Unreached, drivers: inventory.Kinds}
	if len(inventory.Devices) == 0 {
		return sample
	}
	readings, err := prober.Measure(ctx, inventory.Devices)
	if err != nil {
		return Sample{Failures: []devices.Failure{devices.FailureOf(prober.Kinds()[0], err)}}
	}
	processes := procs.Below(root)
	record, _ := allocation.Open(root, processes).Read() // the inventory has warned of one that cannot be read
	sample.record = &record
	byName := map[string]devices.Reading{}
	for _, reading := range readings {
		byName[reading.Device] = reading
	}
	for _, device := range inventory.Devices {
		reading := byName[device.Name]
		users := usersOf(reading, record, processes)
		sample.Devices = append(sample.Devices, Measured{Device: device, Reading: reading, Users: users})
	}
	for _, kind := range inventory.Kinds {
		if err := addLimits(ctx, prober, kind, sample.Devices, processes); err != nil {
			return Sample{Failures: []devices.Failure{devices.FailureOf(kind.Name, err)}}
		}
	}
	return sample
}

// usersOf sums up a process that a driver lists once for each partition.
func usersOf(reading devices.Reading, record allocation.Table, processes procs.Table) []User {
	var users []User
	for _, p := range reading.Processes {
		at := slices.IndexFunc(users, func(u User) bool { return u.PID == p.PID })
		if at < 0 {
			user := User{Process: p, Name: processes.Name(p.PID), Container: processes.Container(p.PID)}
			if owner, found := OwnerOf(p.PID, record, processes); found {
				user.Container = owner.Container
				user.Owner = new(owner.Holder())
			}
			users = append(users, user)
		} else if p.MemoryBytes != nil && users[at].MemoryBytes != nil {
			users[at].MemoryBytes = new(*users[at].MemoryBytes + *p.MemoryBytes)
		}
	}
	return users
}
