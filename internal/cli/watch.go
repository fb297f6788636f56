package cli

import (
	"os/signal"
	"syscall"

	"github.com/urfave/cli/v2"

	"github.com/davit-project/davit/internal/app/watch"
)

func watchCommand() *cli.Command {
	return &cli.Command{
		Name:  "watch",
		Usage: "run generate now and after every change of devices, drivers, config or other tools' specs",
		Description: "This is what davit.service runs. A burst of changes leads to one run, " +
			"and a run that fails is repeated\nafter 1, 2, 4 seconds and so on, up to 5 minutes. " +
			"At its start it first runs `partition apply`.",
		Flags: append(specFlags(),
			pathsFlag("event-file", "also run when `FILE` is touched, as the udev rules do"),
			pathsFlag("tree", "also run when a name appears or goes below `DIR`, such as a driver's folder in /proc"),
		),
		Action: runWatch,
	}
}

func runWatch(c *cli.Context) error {
	if _, err := shapeFlags(c); err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(c.Context, syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	return watch.Service{
		Root:        c.String("root"),
		ConfigFile:  c.String("config"),
		SpecDir:     c.String("output-dir"),
		EventFiles:  c.StringSlice("event-file"),
		Trees:       c.StringSlice("tree"),
		GlobalFlags: givenFlags(c, globalFlags()),
		SpecFlags:   givenFlags(c, specFlags()),
	}.Run(ctx)
}
