package cli

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/probe"
)

const noDevices = "no accelerators found on this host"

func listCommand() *cli.Command {
	return &cli.Command{
		Name:   "list",
		Usage:  "show the devices and partitions of this host",
		Flags:  []cli.Flag{&cli.BoolFlag{Name: "json", Usage: "print everything that is known, as JSON"}},
		Action: list,
	}
}

func list(c *cli.Context) error {
	prober, _, err := openHost(c, probe.Options{})
	if err != nil {
		return err
	}
	defer prober.Close()
	inventory := prober.Inventory(c.Context)
	if c.Bool("json") {
		err = printJSON(c, inventory)
	} else if len(inventory.Devices) > 0 {
		err = printDevices(c, inventory)
	}
	if len(inventory.Devices)+len(inventory.Failures) == 0 {
		notef(c, noDevices)
	}
	return cmp.Or(err, reportFailures(c, inventory.Failures))
}

func printDevices(c *cli.Context, inventory devices.Inventory) error {
	rows := [][]string{{"DEVICE", "MODEL", "MEMORY", "PCI", "NUMA", "DRIVER", "HEALTH", "ABILITIES", "UUID"}}
	for _, d := range inventory.Devices {
		name, model := d.QualifiedName(), d.Model
		if d.Partition != nil {
			name, model = "└ "+name, strings.TrimSpace(d.Partition.Type+" "+d.Partition.Template)
		}
		var address, numa, health string
		if d.PCI != nil {
			address = d.PCI.Address
		}
		if d.NUMANode != nil {
			numa = strconv.Itoa(*d.NUMANode)
		}
		if d.Health != nil {
			health = string(d.Health.State)
		}
		var abilities []string
		for _, ability := range d.Abilities {
			abilities = append(abilities, string(ability))
		}
		rows = append(rows, []string{name, model, formatBytes(d.MemoryBytes), address, numa, d.DriverVersion, health, strings.Join(abilities, ","), d.UUID})
	}
	if err := printTable(c.App.Writer, rows); err != nil {
		return err
	}
	for _, kind := range inventory.Kinds {
		var names []string
		for _, optional := range kind.Optional {
			names = append(names, optional.Name)
		}
		if len(names) > 0 {
			fmt.Fprintf(c.App.Writer, "\n%s also has, on request: %s\n", kind.Name, strings.Join(names, ", "))
		}
	}
	for _, d := range inventory.Devices {
		if d.Health != nil && len(d.Health.Problems) > 0 {
			notef(c, "%s is %s: %s", d.QualifiedName(), d.Health.State, strings.Join(d.Health.Problems, "; "))
		}
	}
	return nil
}
