package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/davit-project/davit/cmd/davit/internal/partition"
	"github.com/davit-project/davit/cmd/internal/generate"
	"github.com/davit-project/davit/devices/probe"
	"github.com/davit-project/davit/internal/config"
	"github.com/davit-project/davit/internal/text"
)

func partitionCommand() *cli.Command {
	count := &cli.IntFlag{Name: "count", Usage: "make `N` of them", DefaultText: "1, or what the template yields"}
	changeFlags := slices.Concat([]cli.Flag{
		boolFlag("dry-run", "print the plan and change nothing"),
		boolFlag("force", "go ahead even if a device is in use"),
	}, specFlags())
	return &cli.Command{
		Name:  "partition",
		Usage: "split devices: MIG, vNPU, SR-IOV, compute modes and provider templates",
		Subcommands: append([]*cli.Command{{
			Name:   "list",
			Usage:  "show the partitions, and the templates with how many still fit",
			Flags:  []cli.Flag{kindFlag(), boolFlag("json", "print JSON")},
			Action: listPartitions,
		}, {
			Name:      "create",
			Usage:     "make partitions of a device, or of KIND=all, and print their names",
			ArgsUsage: "DEVICE TEMPLATE",
			Flags:     append([]cli.Flag{count}, changeFlags...),
			Action:    createPartitions,
		}, {
			Name:      "delete",
			Usage:     "delete partitions, or all of a device's",
			ArgsUsage: "DEVICE...",
			Flags:     changeFlags,
			Action:    deletePartitions,
		}, {
			Name:   "apply",
			Usage:  "bring the devices to the config's layouts, and collect what stopped containers left",
			Flags:  changeFlags,
			Action: applyLayouts,
		}}, containerCommands()...),
	}
}

// withManager runs an action on the host that the flags name. Options with a SpecDir allow changes.
func withManager(c *cli.Context, o partition.Options, action func(*partition.Manager) error) error {
	o.Root = c.String("root")
	return withHost(c, probe.Options{Repair: o.SpecDir != "" && !o.DryRun}, func(h host) error {
		m, err := partition.New(h.Prober, h.config, o)
		if err != nil {
			return err
		}
		return action(m)
	})
}

// changePartitions is withManager for the commands that have the specFlags.
func changePartitions(c *cli.Context, action func(*partition.Manager) error) error {
	flags, err := shapeFlags(c)
	if err != nil {
		return err
	}
	return withManager(c, partition.Options{
		DryRun:    c.Bool("dry-run"),
		Force:     c.Bool("force"),
		SpecDir:   generate.Dir(c.String("output-dir")),
		SpecFlags: flags,
		Report:    func(step partition.Step) { fmt.Fprintln(c.App.Writer, text.Line(step.String())) },
	}, action)
}

func createPartitions(c *cli.Context) error {
	if c.NArg() != 2 {
		return usagef(c, "name a device and a template, as `davit partition list` shows them")
	}
	if count := c.Int("count"); c.IsSet("count") && (count < 1 || count > config.MaxPartitions) {
		return usagef(c, "--count takes a number from 1 to %d", config.MaxPartitions)
	}
	kind, name, err := splitDevice(c, c.Args().First())
	if err != nil {
		return err
	}
	return changePartitions(c, func(m *partition.Manager) error {
		made, err := m.Create(c.Context, kind, name, strings.TrimSpace(c.Args().Get(1)), c.Int("count"))
		for _, d := range made {
			fmt.Fprintln(c.App.Writer, d.QualifiedName())
			if d.Lost() {
				notef(c, "no container can have %s: %s", d.QualifiedName(), strings.Join(d.Health.Problems, "; "))
			}
		}
		return err
	})
}

func deletePartitions(c *cli.Context) error {
	if !c.Args().Present() {
		return usagef(c, "name the partitions to delete, or their device")
	}
	for _, argument := range c.Args().Slice() {
		if _, _, err := splitDevice(c, argument); err != nil {
			return err
		}
	}
	return changePartitions(c, func(m *partition.Manager) error { return m.Delete(c.Context, c.Args().Slice()) })
}

func applyLayouts(c *cli.Context) error {
	return changePartitions(c, func(m *partition.Manager) error { return m.Apply(c.Context) })
}
