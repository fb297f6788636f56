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
			kind, workload, prober, err := findWorkload(c)
			if prober != nil {
				defer prober.Close()
			}
			if err != nil {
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

func findWorkload(c *cli.Context) (kind string, w devices.Workload, prober *probe.Prober, err error) {
	if c.NArg()+count(c.IsSet("pid"), c.IsSet("container")) != 1 {
		return "", w, nil, usagef(c, "name one of a device, --pid and --container")
	}
	kind = c.String("kind")
	var name string
	table := procs.Below(c.String("root"))
	switch {
	case c.Args().Present():
		kind, name, err = splitDevice(c, c.Args().First())
	case c.IsSet("pid"):
		w.PIDs, err = pidsOf(c, table)
	default:
		w.PIDs, err = containerPIDs(c, table)
	}
	var options probe.Options
	if kind != "" {
		options.Kinds = []string{kind}
	}
	if err == nil {
		prober, _, err = openHost(c, options)
	}
	if err != nil {
		return "", w, nil, err
	}
	inventory := prober.Inventory(c.Context)
	if err := reportFailures(c, inventory.Failures); err != nil {
		return "", w, prober, err
	}
	if name != "" {
		device, err := devices.Find(inventory.Devices, kind, name)
		if err == nil {
			err = device.Needs(devices.CanSnapshot)
		}
		return device.Kind, devices.Workload{Device: &device}, prober, err
	}
	able := slices.DeleteFunc(slices.Clone(inventory.Kinds), func(k devices.Kind) bool {
		return !slices.ContainsFunc(inventory.OfKind(k.Name), func(d devices.Device) bool { return d.Can(devices.CanSnapshot) })
	})
	if len(able) == 0 {
		return "", w, prober, fmt.Errorf("no device has the ability %q; `davit list` shows the abilities", devices.CanSnapshot)
	} else if len(able) > 1 {
		return "", w, prober, usagef(c, "%s and %s can both do this; choose one with --kind", able[0].Name, able[1].Name)
	}
	w.Some = c.IsSet("container")
	return able[0].Name, w, prober, nil
}

func count(conditions ...bool) int {
	return len(slices.DeleteFunc(conditions, func(holds bool) bool { return !holds }))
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

func containerPIDs(c *cli.Context, table procs.Table) ([]int, error) {
	prefix := strings.ToLower(strings.TrimSpace(c.String("container")))
	if prefix == "" {
		return nil, usagef(c, "--container needs an ID")
	}
	var pids []int
	var found string
	for _, pid := range table.PIDs() {
		if id := table.Container(pid); strings.HasPrefix(id, prefix) {
			if found != "" && found != id {
				return nil, fmt.Errorf("several containers' IDs start with %s; give more of it", prefix)
			}
			pids, found = append(pids, pid), id
		}
	}
	if len(pids) == 0 {
		return nil, errors.New("no running container's ID starts with " + prefix + "; give the ID that `podman ps` or `davit top` shows, not the name")
	}
	return pids, nil
}
