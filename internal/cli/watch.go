package cli

import (
	"fmt"
	"os/signal"
	"syscall"

	"github.com/urfave/cli/v2"

	"github.com/davit-project/davit/internal/app/watch"
)

func watchCommand() *cli.Command {
	return &cli.Command{
		Name:  "watch",
		Usage: "run generate now and after every change of devices, drivers, config or other tools' specs",
		Description: "This is what davit.service runs. A burst of changes leads to one run, and a run that fails is repeated\n" +
			"after 1, 2, 4 seconds and so on, up to 5 minutes. At its start it first runs `partition apply`.",
		Flags: append(specFlags(),
			&cli.StringSliceFlag{Name: "event-file", Usage: "also run when `FILE` is touched, as the udev rules do", TakesFile: true},
			&cli.StringSliceFlag{Name: "tree", Usage: "also run when a name appears or goes below `DIR`, such as a driver's folder in /proc", TakesFile: true},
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

// givenFlags spells out those of the flags that are set, for passing on.
func givenFlags(c *cli.Context, flags []cli.Flag) (args []string) {
	for _, flag := range flags {
		if name := flag.Names()[0]; c.IsSet(name) {
			args = append(args, fmt.Sprintf("--%s=%v", name, c.Value(name)))
		}
	}
	return args
}
