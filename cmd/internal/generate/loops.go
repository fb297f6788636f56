package generate

import (
	"sync"

	"github.com/davit-project/davit/internal/text/devicename"
)

// Loops is the probe loop of `davit generate`, the service and davit-kube. Each kind's probes run one after another,
// so an earlier answer never overtakes a later one. Kinds run side by side, so a hung driver holds up no other kind.
// The zero value is ready, and safe for concurrent use.
type Loops struct {
	mutex sync.Mutex
	// next has an entry for each kind whose loop is running.
	next map[devicename.Kind]round
}

// round is a job that has yet to start, and the callers that wait for it.
type round struct {
	job     func(devicename.Kind)
	callers []*sync.WaitGroup
}

// Run calls job for each kind, as soon as the kind's current job has ended. A job that is still waiting for that
// is replaced by this one. The channel is closed once every kind has ended a job that began after this call.
func (l *Loops) Run(kinds []devicename.Kind, job func(devicename.Kind)) <-chan struct{} {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.next == nil {
		l.next = map[devicename.Kind]round{}
	}
	var caller sync.WaitGroup
	caller.Add(len(kinds))
	for _, kind := range kinds {
		waiting, isRunning := l.next[kind]
		l.next[kind] = round{job, append(waiting.callers, &caller)}
		if !isRunning {
			go l.loop(kind)
		}
	}
	ended := make(chan struct{})
	go func() {
		caller.Wait()
		close(ended)
	}()
	return ended
}

func (l *Loops) loop(kind devicename.Kind) {
	for r := l.take(kind); r.job != nil; r = l.take(kind) {
		r.job(kind)
		for _, caller := range r.callers {
			caller.Done()
		}
	}
}

// take returns the kind's next round. If there is none, the loop counts as ended.
func (l *Loops) take(kind devicename.Kind) round {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	r := l.next[kind]
	l.next[kind] = round{}
	if r.job == nil {
		delete(l.next, kind)
	}
	return r
}
