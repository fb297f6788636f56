package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/probe"
	"github.com/davit-project/davit/internal/app/snapshot"
	"github.com/davit-project/davit/internal/sys/procs"
)

type snapshotCall func(*probe.Prober, context.Context, string, devices.Workload) error

func snapshotCommand() *cli.Command {
	return workloadCommand("snapshot", "park the state that a workload has on its devices", "parked", (*probe.Prober).Snapshot)
}

func resumeCommand() *cli.Command {
	return workloadCommand("resume", "bring back what snapshot parked", "resumed", (*probe.Prober).Resume)
}

func workloadCommand(name, usage, done string, call snapshotCall) *cli.Command {
	return &cli.Command{
		Name: name, Usage: usage, ArgsUsage: "[DEVICE]",
		Flags: []cli.Flag{
			&cli.StringSliceFlag{Name: "pid", Usage: "take the processes with these `IDS` on the host, such as 412,413"},
			&cli.StringFlag{Name: "container", Usage: "take the processes of the container whose `ID` starts like this"},
			&cli.StringFlag{Name: "kind", Usage: "ask the driver of `KIND`", DefaultText: "the only one that can"},
		},
		Action: func(c *cli.Context) error {
			request, err := namedWorkload(c)
			if err != nil {
				return err
			}
			var options probe.Options
			if request.Kind != "" {
				options.Kinds = []string{request.Kind}
			}
			prober, _, err := openHost(c, options)
			if err != nil {
				return err
			}
			defer prober.Close()
			inventory := prober.Inventory(c.Context)
			if err := reportFailures(c, inventory.Failures); err != nil {
				return err
			}
			kind, workload, err := request.Workload(inventory.Devices)
			if errors.Is(err, snapshot.ErrChooseKind) {
				return usagef(c, "%v", err)
			} else if err != nil {
				return err
			}
			what := fmt.Sprintf("%s: processes %s", kind, strings.Trim(fmt.Sprint(workload.PIDs), "[]"))
			if workload.Device != nil {
				what = workload.Device.QualifiedName()
			}
			if err := call(prober, c.Context, kind, workload); err != nil {
				return fmt.Errorf("cannot %s %s: %w", name, what, err)
			}
			_, err = fmt.Fprintln(c.App.Writer, done, what)
			return err
		},
	}
}

// namedWorkload reads the arguments, which name a device of a kind, or processes.
func namedWorkload(c *cli.Context) (r snapshot.Request, err error) {
	r.Kind = c.String("kind")
	table := procs.Below(c.String("root"))
	container := strings.ToLower(strings.TrimSpace(c.String("container")))
	switch {
	case c.NArg() == 1 && !c.IsSet("pid") && !c.IsSet("container"):
		r.Kind, r.Device, err = splitDevice(c, c.Args().First())
	case c.NArg() > 0 || c.IsSet("pid") == c.IsSet("container"):
		err = usagef(c, "name one of a device, --pid and --container")
	case c.IsSet("pid"):
		r.PIDs, err = pidsOf(c, table)
	case container == "":
		err = usagef(c, "--container needs an ID")
	default:
		r.InContainer = true
		r.PIDs, err = table.InContainer(container)
	}
	return r, err
}

func pidsOf(c *cli.Context, table procs.Table) ([]int, error) {
	var pids []int
	for word := range strings.SplitSeq(strings.Join(c.StringSlice("pid"), ","), ",") {
		pid, err := strconv.ParseInt(strings.TrimSpace(word), 10, 32)
		if err != nil || pid < 1 {
			return nil, usagef(c, "%q is not a process ID", word)
		}
		if table.Started(int(pid)) == "" {
			return nil, fmt.Errorf("there is no process %d; use the ID that it has on the host, as `davit top` shows it", pid)
		}
		pids = append(pids, int(pid))
	}
	slices.Sort(pids)
	return slices.Compact(pids), nil
}
