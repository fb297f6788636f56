// Package watch repeats a job whenever a host changes: once for a burst of changes,
// again if the host changed while the job ran, and again after a failure.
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

// Loop runs job at once, and then as the package says, until ctx ends. Any change in what
// state returns is a change of the host. job reports whether it succeeded.
func Loop(ctx context.Context, state func() string, job func() bool) {
	ticks := time.NewTicker(interval)
	defer ticks.Stop()
	retry := interval
	for seen := state(); ; {
		// seen is from before the job, so that a change during the job is not missed.
		var due time.Time
		if job() {
			retry = interval
		} else {
			due, retry = time.Now().Add(retry), min(2*retry, longestRetry)
		}
		ticks.Reset(interval)
		for inBurst := false; ; {
			select {
			case <-ctx.Done():
				return
			case <-ticks.C:
			}
			now := state()
			changed := now != seen
			if seen = now; changed && !inBurst {
				inBurst, due, retry = true, time.Now().Add(longestBurst), interval
			}
			if inBurst && !changed || !due.IsZero() && !time.Now().Before(due) {
				break
			}
		}
	}
}
