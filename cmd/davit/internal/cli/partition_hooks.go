package cli

import (
	"encoding/json"
	"fmt"
	"io"

	"github.com/urfave/cli/v2"

	"github.com/davit-project/davit/cmd/davit/internal/partition"
)

// containerCommands are hooks of a container that has a partition of its own. Containers store their command lines.
func containerCommands() []*cli.Command {
	return []*cli.Command{
		{Name: "bind", Hidden: true, ArgsUsage: "TOKEN", Action: bindPartition},
		{Name: "release", Hidden: true, ArgsUsage: "TOKEN", Flags: specFlags(), Action: releasePartition},
	}
}

// bindPartition is the createRuntime hook by which a stored container does what `davit-hook enter` does.
func bindPartition(c *cli.Context) error {
	const maxStateBytes = 16 << 20
	var state struct {
		ID  string
		PID int
	}
	if err := json.NewDecoder(io.LimitReader(c.App.Reader, maxStateBytes)).Decode(&state); err != nil {
		return fmt.Errorf("cannot read the container's state: %w", err)
	}
	return withManager(c, partition.Options{}, func(m *partition.Manager) error {
		return m.Bind(c.Context, c.Args().First(), state.ID, state.PID)
	})
}

// releasePartition is a poststop hook.
func releasePartition(c *cli.Context) error {
	return changePartitions(c, func(m *partition.Manager) error { return m.Release(c.Context, c.Args().First()) })
}
