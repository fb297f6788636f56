package cli

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/davit-project/davit/devices/probe"
	"github.com/davit-project/davit/internal/app/doctor"
	"github.com/davit-project/davit/internal/app/engines"
	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/spec/specdir"
	"github.com/davit-project/davit/internal/sys/programs"
)

func doctorCommand() *cli.Command {
	return &cli.Command{
		Name:        "doctor",
		Usage:       "find out why a container does not see a device, and say what fixes it",
		Description: "It checks drivers, nodes, specs, engines, cgroups, SELinux and rootless access, and exits 1 if something is broken.",
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "json", Usage: "print JSON"},
			&cli.BoolFlag{Name: "run", Usage: "also open a device of each kind from a real container"},
			&cli.StringFlag{Name: "engine", Usage: "check only `ENGINE`: containerd, docker, crio or podman"},
			&cli.StringFlag{Name: "engine-config", Usage: "read that engine's config from `FILE`", TakesFile: true},
			&cli.StringFlag{Name: "user", Usage: "check rootless access for `NAME` (default: you, or whoever called sudo)"},
			specDirFlag(),
		},
		Action: runDoctor,
	}
}

func specDirFlag() cli.Flag {
	return &cli.StringSliceFlag{Name: "spec-dir", Usage: "read specs from `DIR`; a later one overrides (default: /etc/cdi, /run/cdi)", TakesFile: true}
}

// specDirs returns absolute folders in rising priority.
func specDirs(c *cli.Context) (dirs specdir.Catalog, err error) {
	if !c.IsSet("spec-dir") {
		return specdir.Default(), nil
	}
	for _, dir := range c.StringSlice("spec-dir") {
		if dir == "" {
			return nil, usagef(c, "--spec-dir needs a folder")
		}
		if dir, err = filepath.Abs(dir); err != nil {
			return nil, err
		}
		if !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
	}
	return dirs, nil
}

func doctorOptions(c *cli.Context) (o doctor.Options, err error) {
	o = doctor.Options{
		Probe: probe.Options{HostRoot: c.String("host-root")}, ConfigFile: c.String("config"),
		Engine: engines.Engine(c.String("engine")), EngineFile: c.String("engine-config"),
		User: c.String("user"), Run: c.Bool("run"),
		Davit: append([]string{"davit"}, slices.DeleteFunc(givenFlags(c, globalFlags()), func(flag string) bool { return flag == "--verbose=true" })...),
	}
	if o.Engine != "" && !slices.Contains(engines.All(), o.Engine) {
		return o, usagef(c, "--engine takes one of %v, not %q", engines.All(), o.Engine)
	}
	if o.EngineFile != "" {
		if o.Engine == "" {
			return o, usagef(c, "--engine-config needs --engine")
		}
		if _, err := os.Stat(o.EngineFile); err != nil {
			return o, fmt.Errorf("%w; check --engine-config", err)
		}
	}
	if o.Probe.Root, err = filepath.Abs(c.String("root")); err != nil {
		return o, err
	}
	if info, err := os.Stat(o.Probe.Root); err != nil || !info.IsDir() {
		return o, fmt.Errorf("the root %s is not a folder; check --root", o.Probe.Root)
	}
	if o.SpecDirs, err = specDirs(c); err != nil {
		return o, err
	}
	o.HookPath, err = programs.Sibling(hookcall.Program)
	return o, err
}

func runDoctor(c *cli.Context) error {
	o, err := doctorOptions(c)
	if err != nil {
		return err
	}
	if !c.Bool("verbose") {
		slog.SetDefault(slog.New(slog.DiscardHandler)) // the report says the same, with fixes
	}
	report, err := doctor.Examine(c.Context, o)
	if err != nil {
		return err
	}
	if c.Bool("json") {
		err = printJSON(c, report)
	} else {
		report.Print(c.App.Writer)
	}
	if err == nil && report.Count(doctor.Broken) > 0 {
		return errReported
	}
	return err
}
