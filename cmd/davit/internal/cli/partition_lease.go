package cli

import (
	"encoding/json"
	"fmt"
	"io"

	"github.com/urfave/cli/v2"

	"github.com/davit-project/davit/cmd/davit/internal/partition"
)

// leaseCommands are called by the hook and the wrapper. A lease is a partition that lasts as long as one container.
func leaseCommands() []*cli.Command {
	return []*cli.Command{
		{Name: "bind", Hidden: true, ArgsUsage: "TOKEN", Action: bindLease},
		{Name: "release", Hidden: true, ArgsUsage: "TOKEN", Flags: specFlags(), Action: releaseLease},
	}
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
