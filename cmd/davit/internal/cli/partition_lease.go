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
)

// leaseCommands are called by the hook and the wrapper. A lease is a partition that lasts as long as one container.
func leaseCommands() []*cli.Command {
	return []*cli.Command{
		{Name: "lease", Hidden: true, ArgsUsage: "KIND TEMPLATE NAME...", Flags: specFlags(), Action: leasePartition},
		{Name: "bind", Hidden: true, ArgsUsage: "TOKEN", Action: bindLease},
		{Name: "release", Hidden: true, ArgsUsage: "TOKEN", Flags: specFlags(), Action: releaseLease},
	}
}

// leasePartition prints the lease's token and the name of its partition.
func leasePartition(c *cli.Context) error {
	if c.NArg() < 3 {
		return usagef(c, "name a kind, a template and devices")
	}
	// The hook's death comes as a signal, or as a broken pipe.
	ctx, stop := signal.NotifyContext(c.Context, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	defer stop()
	return changePartitions(c, func(m *partition.Manager) error {
		grant, err := m.Lease(ctx, c.Args().Get(0), c.Args().Slice()[2:], c.Args().Get(1))
		if grant.Token == "" {
			return err
		}
		unheard := context.Cause(ctx)
		if unheard == nil {
			_, unheard = fmt.Fprintln(c.App.Writer, grant.Token, grant.Device)
		}
		if unheard != nil {
			return errors.Join(unheard, m.Release(c.Context, grant.Token))
		}
		return err
	})
}

// bindLease is a createRuntime hook, which gets the container's state on standard input.
func bindLease(c *cli.Context) error {
	const maxStateBytes = 16 << 20
	var state struct{ PID int }
	if err := json.NewDecoder(io.LimitReader(c.App.Reader, maxStateBytes)).Decode(&state); err != nil {
		return fmt.Errorf("cannot read the container's state: %w", err)
	}
	return withManager(c, partition.Options{}, func(m *partition.Manager) error {
		return m.Bind(c.Args().First(), state.PID)
	})
}

// releaseLease is a poststop hook.
func releaseLease(c *cli.Context) error {
	return changePartitions(c, func(m *partition.Manager) error { return m.Release(c.Context, c.Args().First()) })
}
