package probe

import (
	"cmp"
	"log/slog"
	"reflect"
	"slices"
	"sync"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/internal/host"
)

// Listeners is for a program that runs for long. Some drivers tell of a fault only as an event, to a process that
// is running then. Probers that share a Listeners keep such back ends running, and remember the faults.
// That keeps the driver in use. The zero value is ready, and safe for concurrent use.
type Listeners struct {
	mutex   sync.Mutex
	runners map[string]listener
}

type listener struct {
	*runner
	host host.Host
}

// adopt gives a child the process that its kind had before, if it listens.
func (l *Listeners) adopt(c *child) {
	if _, listens := c.source.backend().(host.Listener); !listens {
		return
	}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	earlier, found := l.runners[c.source.Kind]
	if found && reflect.DeepEqual(earlier.host, c.source.Host) {
		c.runner = earlier.runner
		return
	}
	c.faults = &faultLog{problems: map[string][]string{}}
	if found {
		c.faults = earlier.faults
		go earlier.close() // the config has moved the driver
	}
	if l.runners == nil {
		l.runners = map[string]listener{}
	}
	l.runners[c.source.Kind] = listener{c.runner, c.source.Host}
}

// faultLog has the problems of each device, by its UUID. It outlasts a back end that crashes.
type faultLog struct {
	mutex    sync.Mutex
	problems map[string][]string
}

// update takes in new faults, and makes each device unhealthy that has had one, or whose parent has.
func (f *faultLog) update(news []host.Fault, all []devices.Device) {
	const mostPerDevice = 16
	f.mutex.Lock()
	defer f.mutex.Unlock()
	for _, fault := range news {
		if known := f.problems[fault.UUID]; !slices.Contains(known, fault.Problem) && len(known) < mostPerDevice {
			f.problems[fault.UUID] = append(known, fault.Problem)
			slog.Warn(fault.UUID + ": " + fault.Problem)
		}
	}
	byName := map[string][]string{}
	for i, d := range all {
		problems := f.problems[d.UUID]
		byName[d.Name] = problems
		if d.Partition != nil {
			problems = slices.Concat(byName[d.Partition.Parent], problems)
		}
		if len(problems) > 0 && !d.Lost() {
			all[i].Health = devices.HealthOf(slices.Concat(cmp.Or(d.Health, &devices.Health{}).Problems, problems))
		}
	}
}
