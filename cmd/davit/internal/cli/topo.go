package cli

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/davit-project/davit/cmd/internal/topology"
	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/probe"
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
		out := bufio.NewWriter(c.App.Writer)
		switch {
		case c.Bool("dot"):
			fmt.Fprint(out, graph.Dot())
		case c.Bool("json"):
			graph.WriteJSON(out)
		default:
			printMatrix(out, graph)
		}
		_ = out.Flush() // see checkedWriter
		return reportOutcome(c, len(graph.Devices) == 0, inventory.Failures)
	})
}

func printMatrix(out io.Writer, graph topology.Graph) {
	if len(graph.Devices) == 0 {
		return
	}
	short := make([]string, len(graph.Devices))
	for i := range short {
		short[i] = "D" + strconv.Itoa(i)
	}
	heading := slices.Concat([]string{"#", "DEVICE"}, short, []string{"NUMA", "CPUS"})
	printTable(out, heading, func(yield func([]string) bool) {
		var row []string
		for i, d := range graph.Devices {
			row = append(row[:0], short[i], d.QualifiedName())
			for j := range graph.Devices {
				row = append(row, topology.Label(graph.Link(i, j)))
			}
			row[2+i] = "X"
			cpus := ifKnown(d.PCI, func(pci devices.PCI) string { return pci.CPUs })
			row = append(row, ifKnown(d.NUMANode, strconv.Itoa), cpus)
			if !yield(row) {
				return
			}
		}
	})
	if legend := graph.Legend(); len(legend) > 0 {
		fmt.Fprintf(out, "\n%s\n", strings.Join(lists.Map(legend, text.Line), "\n"))
	}
}
