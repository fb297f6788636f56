package cli

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/davit-project/davit/cmd/internal/monitor"
	"github.com/davit-project/davit/cmd/internal/topology"
	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/probe"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/state/allocation"
	"github.com/davit-project/davit/internal/text"
	"github.com/davit-project/davit/internal/text/devicename"
)

func pickCommand() *cli.Command {
	return &cli.Command{
		Name:  "pick",
		Usage: "print --device flags for the best-connected healthy devices",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "kind", Usage: "pick devices of `KIND`", DefaultText: "the host's main kind"},
			&cli.IntFlag{Name: "count", Value: 1, Usage: "pick `N` devices"},
			stringFlag("min-memory", "only devices with at least `SIZE` of memory, such as 40GiB"),
			boolFlag("idle", "only devices that no process uses and no container has"),
			boolFlag("with-nics", "add the closest RDMA card of each device, and NCCL_IB_HCA"),
			boolFlag("json", "print the devices as JSON"),
		},
		Action: pick,
	}
}

func pick(c *cli.Context) error {
	request := topology.Request{Count: c.Int("count")}
	if request.Count < 1 {
		return usagef(c, "--count takes a number from 1 up")
	}
	if c.IsSet("min-memory") {
		var err error
		if request.LeastMemory, err = text.ParseBytes(c.String("min-memory")); err != nil {
			return usagef(c, "--min-memory: %v", err)
		}
	}
	var options probe.Options
	if c.Bool("with-nics") && c.IsSet("kind") {
		if devicename.KindOf(c.String("kind")) == devices.RDMAKind {
			return usagef(c, "--with-nics adds cards to accelerators; name their kind with --kind")
		}
		options.Kinds = []string{devices.RDMAKind}
	}
	return withHost(c, options, func(h host) error { return pickDevices(c, h, request) })
}

func pickDevices(c *cli.Context, h host, request topology.Request) error {
	inventory := h.Inventory(c.Context)
	kinds := inventory.Kinds
	if !c.IsSet("kind") || c.Bool("with-nics") {
		kinds = topology.MainKinds(kinds, h.config)
	}
	if len(kinds) > 1 {
		return usagef(c, "this host has devices of several kinds; choose one with --kind")
	}
	var ofKind []devices.Device
	if len(kinds) == 1 {
		ofKind = inventory.OfKind(kinds[0].Name)
	}
	graph := topology.Survey(c.Context, h.Prober, &inventory)
	if len(inventory.Failures) > 0 {
		return reportFailures(c, inventory.Failures)
	}
	if c.Bool("idle") {
		root := c.String("root")
		record, err := allocation.Below(root).Read()
		if err != nil {
			return err
		}
		usage := monitor.NewUsage(root, h.config)
		if err := usage.Ask(c.Context, h.Prober, ofKind); err != nil {
			return err
		}
		request.UserOf = func(parent, d devices.Device) string { return usage.Occupant(record, parent, d) }
	}
	candidates, err := request.Candidates(ofKind)
	if err != nil {
		return err
	}
	chosen, exact := graph.Best(candidates, request)
	if !exact {
		notef(c, "there are too many sets to try, so this is the best of those tried")
	}
	picked := choice{Version: 1, Devices: chosen, Exact: exact}
	if c.Bool("with-nics") {
		if picked.NICs, err = graph.ClosestNICs(picked.Devices); err != nil {
			return err
		}
		picked.Env = []string{topology.NCCLEnv(picked.NICs)}
	}
	printResult(c, picked, printDeviceFlags)
	return nil
}

// choice is what `davit pick --json` prints.
type choice struct {
	Version int              `json:"version"`
	Devices []devices.Device `json:"devices"`
	Exact   bool             `json:"exact"`
	NICs    []devices.Device `json:"nics,omitempty"`
	// Env has NAME=value pairs.
	Env []string `json:"env,omitempty"`
}

func printDeviceFlags(out io.Writer, picked choice) {
	all := slices.Concat(picked.Devices, picked.NICs)
	flags := lists.Map(all, func(d devices.Device) string { return "--device " + d.QualifiedName() })
	for _, pair := range picked.Env {
		flags = append(flags, "--env "+pair)
	}
	fmt.Fprintln(out, strings.Join(flags, " "))
}
