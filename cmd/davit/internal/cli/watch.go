package cli

import (
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/davit-project/davit/cmd/davit/internal/partition"
	"github.com/davit-project/davit/cmd/davit/internal/watch"
	"github.com/davit-project/davit/cmd/internal/generate"
	"github.com/davit-project/davit/devices/probe"
	"github.com/davit-project/davit/internal/text"
)

func watchCommand() *cli.Command {
	return &cli.Command{
		Name:  "watch",
		Usage: "run generate now and after every change of devices, drivers, config or other tools' specs",
		Description: "This is what davit.service runs. It asks a driver only after a change that concerns its kind. " +
			"A run that fails is\nrepeated after 1, 2, 4 seconds and so on, up to 5 minutes. " +
			"A kind's layouts are applied once its driver is up.",
		Flags: append(specFlags(),
			pathsFlag("event-file", "also renew every kind when `FILE` is touched"),
			pathsFlag("tree", "also renew every kind when a name appears or goes below `DIR`"),
			pathsFlag("hint", "look for kinds that have changed when the file or tree at `PATH` does"),
			&cli.DurationFlag{Name: "boot-wait", Value: 20 * time.Second, EnvVars: []string{"DAVIT_BOOT_WAIT"},
				Usage: "report ready to systemd after `TIME` at the latest, even if a driver is missing"},
		),
		Action: runWatch,
	}
}

func runWatch(c *cli.Context) error {
	flags, err := shapeFlags(c)
	if err != nil {
		return err
	}
	if c.Duration("boot-wait") < 0 {
		return usagef(c, "--boot-wait takes a time such as 20s, or 0")
	}
	ctx, stop := signal.NotifyContext(c.Context, syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	return watch.Run(ctx, watch.Options{
		Probe: probe.Options{
			Root:       c.String("root"),
			HostRoot:   c.String("host-root"),
			ConfigFile: c.String("config"),
			Repair:     os.Geteuid() == 0, // only root can make device nodes
		},
		SpecDir:         generate.Dir(c.String("output-dir")),
		SpecFlags:       flags,
		EventFiles:      c.StringSlice("event-file"),
		Trees:           c.StringSlice("tree"),
		Hints:           c.StringSlice("hint"),
		BootWait:        c.Duration("boot-wait"),
		ReportSpecs:     func(steps []generate.Step) { printSteps(c, steps, doneWords) },
		ReportPartition: func(step partition.Step) { fmt.Fprintln(c.App.Writer, text.Line(step.String())) },
	})
}
