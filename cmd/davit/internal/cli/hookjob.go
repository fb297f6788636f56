package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os/signal"
	"syscall"

	"github.com/urfave/cli/v2"

	"github.com/davit-project/davit/cmd/davit/internal/partition"
	"github.com/davit-project/davit/cmd/internal/generate"
	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/state/allocation"
)

// hookJobCommand does for the hook and the wrapper whatever needs a vendor's library.
func hookJobCommand() *cli.Command {
	return &cli.Command{Name: hookcall.JobCommand, Hidden: true, Action: runHookJob}
}

func runHookJob(c *cli.Context) error {
	const maxJobBytes = 16 << 20
	var job hookcall.Job
	if err := json.NewDecoder(io.LimitReader(c.App.Reader, maxJobBytes)).Decode(&job); err != nil {
		return fmt.Errorf("cannot read the job from standard input: %w; only davit-hook calls this command", err)
	}
	answer := func(use allocation.Use, reserved ...devices.Device) error {
		return json.NewEncoder(c.App.Writer).Encode(hookcall.Result{
			Devices: allocation.DevicesOf(reserved, use),
			Names: lists.Map(reserved, func(d devices.Device) string {
				if d.Partition != nil && d.UUID != "" {
					return devices.SafeName(d.UUID)
				}
				return d.Name
			}),
		})
	}
	if job.Limit != nil {
		if err := setMemoryLimits(c.Context, *job.Limit); err != nil {
			return err
		}
		awaitChildren()
		return answer("")
	}
	if err := errors.Join(c.Set("root", job.Host.Root), c.Set("config", job.Host.ConfigFile)); err != nil {
		return err
	}
	switch {
	case job.Choose != nil:
		chosen, err := chooseFree(c, job.Host, *job.Choose)
		if err != nil {
			return err
		}
		return answer(allocation.Chosen, chosen...)
	case job.Split != nil:
		return splitFor(c, job.Host, *job.Split, func(made devices.Device) error { return answer(allocation.Shared, made) })
	default:
		return errors.New("the job is empty; install the same release of davit and davit-hook")
	}
}

// awaitChildren returns when the back end has ended. This command may run in the container's PID namespace,
// where the container's own program would inherit a child that is left.
func awaitChildren() {
	for {
		if _, err := syscall.Wait4(-1, nil, 0, nil); err != nil && !errors.Is(err, syscall.EINTR) {
			return
		}
	}
}

func splitFor(c *cli.Context, on hookcall.Host, job hookcall.SplitJob, answer func(devices.Device) error) error {
	// The hook's death comes as a signal, or as a broken pipe.
	ctx, stop := signal.NotifyContext(c.Context, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	defer stop()
	return withManager(c, partition.Options{SpecDir: generate.Dir(on.SpecDir)}, func(m *partition.Manager) error {
		made, err := m.SplitFor(ctx, job, on.ReleaseArgs(job.Token))
		if err == nil {
			err = context.Cause(ctx)
		}
		if err == nil {
			err = answer(made)
		}
		if err != nil && made.Name != "" {
			return errors.Join(err, m.Release(c.Context, job.Token))
		}
		return err
	})
}
