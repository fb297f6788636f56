package cli

import (
	"context"
	"errors"
	"fmt"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/urfave/cli/v2"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/probe"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/sys/procs"
	"github.com/davit-project/davit/internal/text/devicename"
)

// workloadCall is the Snapshot or the Resume method of a host.
type workloadCall func(h host, ctx context.Context, kind string, w devices.Workload) error

// workloadCommand is `davit snapshot` or `davit resume`. It prints done when the call has succeeded.
func workloadCommand(name, usage, done string, call workloadCall) *cli.Command {
	return &cli.Command{
		Name: name, Usage: usage, ArgsUsage: "[DEVICE]",
		Flags: []cli.Flag{
			stringsFlag("pid", "take the processes with these `IDS` on the host, such as 412,413"),
			stringFlag("container", "take the processes of the container whose `ID` starts like this"),
			&cli.StringFlag{Name: "kind", Usage: "ask the driver of `KIND`", DefaultText: "the only one that can"},
		},
		Action: func(c *cli.Context) error {
			request, err := namedWorkload(c)
			if err != nil {
				return err
			}
			// Kind is empty unless a device is named.
			return withHost(c, probe.Options{Kinds: strings.Fields(request.Kind)}, func(h host) error {
				return callDriver(c, h, request, call, done)
			})
		},
	}
}

func callDriver(c *cli.Context, h host, request snapshotRequest, call workloadCall, done string) error {
	inventory := h.Inventory(c.Context)
	if len(inventory.Failures) > 0 {
		return reportFailures(c, inventory.Failures)
	}
	kind, workload, err := request.Workload(inventory.Devices)
	if errors.Is(err, errChooseKind) {
		return usagef(c, "%v", err)
	} else if err != nil {
		return err
	}
	what := fmt.Sprintf("%s: processes %s", kind, strings.Join(lists.Map(workload.PIDs, strconv.Itoa), " "))
	if workload.Device != nil {
		what = workload.Device.QualifiedName()
	}
	// A snapshot that a signal ends has to be undone first.
	ctx, stop := signal.NotifyContext(c.Context, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	if err := call(h, ctx, kind, workload); err != nil {
		return fmt.Errorf("cannot %s %s: %w", c.Command.Name, what, err)
	}
	fmt.Fprintln(c.App.Writer, done, what)
	return nil
}

// namedWorkload reads the arguments, which name a device of a kind, or processes.
func namedWorkload(c *cli.Context) (r snapshotRequest, err error) {
	processes := procs.Below(c.String("root"))
	container := strings.ToLower(strings.TrimSpace(c.String("container")))
	switch {
	case c.NArg() == 1 && !c.IsSet("pid") && !c.IsSet("container"):
		r.Kind, r.Device, err = splitDevice(c, c.Args().First())
		if err == nil && c.IsSet("kind") && !devicename.KindOf(c.String("kind")).Is(r.Kind) {
			err = usagef(c, "--kind names another kind than the device; leave it out")
		}
	case c.NArg() > 0 || c.IsSet("pid") == c.IsSet("container"):
		err = usagef(c, "name one of a device, --pid and --container")
	case c.IsSet("pid"):
		r.PIDs, err = pidsOf(c, processes)
	case container == "":
		err = usagef(c, "--container needs an ID")
	default:
		r.InContainer = true
		r.PIDs, err = processes.InContainer(container)
	}
	return r, err
}

func pidsOf(c *cli.Context, processes procs.Table) ([]int, error) {
	var pids []int
	for word := range strings.SplitSeq(strings.Join(c.StringSlice("pid"), ","), ",") {
		pid, err := strconv.ParseInt(strings.TrimSpace(word), 10, 32)
		if err != nil || pid < 1 {
			return nil, usagef(c, "%q is not a process ID", word)
		}
		if _, err := processes.Observer().Identify(int(pid)); err != nil {
			return nil, fmt.Errorf("there is no process %d; "+
				"use the ID that it has on the host, as `davit top` shows it", pid)
		}
		pids = append(pids, int(pid))
	}
	slices.Sort(pids)
	return slices.Compact(pids), nil
}
