package cli

import (
	"io"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/davit-project/davit/cmd/davit/internal/partition"
	"github.com/davit-project/davit/devices"
)

func listPartitions(c *cli.Context) error {
	return withManager(c, partition.Options{}, func(m *partition.Manager) error {
		list := m.List(c.Context)
		printResult(c, list, printPartitions)
		if len(list.WithoutTemplates) > 0 {
			notef(c, "the driver lists no templates for %s now; `davit partition create` passes any name on",
				strings.Join(list.WithoutTemplates, ", "))
		} else if len(list.Templates)+len(list.Failures) == 0 {
			notef(c, "no device has the ability %q", devices.CanPartition)
		}
		return reportFailures(c, list.Failures)
	})
}

func printPartitions(out io.Writer, list partition.Listing) {
	partitions := table{{"PARTITION", "TYPE", "TEMPLATE", "MEMORY", "UNITS", "LIFETIME", "USED BY"}}
	for _, p := range list.Partitions {
		partitions.add(p.QualifiedName(), p.Partition.Type, p.Partition.Template, formatBytes(p.MemoryBytes),
			cellIf(p.ComputeUnits != 0, strconv.Itoa(p.ComputeUnits)), cellIf(p.Leased, "one container"), p.UsedBy)
	}
	templates := table{{"DEVICE", "TEMPLATE", "MEMORY", "UNITS", "FITS", "NOTE"}}
	for _, t := range list.Templates {
		templates.add(t.Device, t.Name, formatBytes(t.MemoryBytes),
			cellIf(t.ComputeUnits != 0, strconv.Itoa(t.ComputeUnits)),
			ifKnown(t.Fits, strconv.Itoa), cellIf(t.Together, "all in one step"))
	}
	printTables(out, partitions, templates)
}

// cellIf returns an empty cell unless the content applies.
func cellIf(applies bool, content string) string {
	if applies {
		return content
	}
	return ""
}
