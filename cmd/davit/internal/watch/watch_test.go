package watch

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// All times are seconds on a simulated clock.
func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }

func TestOnChange(t *testing.T) {
	every := func(step, until float64) (times []float64) {
		for at := step; at < until; at += step {
			times = append(times, at)
		}
		return times
	}
	for _, test := range []struct {
		name     string
		events   []float64
		jobTakes float64
		want     []float64
	}{
		{name: "a quiet host gets one run", want: []float64{0}},
		{name: "a burst gets one more", events: every(0.03, 3.5), want: []float64{0, 5}},
		{name: "an event during a run is not lost", events: []float64{1.5}, jobTakes: 4, want: []float64{0, 6}},
		{name: "endless events do not starve the job", events: every(0.37, 25), want: []float64{0, 11, 22, 26}},
	} {
		t.Run(test.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
				defer cancel()
				var events atomic.Int64
				for _, at := range test.events {
					time.AfterFunc(seconds(at), func() { events.Add(1) })
				}
				start := time.Now()
				var runs []float64
				onChange(ctx, func() string { return fmt.Sprint(events.Load()) }, func() {
					runs = append(runs, time.Since(start).Seconds())
					time.Sleep(seconds(test.jobTakes))
				})
				if !slices.Equal(runs, test.want) {
					t.Errorf("ran at %v, want %v", runs, test.want)
				}
			})
		})
	}
}

func TestRetrier(t *testing.T) {
	for _, test := range []struct {
		name        string
		news, noise []float64
		failsBefore float64
		want        []float64
	}{
		{name: "a signal without news costs nothing", news: []float64{0, 9}, noise: []float64{5}, want: []float64{0, 9}},
		{name: "a slow driver is retried", news: []float64{0}, failsBefore: 10, want: []float64{0, 1, 3, 7, 15}},
		{name: "only news cuts the wait short", news: []float64{0, 18.5}, noise: []float64{4, 16}, failsBefore: 19,
			want: []float64{0, 1, 3, 7, 15, 18.5, 19.5}},
	} {
		t.Run(test.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				start := time.Now()
				now := func() float64 { return time.Since(start).Seconds() }
				var runs []float64
				var r retrier
				var mutex sync.Mutex
				var wake func()
				wake = func() {
					mutex.Lock()
					defer mutex.Unlock()
					r.run(slices.Contains(test.news, now()), func() bool {
						runs = append(runs, now())
						return now() >= test.failsBefore
					}, wake)
				}
				for _, at := range slices.Concat(test.news, test.noise) {
					time.AfterFunc(seconds(at), wake)
				}
				time.Sleep(time.Hour)
				mutex.Lock()
				defer mutex.Unlock()
				if !slices.Equal(runs, test.want) {
					t.Errorf("ran at %v, want %v", runs, test.want)
				}
			})
		})
	}
}
