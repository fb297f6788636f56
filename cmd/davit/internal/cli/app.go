// Package cli owns the davit command line: flags, usage errors, exit statuses and printing, with one file
// for each command. The packages beside it do the work.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"

	"github.com/urfave/cli/v2"

	"github.com/davit-project/davit/internal/sys/programs"
	"github.com/davit-project/davit/internal/text"
)

// App returns the definition of every command, for running and for man pages and completions.
func App() *cli.App {
	app := &cli.App{
		Name:    "davit",
		Usage:   "give containers their accelerators, whoever made them",
		Version: programs.Release(),
		Flags:   globalFlags(),
		Commands: []*cli.Command{
			// In the order that help shows them.
			listCommand(),
			psCommand(),
			generateCommand(),
			doctorCommand(),
			explainCommand(),
			configureCommand(),
			watchCommand(),
			cordonCommand(),
			cardCommand("uncordon", "put a cordoned card back into service", "is not cordoned", host.Uncordon),
			cardCommand("forget", "give up the number of a card that was taken out for good",
				"is forgotten, and its number is free", host.Forget),
			partitionCommand(),
			resetCommand(),
			topoCommand(),
			pickCommand(),
			topCommand(),
			metricsCommand(),
			workloadCommand("snapshot", "park the state that a workload has on its devices", "parked", host.Snapshot),
			workloadCommand("resume", "bring back what snapshot parked", "resumed", host.Resume),
			hookJobCommand(), dependentsCommand(),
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
	out := &checkedWriter{Writer: stdout}
	app := App()
	app.Writer = out
	app.ErrWriter = stderr
	app.Before = func(c *cli.Context) error {
		slog.SetDefault(slog.New(logHandler{out: stderr, verbose: c.Bool("verbose")}))
		return nil
	}
	err := app.RunContext(ctx, flagsFirst(app, args))
	for _, failure := range []error{out.err, err} {
		if failure != nil && !errors.Is(failure, errReported) {
			fmt.Fprintln(stderr, "davit:", text.Lines(failure.Error()))
		}
	}
	switch {
	case isUsageError(err):
		return 2
	case err != nil || out.err != nil:
		return 1
	}
	return 0
}

// errReported ends a command with status 1 after it has said why itself.
var errReported = errors.New("failed")
