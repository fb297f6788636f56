package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/davit-project/davit/devices"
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

// changePartitions takes the lock, runs first, tidies up, and runs change. Either function may be nil.
// Then it brings the specs of the changed kinds up to date.
func changePartitions(c *cli.Context, first func(*partition.Manager) error, change func(*partition.Manager, *probe.Prober) error) error {
	o, err := specOptions(c)
	if err != nil {
		return err
	}
	options := probe.Options{Repair: !c.Bool("dry-run") && os.Geteuid() == 0}
	prober, conf, err := openHost(c, options)
	if err != nil {
		return err
	}
	defer prober.Close()
	m, err := partition.New(prober, conf, c.String("root"))
	if err != nil {
		return err
	}
	defer m.Close()
	if m.Force = c.Bool("force"); c.Bool("dry-run") {
		return change(m, prober)
	}
	if err = m.Lock(); err == nil && first != nil {
		err = first(m)
	}
	if err == nil {
		err = m.Tidy(c.Context)
	}
	if err == nil && change != nil {
		err = change(m, prober)
	}
	return errors.Join(err, m.Publish(func(kinds []string) error { return refreshSpecs(c, prober, kinds, o) }))
}

func refreshSpecs(c *cli.Context, prober *probe.Prober, kinds []string, o generate.Options) error {
	// A fresh back end, because some libraries list devices only when they start.
	prober.Close()
	o.Kinds = kinds
	result, err := generate.Sync(generate.Folder(c.String("output-dir")), func() devices.Inventory {
		return prober.Only(kinds).Inventory(c.Context)
	}, o)
	for _, step := range result.Steps {
		if step.Action == generate.Yield {
			notef(c, "%s is left to another tool's spec, %s, which must be generated again", step.Kind, step.Path)
		}
	}
	for _, failure := range result.Failures {
		err = errors.Join(err, failure)
	}
	if err != nil {
		err = fmt.Errorf("the specs are not up to date: %w; run `davit generate`", err)
	}
	return err
}

// runSteps prints each step once it is done or, in a dry run, at once.
func runSteps(c *cli.Context, m *partition.Manager, steps []partition.Step) error {
	for _, step := range steps {
		if !c.Bool("dry-run") {
			if _, err := m.Run(c.Context, step); err != nil {
				return err
			}
		}
		fmt.Fprintln(c.App.Writer, text.Line(step.String()))
	}
	return nil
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
	var made []devices.Device
	err = changePartitions(c, nil, func(m *partition.Manager, _ *probe.Prober) error {
		board, err := m.Board(c.Context, kind, name)
		if err != nil {
			return err
		}
		steps, err := board.PlanCreate(strings.TrimSpace(c.Args().Get(1)), c.Int("count"))
		if err = cmp.Or(err, m.Check(steps)); err != nil {
			return err
		}
		if c.Bool("dry-run") {
			return runSteps(c, m, steps)
		}
		made, err = m.Create(c.Context, board, steps)
		return err
	})
	// Only now do the names work.
	for _, device := range made {
		fmt.Fprintln(c.App.Writer, device.QualifiedName())
		if device.Lost() {
			notef(c, "no container can have %s: %s", device.QualifiedName(), strings.Join(device.Health.Problems, "; "))
		}
	}
	return err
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
	return changePartitions(c, nil, func(m *partition.Manager, prober *probe.Prober) error {
		// Every name is looked up first, because a driver may renumber what is left.
		var targets []devices.Device
		for _, argument := range c.Args().Slice() {
			kind, name, _ := splitDevice(c, argument)
			all, err := prober.Devices(c.Context, kind)
			if err != nil {
				return err
			}
			target, err := devices.Find(all, kind, name)
			if err != nil {
				return err
			}
			targets = append(targets, target)
		}
		steps, err := m.PlanDeletion(c.Context, targets)
		if err = cmp.Or(err, m.Check(steps)); err != nil {
			return err
		}
		if len(steps) == 0 {
			notef(c, "there is no partition to delete")
		}
		return runSteps(c, m, steps)
	})
}

func applyLayouts(c *cli.Context) error {
	conf, err := config.Load(c.String("config"))
	if err != nil {
		return err
	}
	if len(conf.Layouts) == 0 && !partition.HasState(conf.StateDir) {
		notef(c, "the config has no [[layout]], so there is nothing to do")
		return nil
	}
	return changePartitions(c, nil, func(m *partition.Manager, _ *probe.Prober) error {
		plans, err := m.PlanLayouts(c.Context)
		if len(plans) == 0 && err == nil {
			notef(c, "nothing to change")
		}
		for _, steps := range plans {
			err = errors.Join(err, runSteps(c, m, steps))
		}
		return err
	})
}
