package cli

import (
	"context"
	"io"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/davit-project/davit/cmd/internal/monitor"
	"github.com/davit-project/davit/devices/probe"
	"github.com/davit-project/davit/internal/state/allocation"
	"github.com/davit-project/davit/internal/sys/procs"
)

func psCommand() *cli.Command {
	return &cli.Command{
		Name:  "ps",
		Usage: "show which containers have which devices",
		Flags: []cli.Flag{
			boolFlag("json", "print JSON"),
			&cli.DurationFlag{Name: "timeout", Value: 2 * time.Second, Usage: "wait `TIME` for a driver to tell the memory in use"},
		},
		Action: ps,
	}
}

// ps needs neither a driver nor the config. Without them it lacks only the memory in use.
func ps(c *cli.Context) error {
	root := c.String("root")
	record, err := allocation.Below(root).Read()
	if err != nil {
		return err
	}
	var sample monitor.Sample
	if kinds := monitor.KindsIn(record); len(kinds) > 0 {
		err = withHost(c, probe.Options{WithoutHealth: true}, func(h host) error {
			ctx, cancel := context.WithCancel(c.Context)
			defer cancel() // which ends a back end that hangs
			sample = monitor.New(ctx, h.Only(kinds), root).Sample(c.Duration("timeout"))
			return nil
		})
	}
	list := monitor.ContainersOf(record, sample)
	printResult(c, list, printContainers)
	if err != nil {
		notef(c, "the memory in use is not known: %v", err)
	}
	for _, failure := range list.Failures {
		notef(c, "the memory in use is not known for %v", failure)
	}
	if len(list.Containers) == 0 && !c.Bool("json") {
		notef(c, "no container has a device")
	}
	return nil
}

// printContainers prints a row for each device of each container.
func printContainers(out io.Writer, list monitor.Containers) {
	rows := table{{"CONTAINER", "NAME", "POD", "NAMESPACE", "DEVICE", "USE", "ALONE", "USED", "LIMIT", "SINCE"}}
	for _, container := range list.Containers {
		var since string
		if container.Starting {
			since = "starting"
		} else if !container.Since.IsZero() {
			since = container.Since.Local().Format(time.DateTime)
		}
		for _, d := range container.Devices {
			alone := "no"
			if d.Alone {
				alone = "yes"
			}
			rows.add(procs.ShortID(container.ID), container.Name, container.Pod, container.Namespace, d.Kind+"="+d.Name,
				string(d.Use), alone, ifKnown(d.MemoryUsedBytes, formatUsed), ifKnown(d.MemoryLimitBytes, formatUsed), since)
		}
	}
	printTables(out, rows)
}
