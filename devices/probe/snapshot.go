package probe

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/internal/host"
)

var (
	snapshot = define("snapshot", effect(devices.Snapshotter.Snapshot))
	resume   = define("resume", effect(devices.Snapshotter.Resume))

	prepareSnapshot = define("prepare a snapshot", func(b devices.Backend, w devices.Workload) (devices.Workload, error) {
		if preparer, ok := b.(host.SnapshotPreparer); ok {
			return preparer.PrepareSnapshot(w)
		}
		return w, nil
	})
)

// Snapshot asks a kind's devices.Snapshotter. If that crashes, runs out of time or outlasts ctx, a new one resumes
// the workload before Snapshot returns.
func (p *Prober) Snapshot(ctx context.Context, kind string, w devices.Workload) error {
	c, err := p.child(kind)
	if err != nil {
		return err
	}
	if w, err = prepareSnapshot.call(ctx, c, w); err != nil {
		return err
	}
	_, err = snapshot.call(ctx, c, w)
	if answer := new(remoteError); err == nil || errors.As(err, &answer) {
		return err
	}
	if ctx.Err() != nil {
		err = errors.New("it was interrupted")
	}
	// Bringing memory back takes about as long as parking it did, so the same timeout would cut this short too.
	patient := *c
	patient.timeout *= 10
	if killed, found := abandoned.Load(c.key()); found {
		select {
		case <-killed.(*process).exited:
		case <-time.After(patient.timeout):
		}
	}
	if _, undoErr := resume.call(context.WithoutCancel(ctx), &patient, w); undoErr != nil {
		return fmt.Errorf("%w. Processes may be locked until `davit resume` succeeds, which has failed: %w", err, undoErr)
	}
	return fmt.Errorf("%w. The snapshot has been undone", err)
}

// Resume asks a kind's devices.Snapshotter.
func (p *Prober) Resume(ctx context.Context, kind string, w devices.Workload) error {
	return tell(ctx, p, kind, resume, w)
}
