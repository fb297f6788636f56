package cli

import (
	"fmt"
	"io"
	"log/slog"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/davit-project/davit/cmd/davit/internal/doctor"
	"github.com/davit-project/davit/cmd/davit/internal/engines"
	"github.com/davit-project/davit/devices/probe"
	"github.com/davit-project/davit/internal/text"
)

func doctorCommand() *cli.Command {
	return &cli.Command{
		Name:  "doctor",
		Usage: "find out why a container does not see a device, and say what fixes it",
		Description: "It checks drivers, nodes, specs, engines, cgroups, SELinux and rootless access, " +
			"and exits 1 if something is broken.",
		Flags: []cli.Flag{
			boolFlag("json", "print JSON"),
			boolFlag("run", "also open a device of each kind from a real container"),
			stringFlag("engine", "check only `ENGINE`: containerd, docker, crio or podman"),
			pathFlag("engine-config", "read that engine's config from `FILE`"),
			stringFlag("user", "check rootless access for `NAME` (default: you, or whoever called sudo)"),
			specDirFlag(),
		},
		Action: runDoctor,
	}
}

func runDoctor(c *cli.Context) error {
	engine := engines.Engine(engineName(c.String("engine")))
	if engine != "" && !slices.Contains(engines.All(), engine) {
		return usagef(c, "--engine takes one of %v, not %q", engines.All(), engine)
	}
	if engine == "" && c.String("engine-config") != "" {
		return usagef(c, "--engine-config needs --engine")
	}
	dirs, err := specDirs(c)
	if err != nil {
		return err
	}
	if !c.Bool("verbose") {
		slog.SetDefault(slog.New(slog.DiscardHandler)) // the report says the same, with fixes
	}
	target := probe.Options{Root: c.String("root"), HostRoot: c.String("host-root"), ConfigFile: c.String("config")}
	report, err := doctor.Examine(c.Context, doctor.Options{
		Probe:       target,
		SpecDirs:    dirs,
		Engine:      engine,
		EngineFile:  c.String("engine-config"),
		User:        c.String("user"),
		Run:         c.Bool("run"),
		GlobalFlags: givenFlags(c, globalFlags()),
	})
	if err != nil {
		return err
	}
	printResult(c, report, printReport)
	if report.Count(doctor.Broken) > 0 {
		return errReported
	}
	return nil
}

func printReport(out io.Writer, report doctor.Report) {
	for _, finding := range report.Findings {
		fmt.Fprintf(out, "%-8s %s\n", finding.Level, text.Line(finding.Subject+": "+finding.Message))
		label := "fix:"
		for _, fix := range finding.Fixes {
			line := fix.Command
			if fix.Note != "" {
				line += "  # " + text.Line(fix.Note)
			}
			fmt.Fprintf(out, "%13s %s\n", label, line)
			label = "or:"
		}
	}
	fmt.Fprintf(out, "\nbroken: %d, warnings: %d\n", report.Count(doctor.Broken), report.Count(doctor.Warning))
}
