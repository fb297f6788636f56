package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"

	"github.com/urfave/cli/v2"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/app/partition"
)

// leaseCommands are called by the hook and the runtime, for a container that asks for a template.
func leaseCommands() []*cli.Command {
	return []*cli.Command{
		{Name: "lease", Hidden: true, ArgsUsage: "KIND TEMPLATE NAME...", Flags: specFlags(), Action: leasePartition},
		{Name: "bind", Hidden: true, ArgsUsage: "TOKEN", Action: bindLease},
		{Name: "release", Hidden: true, ArgsUsage: "TOKEN", Flags: specFlags(), Action: releaseLease},
	}
}

// leasePartition prints the lease's token and a name of its partition that no other deletion changes.
func leasePartition(c *cli.Context) error {
	if c.NArg() < 3 {
		return usagef(c, "name a kind, a template and devices")
	}
	return changePartitions(c, func(m *partition.Manager) error {
		token, device, err := m.Lease(c.Context, c.Args().Get(0), c.Args().Slice()[2:], c.Args().Get(1))
		if token != "" {
			fmt.Fprintln(c.App.Writer, token, cmp.Or(devices.SafeName(device.UUID), device.Name))
		}
		return err
	})
}

// bindLease is a createRuntime hook.
func bindLease(c *cli.Context) error {
	var state struct{ PID int }
	if err := json.NewDecoder(io.LimitReader(c.App.Reader, 1<<24)).Decode(&state); err != nil {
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
