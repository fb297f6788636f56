package cli

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/davit-project/davit/devices/probe"
	"github.com/davit-project/davit/internal/app/generate"
	"github.com/davit-project/davit/internal/app/partition"
	"github.com/davit-project/davit/internal/config"
	"github.com/davit-project/davit/internal/text"
)

func partitionCommand() *cli.Command {
	changeFlags := func(more ...cli.Flag) []cli.Flag {
		return slices.Concat(more, []cli.Flag{
			&cli.BoolFlag{Name: "dry-run", Usage: "print the plan and change nothing"},
			&cli.BoolFlag{Name: "force", Usage: "go ahead even if a device is in use"},
		}, specFlags())
	}
	return &cli.Command{
		Name:  "partition",
		Usage: "split devices: MIG, vNPU, SR-IOV, compute modes and provider templates",
		Subcommands: append([]*cli.Command{{
			Name:   "list",
			Usage:  "show the partitions, and the templates with how many still fit",
			Flags:  []cli.Flag{kindFlag(), &cli.BoolFlag{Name: "json", Usage: "print JSON"}},
			Action: listPartitions,
		}, {
			Name:      "create",
			Usage:     "make partitions and print their names",
			ArgsUsage: "DEVICE TEMPLATE",
			Flags:     changeFlags(&cli.IntFlag{Name: "count", Usage: "make `N` of them", DefaultText: "1, or what the template yields"}),
			Action:    createPartitions,
		}, {
			Name:      "delete",
			Usage:     "delete partitions, or all of a device's",
			ArgsUsage: "DEVICE...",
			Flags:     changeFlags(),
			Action:    deletePartitions,
		}, {
			Name:   "apply",
			Usage:  "bring the devices to the config's layouts, and collect what stopped containers left",
			Flags:  changeFlags(),
			Action: applyLayouts,
		}}, leaseCommands()...),
	}
}

func kindFlag() cli.Flag {
	return &cli.StringSliceFlag{Name: "kind", Usage: "only this `KIND`, such as vendor.com/gpu"}
}

// splitDevice reads an argument such as vendor.com/gpu=0.
func splitDevice(c *cli.Context, argument string) (kind, name string, err error) {
	kind, name, _ = strings.Cut(strings.TrimSpace(argument), "=")
	if !strings.Contains(kind, "/") || name == "" {
		err = usagef(c, "%q is not a device; write it as `davit list` does, like vendor.com/gpu=0", argument)
	}
	return kind, name, err
}

// withManager runs an action on the host that the flags name. Options with a SpecDir allow changes.
func withManager(c *cli.Context, o partition.Options, action func(*partition.Manager) error) error {
	repair := o.SpecDir != "" && !o.DryRun && os.Geteuid() == 0
	prober, conf, err := openHost(c, probe.Options{Kinds: c.StringSlice("kind"), Repair: repair})
	if err != nil {
		return err
	}
	defer prober.Close()
	o.Root = c.String("root")
	m, err := partition.New(prober, conf, o)
	if err != nil {
		return err
	}
	return action(m)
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
		SpecDir:   generate.Folder(c.String("output-dir")),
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
		for _, device := range made {
			fmt.Fprintln(c.App.Writer, device.QualifiedName())
			if device.Lost() {
				notef(c, "no container can have %s: %s",
					device.QualifiedName(), strings.Join(device.Health.Problems, "; "))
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
