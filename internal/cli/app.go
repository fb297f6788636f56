// Package cli is the davit command line: one file for each command.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"

	"github.com/urfave/cli/v2"

	"github.com/davit-project/davit/internal/text"
	"github.com/davit-project/davit/internal/version"
)

// App returns the definition of every command, for running and for man pages and completions.
func App() *cli.App {
	app := &cli.App{
		Name:    "davit",
		Usage:   "give containers their accelerators, whoever made them",
		Version: version.String(),
		Flags:   globalFlags(),
		Commands: []*cli.Command{
			listCommand(),
			generateCommand(),
			// In the order that help shows them.
			doctorCommand(),
			explainCommand(),
			configureCommand(),
			watchCommand(),
			partitionCommand(),
			topoCommand(),
			pickCommand(),
			topCommand(),
			metricsCommand(),
			snapshotCommand(),
			resumeCommand(),
		},
		Action:                    unknownCommand,
		OnUsageError:              onUsageError,
		ExitErrHandler:            func(*cli.Context, error) {},
		DisableSliceFlagSeparator: true,
	}
	reportUsageErrors(app.Commands)
	return app
}

// Run runs one command line and returns its exit status: 0 done, 1 failed, 2 wrong usage.
func Run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	app := App()
	app.Writer, app.ErrWriter = stdout, stderr
	app.Before = func(c *cli.Context) error {
		slog.SetDefault(slog.New(newLogHandler(stderr, c.Bool("verbose"))))
		return nil
	}
	err := app.RunContext(ctx, flagsFirst(app, args))
	if err == nil {
		return 0
	}
	if !errors.Is(err, errReported) {
		fmt.Fprintln(stderr, "davit:", text.Lines(err.Error()))
	}
	var unknownHelpTopic cli.ExitCoder
	if errors.As(err, new(usageError)) || errors.As(err, &unknownHelpTopic) && unknownHelpTopic.ExitCode() == 3 {
		return 2
	}
	return 1
}

// errReported ends a command with status 1 after it has said why itself.
var errReported = errors.New("failed")

func globalFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "root", Value: "/", Usage: "read the host's /dev, /sys, /proc and libraries below `DIR`", TakesFile: true},
		&cli.StringFlag{Name: "host-root", Usage: "what --root is called on the host, as `DIR`, when Davit runs in a container", TakesFile: true},
		&cli.StringFlag{Name: "config", Usage: "read `FILE` and config.d beside it (default: /etc/davit/config.toml)", EnvVars: []string{"DAVIT_CONFIG"}, TakesFile: true},
		&cli.BoolFlag{Name: "verbose", Usage: "also print what back ends and vendor libraries log"},
	}
}
