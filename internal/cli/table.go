package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/davit-project/davit/internal/text"
)

// printTable aligns rows under the heading in the first. It leaves out columns that no row
// fills, and spells out control characters, since cells come from drivers.
func printTable(out io.Writer, rows [][]string) error {
	var filled []int
	for column := range rows[0] {
		if slices.ContainsFunc(rows[1:], func(row []string) bool { return row[column] != "" }) {
			filled = append(filled, column)
		}
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		var cells []string
		for _, column := range filled {
			cells = append(cells, cmp.Or(text.Line(row[column]), "-"))
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	return table.Flush()
}

// formatBytes returns "" for zero, which means not reported.
func formatBytes(n uint64) string {
	switch {
	case n == 0:
		return ""
	case n < 1<<30:
		return strconv.FormatUint(n>>20, 10) + " MiB"
	default:
		return strings.TrimSuffix(strconv.FormatFloat(float64(n)/(1<<30), 'f', 1, 64), ".0") + " GiB"
	}
}
