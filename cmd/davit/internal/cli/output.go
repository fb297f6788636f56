package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/urfave/cli/v2"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/text"
)

// checkedWriter remembers the first failed write, which Run reports. So no command has to check its printing.
type checkedWriter struct {
	io.Writer
	err error
}

func (w *checkedWriter) Write(data []byte) (int, error) {
	n, err := w.Writer.Write(data)
	w.err = cmp.Or(w.err, err)
	return n, err
}

// notef tells the user something that is not the result.
func notef(c *cli.Context, format string, args ...any) {
	fmt.Fprintln(c.App.ErrWriter, "davit:", text.Line(fmt.Sprintf(format, args...)))
}

// reportFailures prints each failed kind, and fails if there is one.
func reportFailures(c *cli.Context, failures []devices.Failure) (err error) {
	for _, failure := range failures {
		notef(c, "%v", failure)
		err = errReported
	}
	return err
}

// reportOutcome is reportFailures for a command that shows devices. It explains an empty result.
func reportOutcome(c *cli.Context, isEmpty bool, failures []devices.Failure) error {
	if isEmpty && len(failures) == 0 {
		notef(c, "no accelerators found on this host")
	}
	return reportFailures(c, failures)
}

// printResult prints a command's result as JSON if --json is given, and otherwise with printText.
func printResult[T any](c *cli.Context, result T, printText func(io.Writer, T)) {
	if !c.Bool("json") {
		printText(c.App.Writer, result)
		return
	}
	encoder := json.NewEncoder(c.App.Writer)
	encoder.SetIndent("", "  ")
	_ = encoder.Encode(result) // results are plain data, so only the write can fail
}

// table is a heading, and then rows of as many cells.
type table [][]string

func (t *table) add(cells ...string) { *t = append(*t, cells) }

// printTables prints the tables that have rows, with an empty line between them.
func printTables(out io.Writer, tables ...table) {
	for i, t := range lists.Filter(tables, func(t table) bool { return len(t) > 1 }) {
		if i > 0 {
			fmt.Fprintln(out)
		}
		printTable(out, t[0], slices.Values(t[1:]))
	}
}

// printTable leaves out columns that no row fills, and spells out control characters, since cells come from drivers.
// It goes through the rows twice, because a tabwriter would keep them all, and a matrix has millions of cells.
func printTable(out io.Writer, heading []string, rows iter.Seq[[]string]) {
	widths := make([]int, len(heading))
	for row := range rows {
		for column, cell := range row {
			if cell != "" {
				widths[column] = max(widths[column], len(heading[column]), utf8.RuneCountInString(text.Line(cell)))
			}
		}
	}
	printRow := func(row []string) bool {
		var line strings.Builder
		padding := 0
		for column, cell := range row {
			if widths[column] > 0 {
				cell = cmp.Or(text.Line(cell), "-")
				line.WriteString(strings.Repeat(" ", padding))
				line.WriteString(cell)
				padding = widths[column] - utf8.RuneCountInString(cell) + len("  ")
			}
		}
		fmt.Fprintln(out, line.String())
		return true
	}
	printRow(heading)
	rows(printRow)
}

// ifKnown formats what a driver may have left out. That gives an empty cell.
func ifKnown[T any](value *T, format func(T) string) string {
	if value == nil {
		return ""
	}
	return format(*value)
}

func healthOf(d devices.Device) string {
	state := ifKnown(d.Health, func(h devices.Health) string { return string(h.State) })
	if d.Cordon != nil {
		return strings.TrimPrefix(state+",cordoned", ",")
	}
	return state
}

// holderOf is empty for a device that anyone may have, so that a host without exclusive ones has no such column.
func holderOf(d devices.Device) string {
	switch {
	case d.Holder != nil:
		return d.Holder.Label()
	case d.Exclusive && !d.Split:
		return "none"
	default:
		return ""
	}
}

// formatBytes returns "" for zero, which means not reported.
func formatBytes(n uint64) string {
	const mebibyte = 1 << 20
	const gibibyte = 1 << 30
	switch {
	case n == 0:
		return ""
	case n < gibibyte:
		return strconv.FormatUint(n/mebibyte, 10) + " MiB"
	default:
		return strings.TrimSuffix(strconv.FormatFloat(float64(n)/gibibyte, 'f', 1, 64), ".0") + " GiB"
	}
}

// formatUsed is formatBytes for an amount that may well be zero.
func formatUsed(n uint64) string { return cmp.Or(formatBytes(n), "0") }
