package cli

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"os"
	"strconv"
	"time"

	"github.com/urfave/cli/v2"
	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/app/monitor"
	"github.com/davit-project/davit/internal/sys/procs"
	"github.com/davit-project/davit/internal/text"
)

func topCommand() *cli.Command {
	return &cli.Command{
		Name:  "top",
		Usage: "watch the devices' load, and the processes and containers on them",
		Flags: []cli.Flag{
			kindFlag(), timeoutFlag(),
			&cli.DurationFlag{Name: "interval", Value: time.Second, Usage: "look again after `TIME`"},
			&cli.IntFlag{Name: "count", Usage: "stop after `N` looks", DefaultText: "until Ctrl-C on a terminal, else 1"},
		},
		Action: top,
	}
}

// terminalRows returns 0 for what is not a terminal.
func terminalRows(out io.Writer) int {
	file, ok := out.(*os.File)
	if !ok {
		return 0
	}
	size, err := unix.IoctlGetWinsize(int(file.Fd()), unix.TIOCGWINSZ)
	if err != nil {
		return 0
	}
	return cmp.Or(int(size.Row), 1<<16)
}

func top(c *cli.Context) error {
	if c.IsSet("count") && c.Int("count") < 1 || c.Duration("interval") <= 0 {
		return usagef(c, "--count and --interval take values above zero")
	}
	m, err := openMonitor(c)
	if err != nil {
		return err
	}
	defer m.Close()
	live := terminalRows(c.App.Writer) > 0 && !c.IsSet("count")
	for look, patience := 1, firstPatience; ; look, patience = look+1, laterPatience {
		samples := m.Sample(cmp.Or(c.Duration("timeout"), patience))
		var screen bytes.Buffer
		shown, failures := drawTop(&screen, samples), failuresOf(samples)
		if shown+len(failures) == 0 {
			notef(c, noDevices)
			return nil
		}
		frame := screen.Bytes()
		if live {
			frame = fitScreen(frame, failures, terminalRows(c.App.Writer))
		} else if look > 1 {
			fmt.Fprintln(c.App.Writer)
		}
		if _, err := c.App.Writer.Write(frame); err != nil {
			return err
		}
		if !live && look >= c.Int("count") {
			return reportFailures(c, failures)
		}
		time.Sleep(c.Duration("interval"))
	}
}

// fitScreen draws over the last frame, which flickers less than clearing it, and cuts what would scroll.
func fitScreen(frame []byte, failures []devices.Failure, rows int) []byte {
	const home, clearLine, clearBelow = "\x1b[H", "\x1b[K\n", "\x1b[J"
	var lines []string
	for _, failure := range failures {
		lines = append(lines, text.Line(failure.Error()))
	}
	for line := range bytes.Lines(frame) {
		lines = append(lines, string(bytes.TrimSuffix(line, []byte("\n"))))
	}
	if room := max(rows-2, 1); len(lines) > room+1 {
		lines = append(lines[:room], fmt.Sprintf("(%d more lines; narrow the view with --kind)", len(lines)-room))
	}
	screen := []byte(home)
	for _, line := range lines {
		screen = append(append(screen, line...), clearLine...)
	}
	return append(screen, clearBelow...)
}

// drawTop returns how many devices it showed.
func drawTop(screen *bytes.Buffer, samples []monitor.Sample) int {
	figure := func(value *float64, scale float64, unit string) string {
		if value == nil {
			return ""
		}
		return strconv.FormatFloat(*value*scale, 'f', 0, 64) + unit
	}
	used := func(n *uint64) string {
		if n == nil {
			return ""
		}
		return cmp.Or(formatBytes(*n), "0")
	}
	rows := [][]string{{"DEVICE", "MODEL", "BUSY", "USED", "MEMORY", "POWER", "TEMP", "HEALTH"}}
	users := [][]string{{"DEVICE", "PID", "PROCESS", "CONTAINER", "USED"}}
	for _, sample := range samples {
		for _, m := range sample.Devices {
			d, r, health := m.Device, m.Reading, ""
			if d.Partition != nil {
				continue
			}
			if d.Health != nil {
				health = string(d.Health.State)
			}
			rows = append(rows, []string{
				d.QualifiedName(), d.Model, figure(r.Utilization, 100, "%"), used(r.MemoryUsedBytes), formatBytes(d.MemoryBytes),
				figure(r.PowerWatts, 1, " W"), figure(r.TemperatureCelsius, 1, " °C"), health,
			})
			for _, user := range m.Users {
				users = append(users, []string{d.QualifiedName(), strconv.Itoa(user.PID), user.Name, procs.ShortID(user.Container), used(user.MemoryBytes)})
			}
		}
	}
	// A buffer takes every write.
	if len(rows) > 1 {
		_ = printTable(screen, rows)
	}
	if len(users) > 1 {
		screen.WriteByte('\n')
		_ = printTable(screen, users)
	}
	return len(rows) - 1
}
