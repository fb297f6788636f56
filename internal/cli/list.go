package cli

import (
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/probe"
	"github.com/davit-project/davit/internal/lists"
)

func listCommand() *cli.Command {
	return &cli.Command{
		Name:   "list",
		Usage:  "show the devices and partitions of this host",
		Flags:  []cli.Flag{kindFlag(), boolFlag("json", "print everything that is known, as JSON")},
		Action: list,
	}
}

func list(c *cli.Context) error {
	return withHost(c, probe.Options{}, func(h host) error {
		inventory := h.Inventory(c.Context)
		printResult(c, inventory, printDevices)
		for _, d := range inventory.Devices {
			if !c.Bool("json") && d.Health != nil && len(d.Health.Problems) > 0 {
				notef(c, "%s is %s: %s", d.QualifiedName(), d.Health.State, strings.Join(d.Health.Problems, "; "))
			}
		}
		for _, warning := range inventory.Warnings {
			notef(c, "%s", warning)
		}
		return reportOutcome(c, len(inventory.Devices) == 0, inventory.Failures)
	})
}

func printDevices(out io.Writer, inventory devices.Inventory) {
	rows := table{{"DEVICE", "MODEL", "MEMORY", "PCI", "NUMA", "DRIVER", "HEALTH", "ABILITIES", "UUID"}}
	for _, d := range inventory.Devices {
		name, model := nameAndModel(d)
		address := ifKnown(d.PCI, func(pci devices.PCI) string { return pci.Address })
		rows.add(name, model, formatBytes(d.MemoryBytes), address, ifKnown(d.NUMANode, strconv.Itoa),
			d.DriverVersion, healthOf(d), strings.Join(lists.Strings(d.Abilities), ","), d.UUID)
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
