package cli

import (
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/davit-project/davit/devices/probe"
	"github.com/davit-project/davit/internal/app/partition"
	"github.com/davit-project/davit/internal/app/topology"
	"github.com/davit-project/davit/internal/text/quantity"
)

func pickCommand() *cli.Command {
	return &cli.Command{
		Name:  "pick",
		Usage: "print --device flags for the best-connected healthy devices",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "kind", Usage: "pick devices of `KIND`", DefaultText: "the host's only kind"},
			&cli.IntFlag{Name: "count", Value: 1, Usage: "pick `N` devices"},
			&cli.StringFlag{Name: "min-memory", Usage: "only devices with at least `SIZE` of memory, such as 40GiB"},
			&cli.BoolFlag{Name: "idle", Usage: "only devices that no process uses and no container has"},
		},
		Action: pick,
	}
}

func pick(c *cli.Context) error {
	wish := topology.Wish{Count: c.Int("count")}
	if wish.Count < 1 {
		return usagef(c, "--count takes a number from 1 up")
	}
	var options probe.Options
	if c.IsSet("kind") {
		options.Kinds = []string{c.String("kind")}
	}
	if c.IsSet("min-memory") {
		var err error
		if wish.LeastMemory, err = quantity.ParseBytes(c.String("min-memory")); err != nil {
			return usagef(c, "--min-memory: %v", err)
		}
	}
	prober, conf, err := openHost(c, options)
	if err != nil {
		return err
	}
	defer prober.Close()
	inventory := prober.Inventory(c.Context)
	if len(inventory.Kinds) > 1 {
		return usagef(c, "this host has devices of several kinds; choose one with --kind")
	}
	graph := topology.Survey(c.Context, prober, &inventory)
	if err := reportFailures(c, inventory.Failures); err != nil {
		return err
	}
	if c.Bool("idle") {
		m, err := partition.New(prober, conf, partition.Options{Root: c.String("root")})
		if err != nil {
			return err
		}
		if wish.Busy, err = m.Busy(c.Context, inventory.Devices); err != nil {
			return err
		}
	}
	candidates, err := wish.Candidates(inventory.Devices)
	if err != nil {
		return err
	}
	chosen, exact := topology.Pick(graph.Scores(candidates), wish.Count)
	if !exact {
		notef(c, "there are too many sets to try, so this is the best of those tried")
	}
	var flags []string
	for _, at := range chosen {
		flags = append(flags, "--device "+candidates[at].QualifiedName())
	}
	_, err = fmt.Fprintln(c.App.Writer, strings.Join(flags, " "))
	return err
}
