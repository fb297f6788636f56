package watch

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestLoop(t *testing.T) {
	every := func(step, until float64) (times []float64) {
		for at := step; at < until; at += step {
			times = append(times, at)
		}
		return times
	}
	// All times are seconds on a simulated clock.
	for _, test := range []struct {
		name        string
		events      []float64
		jobTakes    float64
		failsBefore float64
		want        []float64
	}{
		{name: "a quiet host gets one run", want: []float64{0}},
		{name: "a burst gets one more", events: every(0.03, 3.5), want: []float64{0, 5}},
		{name: "an event during a run is not lost", events: []float64{1.5}, jobTakes: 4, want: []float64{0, 6}},
		{name: "endless events do not starve the job", events: every(0.37, 25), want: []float64{0, 11, 22, 26}},
		{name: "a slow driver is retried", failsBefore: 10, want: []float64{0, 1, 3, 7, 15}},
		{name: "an event cuts the wait short", failsBefore: 18, events: []float64{18.5},
			want: []float64{0, 1, 3, 7, 15, 20}},
	} {
		t.Run(test.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				seconds := func(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }
				ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
				defer cancel()
				var events atomic.Int64
				for _, at := range test.events {
					time.AfterFunc(seconds(at), func() { events.Add(1) })
				}
				start := time.Now()
				var runs []float64
				loop(ctx, func() string { return fmt.Sprint(events.Load()) }, func() bool {
					runs = append(runs, time.Since(start).Seconds())
					time.Sleep(seconds(test.jobTakes))
					return runs[len(runs)-1] >= test.failsBefore
				})
				if !slices.Equal(runs, test.want) {
					t.Errorf("ran at %v, want %v", runs, test.want)
				}
			})
		})
	}
}

func TestFilesSeesAllButTheSkipped(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "cdi")
	state := func() string {
		var out strings.Builder
		describeFiles(&out, dir, func(name string) bool { return name == "own" })
		return out.String()
	}
	for _, step := range []struct {
		name, content string
		noticed       bool
	}{{"own", "", false}, {"other", "", true}, {"other", "longer", true}, {"own", "longer", false}} {
		before := state()
		if err := os.MkdirAll(dir, 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(filepath.Join(dir, step.name), []byte(step.content), 0o644); err != nil {
			t.Fatal(err)
		}
		if noticed := state() != before; noticed != step.noticed {
			t.Errorf("%+v: noticed is %v", step, noticed)
		}
	}
}
