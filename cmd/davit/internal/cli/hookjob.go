package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os/signal"
	"slices"
	"syscall"

	"github.com/urfave/cli/v2"

	"github.com/davit-project/davit/cmd/davit/internal/partition"
	"github.com/davit-project/davit/cmd/internal/generate"
	"github.com/davit-project/davit/cmd/internal/topology"
	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/probe"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/state/holds"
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
	answer := func(reserved []devices.Device) error {
		return json.NewEncoder(c.App.Writer).Encode(hookcall.Result{
			Devices: lists.Map(reserved, holds.DeviceOf),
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
		return answer(nil)
	}
	if err := errors.Join(c.Set("root", job.Host.Root), c.Set("config", job.Host.ConfigFile)); err != nil {
		return err
	}
	switch {
	case job.Choose != nil:
		return chooseFree(c, *job.Choose, answer)
	case job.Split != nil:
		return splitFor(c, *job.Split, generate.Dir(job.Host.SpecDir), answer)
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

func chooseFree(c *cli.Context, job hookcall.ChooseJob, answer func([]devices.Device) error) error {
	engine, err := holds.ProcessOf(job.Engine)
	if err != nil {
		return err
	}
	return withHost(c, probe.Options{Kinds: []string{string(job.Kind)}}, func(h host) error {
		inventory := h.Inventory(c.Context)
		graph := topology.Survey(c.Context, h.Prober, &inventory)
		if len(inventory.Failures) > 0 {
			return reportFailures(c, inventory.Failures)
		}
		// Asking the driver takes long, so it comes before the lock.
		userOf, err := usersOf(c, h, inventory.Devices)
		if err != nil {
			return err
		}
		wish := topology.Wish{Count: job.Count, UserOf: func(parent, d devices.Device) string {
			if slices.ContainsFunc(job.Beside, d.AnswersTo) {
				return "this container"
			}
			return userOf(parent, d)
		}}
		chosen, err := graph.Reserve(holds.Default, engine, job.Token, wish, inventory.Devices)
		if err != nil {
			return err
		}
		return answer(chosen)
	})
}

func splitFor(c *cli.Context, job hookcall.SplitJob, specDir generate.Dir, answer func([]devices.Device) error) error {
	// The hook's death comes as a signal, or as a broken pipe.
	ctx, stop := signal.NotifyContext(c.Context, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	defer stop()
	return withManager(c, partition.Options{SpecDir: specDir}, func(m *partition.Manager) error {
		made, err := m.Lease(ctx, job.Token, string(job.Kind), job.Parents, job.Template)
		if err == nil {
			err = context.Cause(ctx)
		}
		if err == nil {
			err = answer([]devices.Device{made})
		}
		if err != nil && made.Name != "" {
			return errors.Join(err, m.Release(c.Context, job.Token))
		}
		return err
	})
}
