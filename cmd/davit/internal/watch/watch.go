// Package watch is the service that keeps specs up to date: what counts as a change of the host, which kinds it
// concerns, when the config's partition layouts are applied, and when a boot may go on.
package watch

import (
	"context"
	"time"
)

const (
	// interval is the time between checks of the host, and the quiet time that ends a burst.
	interval = time.Second
	// longestBurst keeps a host that never comes to rest from putting the job off for ever.
	longestBurst = 10 * time.Second
	longestRetry = 5 * time.Minute
)

// onChange runs job until ctx ends: at once, once for each burst of changes, and again if the host changed while
// the job ran. Any change in what state returns is a change.
func onChange(ctx context.Context, state func() string, job func()) {
	seen := state() // from before the job, so that a change during the job is not missed
	for {
		job()
		var due time.Time // the end of the burst at the latest, once one has begun
		for due.IsZero() || time.Now().Before(due) {
			select {
			case <-ctx.Done():
				return
			case <-time.After(interval):
			}
			before := seen
			seen = state()
			if seen == before && !due.IsZero() {
				break
			}
			if seen != before && due.IsZero() {
				due = time.Now().Add(longestBurst)
			}
		}
	}
}

// retrier runs a job after a change, and after a failure with longer and longer pauses.
type retrier struct {
	pause time.Duration
	// due is the time of the next attempt. It is zero unless the last one failed.
	due time.Time
}

// run calls job if something has changed or an attempt is due. job reports whether it succeeded.
// If it did not, wake is called when run should be called again.
func (r *retrier) run(hasChanged bool, job func() bool, wake func()) {
	if hasChanged {
		r.pause = interval
	} else if r.due.IsZero() || time.Now().Before(r.due) {
		return
	}
	r.due = time.Time{}
	if !job() {
		r.due = time.Now().Add(r.pause)
		time.AfterFunc(r.pause, wake)
		r.pause = min(2*r.pause, longestRetry)
	}
}
