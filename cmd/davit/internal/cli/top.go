package cli

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"
	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/cmd/internal/monitor"
	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/sys/procs"
	"github.com/davit-project/davit/internal/text"
)

func topCommand() *cli.Command {
	return &cli.Command{
		Name:  "top",
		Usage: "watch the devices' load, and the processes and containers on them",
		Flags: []cli.Flag{
			kindFlag(), timeoutFlag(), boolFlag("json", "print each look as JSON"),
			&cli.DurationFlag{Name: "interval", Value: time.Second, Usage: "look again after `TIME`"},
			&cli.IntFlag{Name: "count", Usage: "stop after `N` looks",
				DefaultText: "until Ctrl-C on a terminal, else 1"},
		},
		Action: top,
	}
}

func top(c *cli.Context) error {
	if c.IsSet("count") && c.Int("count") < 1 || c.Duration("interval") <= 0 {
		return usagef(c, "--count and --interval take values above zero")
	}
	return withMonitor(c, drawFrames)
}

func drawFrames(c *cli.Context, m *monitor.Monitor) error {
	out := c.App.Writer.(*checkedWriter)
	live := terminalRows(out.Writer) > 0 && !c.IsSet("count") && !c.Bool("json")
	timeout := firstTimeout
	for count := 1; out.err == nil; count++ {
		sample := m.Sample(cmp.Or(c.Duration("timeout"), timeout))
		timeout = laterTimeout
		frame := topFrame(sample)
		if frame == "" && len(sample.Failures) == 0 && !c.Bool("json") {
			return reportOutcome(c, true, nil)
		}
		if live {
			frame = fitScreen(frame, sample.Failures, terminalRows(out.Writer))
		} else if count > 1 {
			frame = "\n" + frame
		}
		printResult(c, sample, func(out io.Writer, _ monitor.Sample) { fmt.Fprint(out, frame) })
		if !live && count >= c.Int("count") {
			return reportFailures(c, sample.Failures)
		}
		time.Sleep(c.Duration("interval"))
	}
	return errReported
}

// terminalRows returns 0 for what is not a terminal.
func terminalRows(out io.Writer) int {
	const unlimited = 1 << 16 // for a terminal that does not know its size
	if file, ok := out.(*os.File); ok {
		if size, err := unix.IoctlGetWinsize(int(file.Fd()), unix.TIOCGWINSZ); err == nil {
			return cmp.Or(int(size.Row), unlimited)
		}
	}
	return 0
}

// The escape sequences of a terminal.
const (
	cursorHome = "\x1b[H"
	clearLine  = "\x1b[K"
	clearBelow = "\x1b[J"
)

// fitScreen draws over the last frame, which flickers less than clearing it, and cuts what would scroll.
func fitScreen(frame string, failures []devices.Failure, rows int) string {
	lines := lists.Map(failures, func(f devices.Failure) string { return text.Line(f.Error()) + "\n" })
	lines = slices.AppendSeq(lines, strings.Lines(frame))
	if room := max(rows-2, 1); len(lines) > room+1 {
		lines = append(lines[:room], fmt.Sprintf("(%d more lines; narrow the view with --kind)\n", len(lines)-room))
	}
	return cursorHome + strings.ReplaceAll(strings.Join(lines, ""), "\n", clearLine+"\n") + clearBelow
}

// topFrame shows the devices, the partitions that have metrics, their processes, and the containers with a limit.
// It is empty if there are none.
func topFrame(sample monitor.Sample) string {
	figure := func(value *float64, scale float64, unit string) string {
		return ifKnown(value, func(v float64) string { return fmt.Sprintf("%.0f%s", v*scale, unit) })
	}
	count := func(n uint64) string { return strconv.FormatUint(n, 10) }
	rows := table{{"DEVICE", "MODEL", "BUSY", "USED", "MEMORY", "POWER", "TEMP", "HEALTH", "HOLDER"}}
	users := table{{"DEVICE", "PID", "PROCESS", "CONTAINER", "BUSY", "UNITS", "USED", "RESERVED"}}
	limited := table{{"DEVICE", "CONTAINER", "USED", "LIMIT"}}
	ownUsers := sample.OwnUsers()
	for i, d := range sample.Devices {
		for _, l := range d.Limits {
			limited.add(d.QualifiedName(), procs.ShortID(l.Container),
				ifKnown(l.MemoryUsedBytes, formatUsed), formatUsed(l.MemoryBytes))
		}
		r := d.Reading
		if d.Partition != nil && r.Device == "" && d.Holder == nil {
			continue
		}
		name, model := nameAndModel(d.Device)
		rows.add(name, model, figure(r.Utilization, 100, "%"),
			ifKnown(r.MemoryUsedBytes, formatUsed), formatBytes(d.MemoryBytes),
			figure(r.PowerWatts, 1, " W"), figure(r.TemperatureCelsius, 1, " °C"), healthOf(d.Device), holderOf(d.Device))
		for _, u := range ownUsers[i] {
			container := cmp.Or(ifKnown(u.Owner, devices.Holder.Label), procs.ShortID(u.Container))
			users.add(d.QualifiedName(), strconv.Itoa(u.PID), u.Name, container,
				figure(u.Utilization, 100, "%"), ifKnown(u.ActiveComputeUnits, count),
				ifKnown(u.MemoryBytes, formatUsed), ifKnown(u.MemoryReservedBytes, formatUsed))
		}
	}
	var frame strings.Builder
	printTables(&frame, rows, users, limited)
	return frame.String()
}
