package cli

import (
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/probe"
	"github.com/davit-project/davit/internal/app/topology"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/text"
)

func topoCommand() *cli.Command {
	return &cli.Command{
		Name:  "topo",
		Usage: "show how the devices are joined, and which CPUs are near them",
		Flags: []cli.Flag{
			kindFlag(),
			boolFlag("json", "print the devices and every pair's link as JSON"),
			boolFlag("dot", "print a picture for Graphviz"),
		},
		Action: topo,
	}
}

func topo(c *cli.Context) error {
	if c.Bool("json") && c.Bool("dot") {
		return usagef(c, "choose one of --json and --dot")
	}
	return withHost(c, probe.Options{}, func(h host) error {
		inventory := h.Inventory(c.Context)
		graph := topology.Survey(c.Context, h.Prober, &inventory)
		if c.Bool("dot") {
			fmt.Fprint(c.App.Writer, graph.Dot())
		} else {
			printResult(c, graph, printMatrix)
		}
		return reportOutcome(c, len(graph.Devices) == 0, inventory.Failures)
	})
}

func printMatrix(out io.Writer, graph topology.Graph) {
	rows := table{{"#", "DEVICE"}}
	for i, d := range graph.Devices {
		short := "D" + strconv.Itoa(i)
		rows[0] = append(rows[0], short)
		labels := lists.Map(graph.Matrix[i], topology.Label)
		labels[i] = "X"
		cpus := ifKnown(d.PCI, func(pci devices.PCI) string { return pci.CPUs })
		row := append([]string{short, d.QualifiedName()}, labels...)
		rows.add(append(row, ifKnown(d.NUMANode, strconv.Itoa), cpus)...)
	}
	rows[0] = append(rows[0], "NUMA", "CPUS")
	printTables(out, rows)
	if legend := graph.Legend(); len(legend) > 0 {
		fmt.Fprintf(out, "\n%s\n", strings.Join(lists.Map(legend, text.Line), "\n"))
	}
}
