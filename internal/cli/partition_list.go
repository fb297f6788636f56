package cli

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/app/partition"
)

func listPartitions(c *cli.Context) error {
	return withManager(c, partition.Options{}, func(m *partition.Manager) error {
		return reportListing(c, m.List(c.Context))
	})
}

func reportListing(c *cli.Context, list partition.Listing) (err error) {
	if c.Bool("json") {
		err = printJSON(c, list)
	} else {
		err = printPartitions(c, list)
	}
	if len(list.WithoutTemplates) > 0 {
		notef(c, "the driver lists no templates for %s now; `davit partition create` passes any name on",
			strings.Join(list.WithoutTemplates, ", "))
	} else if len(list.Templates)+len(list.Failures) == 0 {
		notef(c, "no device has the ability %q", devices.CanPartition)
	}
	return cmp.Or(err, reportFailures(c, list.Failures))
}

func printPartitions(c *cli.Context, list partition.Listing) error {
	var err error
	if len(list.Partitions) > 0 {
		rows := [][]string{{"PARTITION", "TYPE", "TEMPLATE", "MEMORY", "UNITS", "LIFETIME", "USED BY"}}
		for _, p := range list.Partitions {
			lifetime := ""
			if p.Leased {
				lifetime = "one container"
			}
			rows = append(rows, []string{p.QualifiedName(), p.Partition.Type, p.Partition.Template, formatBytes(p.MemoryBytes), formatCount(p.ComputeUnits), lifetime, p.UsedBy})
		}
		if err = printTable(c.App.Writer, rows); len(list.Templates) > 0 {
			fmt.Fprintln(c.App.Writer)
		}
	}
	if len(list.Templates) == 0 {
		return err
	}
	rows := [][]string{{"DEVICE", "TEMPLATE", "MEMORY", "UNITS", "FITS", "NOTE"}}
	for _, t := range list.Templates {
		var fits, note string
		if t.Fits != nil {
			fits = strconv.Itoa(*t.Fits)
		}
		if t.Together {
			note = "all in one step"
		}
		rows = append(rows, []string{t.Device, t.Name, formatBytes(t.MemoryBytes), formatCount(t.ComputeUnits), fits, note})
	}
	return cmp.Or(err, printTable(c.App.Writer, rows))
}

// formatCount returns "" for zero, which means not reported.
func formatCount(n int) string {
	if n == 0 {
		return ""
	}
	return strconv.Itoa(n)
}
