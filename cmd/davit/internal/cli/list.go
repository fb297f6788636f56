package cli

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/davit-project/davit/cmd/davit/internal/slurm"
	"github.com/davit-project/davit/cmd/internal/topology"
	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/probe"
	"github.com/davit-project/davit/internal/lists"
)

func listCommand() *cli.Command {
	return &cli.Command{
		Name:  "list",
		Usage: "show the devices and partitions of this host",
		Flags: []cli.Flag{
			kindFlag(),
			boolFlag("json", "print everything that is known, as JSON"),
			&cli.StringFlag{Name: "format", Value: "table", Usage: "print as `FORMAT`: table, json, or gres for Slurm"},
		},
		Action: list,
	}
}

func list(c *cli.Context) error {
	format := strings.ToLower(strings.TrimSpace(c.String("format")))
	switch {
	case !slices.Contains([]string{"table", "json", "gres"}, format):
		return usagef(c, "--format takes table, json or gres, not %q", c.String("format"))
	case format == "json":
		_ = c.Set("json", "true") // the command has this flag
	case c.Bool("json") && c.IsSet("format"):
		return usagef(c, "choose one of --json and --format")
	}
	return withHost(c, probe.Options{}, func(h host) error {
		inventory := h.Inventory(c.Context)
		if format != "gres" {
			printResult(c, inventory, printDevices)
		} else if err := printGresConf(c, h, &inventory); err != nil {
			return err
		}
		if !c.Bool("json") {
			noteTrouble(c, inventory)
		}
		for _, warning := range inventory.Warnings {
			notef(c, "%s", warning)
		}
		return reportOutcome(c, len(inventory.Devices)+len(inventory.Hidden) == 0, inventory.Failures)
	})
}

// noteTrouble says why a device is not healthy, not in service or not in the table.
func noteTrouble(c *cli.Context, inventory devices.Inventory) {
	for _, d := range slices.Concat(inventory.Devices, inventory.Unreached) {
		if d.Health != nil && len(d.Health.Problems) > 0 {
			notef(c, "%s is %s: %s", d.QualifiedName(), d.Health.State, strings.Join(d.Health.Problems, "; "))
		}
		if d.Cordon != nil && d.Partition == nil {
			notef(c, "%s is %s", d.QualifiedName(), d.Cordon)
			noteUsers(c, d)
		}
	}
	if len(inventory.Hidden) > 0 {
		notef(c, "the config hides %s", strings.Join(lists.Map(inventory.Hidden, devices.Device.QualifiedName), ", "))
	}
}

// printGresConf prints nothing if a kind failed, because Slurm drains a node whose gres.conf lacks devices.
func printGresConf(c *cli.Context, h host, inventory *devices.Inventory) error {
	// A job that does not ask for a resource is denied its node, which nobody expects of a network card or a display.
	if !c.IsSet("kind") {
		inventory.Kinds = lists.Filter(inventory.Kinds, devices.Kind.IsVendors)
	}
	graph := topology.Survey(c.Context, h.Prober, inventory)
	if len(inventory.Failures) > 0 {
		return nil
	}
	conf, err := slurm.GresConf(*inventory, graph)
	fmt.Fprint(c.App.Writer, conf)
	return err
}

func printDevices(out io.Writer, inventory devices.Inventory) {
	rows := table{{"DEVICE", "MODEL", "MEMORY", "PCI", "NUMA", "DRIVER", "HEALTH", "ABILITIES", "HOLDER", "UUID"}}
	for _, d := range inventory.Devices {
		name, model := nameAndModel(d)
		address := ifKnown(d.PCI, func(pci devices.PCI) string { return pci.Address })
		rows.add(name, model, formatBytes(d.MemoryBytes), address, ifKnown(d.NUMANode, strconv.Itoa),
			d.DriverVersion, healthOf(d), strings.Join(lists.Strings(d.Abilities), ","), holderOf(d), d.UUID)
	}
	printTables(out, rows)
	for _, kind := range inventory.Kinds {
		if names := lists.Map(kind.Optional, func(o devices.Optional) string { return o.Name }); len(names) > 0 {
			fmt.Fprintf(out, "\n%s also has, on request: %s\n", kind.Name, strings.Join(names, ", "))
		}
	}
}

// nameAndModel are a device's first two cells. A partition hangs below its parent.
func nameAndModel(d devices.Device) (name, model string) {
	if d.Partition == nil {
		return d.QualifiedName(), d.Model
	}
	return "└ " + d.QualifiedName(), strings.TrimSpace(d.Partition.Type + " " + d.Partition.Template)
}
