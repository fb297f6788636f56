// Package watch owns the service that keeps specs up to date: what counts as a change of the host,
// when generate runs after one, and when the config's partition layouts are applied.
package watch

import (
	"context"
	"time"
)

const (
	// interval is the time between looks, and the quiet time that ends a burst.
	interval = time.Second
	// longestBurst keeps a host that never comes to rest from putting the job off for ever.
	longestBurst = 10 * time.Second
	longestRetry = 5 * time.Minute
)

// loop runs job until ctx ends: at once, once for each burst of changes, again if the host changed while the job
// ran, and again after a failure. Any change in what state returns is a change. job reports whether it succeeded.
func loop(ctx context.Context, state func() string, job func() bool) {
	retry := interval
	seen := state() // from before the job, so that a change during the job is not missed
	for {
		var due time.Time // the job runs again then at the latest, if it is set
		if job() {
			retry = interval
		} else {
			due = time.Now().Add(retry)
			retry = min(2*retry, longestRetry)
		}
		for inBurst := false; due.IsZero() || time.Now().Before(due); {
			select {
			case <-ctx.Done():
				return
			case <-time.After(interval):
			}
			before := seen
			seen = state()
			if seen == before && inBurst {
				break
			}
			if seen != before && !inBurst {
				inBurst = true
				due = time.Now().Add(longestBurst)
				retry = interval
			}
		}
	}
}
