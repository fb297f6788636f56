package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/urfave/cli/v2"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/probe"
	"github.com/davit-project/davit/internal/app/topology"
	"github.com/davit-project/davit/internal/text"
)

func topoCommand() *cli.Command {
	return &cli.Command{
		Name:  "topo",
		Usage: "show how the devices are joined, and which CPUs are near them",
		Flags: []cli.Flag{
			kindFlag(),
			&cli.BoolFlag{Name: "json", Usage: "print the devices and every pair's link as JSON"},
			&cli.BoolFlag{Name: "dot", Usage: "print a picture for Graphviz"},
		},
		Action: topo,
	}
}

func topo(c *cli.Context) error {
	if c.Bool("json") && c.Bool("dot") {
		return usagef(c, "choose one of --json and --dot")
	}
	prober, _, err := openHost(c, probe.Options{Kinds: c.StringSlice("kind")})
	if err != nil {
		return err
	}
	defer prober.Close()
	inventory := prober.Inventory(c.Context)
	graph := topology.Survey(c.Context, prober, &inventory)
	switch {
	case c.Bool("json"):
		err = printJSON(c, struct {
			Version int              `json:"version"`
			Devices []devices.Device `json:"devices"`
			Links   []devices.Link   `json:"links"`
		}{1, graph.Devices, graph.Links()})
	case c.Bool("dot"):
		_, err = fmt.Fprint(c.App.Writer, graph.Dot())
	case len(graph.Devices) > 0:
		err = printMatrix(c, graph)
	}
	if len(graph.Devices)+len(inventory.Failures) == 0 {
		notef(c, noDevices)
	}
	return cmp.Or(err, reportFailures(c, inventory.Failures))
}

func printMatrix(c *cli.Context, graph topology.Graph) error {
	rows := [][]string{{"#", "DEVICE"}}
	var legend []string
	labels := map[string]bool{}
	for i, device := range graph.Devices {
		rows[0] = append(rows[0], "D"+strconv.Itoa(i))
		row := []string{"D" + strconv.Itoa(i), device.QualifiedName()}
		for j := range graph.Devices {
			link, label := graph.Between(i, j), "X"
			if i != j {
				label = topology.Label(link)
			}
			if line := label + ": " + topology.Details(link); link.Fabric != "" && !slices.Contains(legend, line) {
				legend = append(legend, line)
			}
			row, labels[label] = append(row, label), true
		}
		var numa, cpus string
		if device.NUMANode != nil {
			numa = strconv.Itoa(*device.NUMANode)
		}
		if device.PCI != nil {
			cpus = device.PCI.CPUs
		}
		rows = append(rows, append(row, numa, cpus))
	}
	rows[0] = append(rows[0], "NUMA", "CPUS")
	for _, entry := range topology.Legend {
		if labels[entry.Label] {
			legend = append(legend, entry.Label+": "+entry.Meaning)
		}
	}
	err := printTable(c.App.Writer, rows)
	for i, line := range legend {
		if i == 0 {
			fmt.Fprintln(c.App.Writer)
		}
		fmt.Fprintln(c.App.Writer, text.Line(line))
	}
	return err
}
