package cli

import (
	"fmt"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/davit-project/davit/cmd/davit/internal/partition"
	"github.com/davit-project/davit/internal/text"
)

func resetCommand() *cli.Command {
	return &cli.Command{
		Name:      "reset",
		Usage:     "reset a card that nobody uses, apply its layout, and check its health",
		ArgsUsage: "DEVICE",
		Flags: append([]cli.Flag{
			boolFlag("dry-run", "print the plan and change nothing"),
			&cli.DurationFlag{Name: "timeout", Value: 5 * time.Minute,
				Usage: "wait `TIME` for the reset, and as long again for the card to come back"},
		}, specFlags()...),
		Action: resetCard,
	}
}

func resetCard(c *cli.Context) error {
	if c.NArg() != 1 {
		return usagef(c, "name one card, as `davit list` shows it")
	}
	if c.Duration("timeout") <= 0 {
		return usagef(c, "--timeout takes a time above 0, such as 10m")
	}
	kind, name, err := splitDevice(c, c.Args().First())
	if err != nil {
		return err
	}
	say := func(step string) { fmt.Fprintln(c.App.Writer, text.Line(step)) }
	return changePartitions(c, func(m *partition.Manager) error {
		return m.Reset(c.Context, kind, name, c.Duration("timeout"), say)
	})
}
