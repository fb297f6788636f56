package cli

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/davit-project/davit/cdi"
	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/probe"
	"github.com/davit-project/davit/internal/app/generate"
	"github.com/davit-project/davit/internal/config"
	"github.com/davit-project/davit/internal/spec/specdir"
	"github.com/davit-project/davit/internal/text"
)

func generateCommand() *cli.Command {
	return &cli.Command{
		Name:  "generate",
		Usage: "write the CDI specs that give this host's devices to containers",
		Flags: append(specFlags(),
			&cli.BoolFlag{Name: "stdout", Usage: "print the specs and change nothing"},
			&cli.StringSliceFlag{Name: "kind", Usage: "only this `KIND`, such as nvidia.com/gpu"},
			&cli.BoolFlag{Name: "check", Usage: "change nothing, and exit 1 if the specs are out of date"},
			&cli.StringFlag{Name: "from", Usage: "take the devices from `FILE`, saved from list --json", TakesFile: true},
		),
		Action: runGenerate,
	}
}

// specFlags are those of every command that writes specs. They win over [specs] in the config.
func specFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "output-dir", Value: specdir.Dynamic, Usage: "keep the specs in `DIR`", TakesFile: true},
		&cli.StringFlag{Name: "format", Value: string(cdi.JSON), Usage: "write specs as `FORMAT`: json or yaml"},
		&cli.StringFlag{Name: "hook-path", Usage: "call the hook at `PATH` (default: the davit-hook beside davit)", TakesFile: true},
		&cli.BoolFlag{Name: "plain", Usage: "write ordinary mounts and no hook, for Kata, gVisor and checkpoints"},
		&cli.StringFlag{Name: "cdi-version", Value: cdi.DefaultVersion, Usage: "write CDI `VERSION`; older engines refuse newer ones"},
		&cli.BoolFlag{Name: "bind-nodes", Usage: "mount nodes whose path differs in the container, for rootless engines"},
	}
}

// shapeFlags returns those of the specFlags that were given and shape the specs.
func shapeFlags(c *cli.Context) (flags config.Specs, err error) {
	if c.IsSet("format") {
		flags.Format = c.String("format")
	}
	if c.IsSet("cdi-version") {
		flags.CDIVersion = c.String("cdi-version")
	}
	if c.IsSet("plain") {
		flags.Plain = new(c.Bool("plain"))
	}
	if c.IsSet("bind-nodes") {
		flags.BindNodes = new(c.Bool("bind-nodes"))
	}
	if key, err := flags.Normalize(); err != nil {
		return flags, usagef(c, "--%s %v", strings.ReplaceAll(key, "_", "-"), err)
	}
	for _, name := range []string{"output-dir", "format", "cdi-version"} {
		if strings.TrimSpace(c.String(name)) == "" {
			return flags, usagef(c, "--%s needs a value", name)
		}
	}
	if c.String("hook-path") != "" {
		flags.HookPath, err = filepath.Abs(c.String("hook-path"))
	}
	return flags, err
}

func runGenerate(c *cli.Context) error {
	if c.Bool("stdout") && (c.IsSet("output-dir") || c.Bool("check")) {
		return usagef(c, "--stdout goes with neither --output-dir nor --check")
	}
	flags, err := shapeFlags(c)
	if err != nil {
		return err
	}
	conf, err := config.Load(c.String("config"))
	if err != nil {
		return err
	}
	o := generate.Options{Config: conf.Specs, Flags: flags, Kinds: c.StringSlice("kind"), Recorded: c.IsSet("from")}
	var take func() devices.Inventory
	if o.Recorded {
		inventory, err := generate.ReadRecording(c.String("from"))
		if err != nil {
			return err
		}
		take = func() devices.Inventory { return inventory }
	} else {
		writes := !c.Bool("stdout") && !c.Bool("check")
		prober, _, err := openHost(c, probe.Options{Config: conf, Kinds: o.Kinds, Repair: writes && os.Geteuid() == 0})
		if err != nil {
			return err
		}
		defer prober.Close()
		take = func() devices.Inventory { return prober.Inventory(c.Context) }
	}
	folder := generate.Folder(c.String("output-dir"))
	switch {
	case c.Bool("stdout"):
		return printSpecs(c, take(), o)
	case c.Bool("check"):
		return checkSpecs(c, folder, take(), o)
	}
	result, err := generate.Sync(folder, take, o)
	if err != nil {
		return err
	}
	return reportSteps(c, result, map[generate.Action]string{generate.Keep: "unchanged", generate.Write: "wrote", generate.Remove: "removed"})
}

func printSpecs(c *cli.Context, inventory devices.Inventory, o generate.Options) error {
	wanted, failures := generate.Specs(inventory, o)
	for _, spec := range wanted {
		if _, err := c.App.Writer.Write(spec.Content); err != nil {
			return err
		}
	}
	if len(wanted)+len(failures) == 0 {
		notef(c, noDevices)
	}
	return reportFailures(c, failures)
}

func checkSpecs(c *cli.Context, folder generate.Folder, inventory devices.Inventory, o generate.Options) error {
	result, err := generate.Plan(folder, inventory, o)
	if err != nil {
		return err
	}
	failed := reportSteps(c, result, map[generate.Action]string{generate.Keep: "up to date", generate.Write: "out of date", generate.Remove: "obsolete"})
	if slices.ContainsFunc(result.Steps, func(s generate.Step) bool { return s.Action == generate.Write || s.Action == generate.Remove }) {
		err = fmt.Errorf("the specs in %s are out of date; run `davit generate`", folder)
	}
	return cmp.Or(err, failed)
}

func reportSteps(c *cli.Context, result generate.Result, words map[generate.Action]string) error {
	for _, step := range result.Steps {
		if step.Action == generate.Yield {
			notef(c, "%s is left to another tool's spec, %s, because two specs for a device break both; "+
				"to let Davit take over, stop that tool from writing it, delete the file, and run `davit generate`", step.Kind, step.Path)
		} else {
			fmt.Fprintf(c.App.Writer, "%s: %s %s\n", text.Line(step.Kind), words[step.Action], text.Line(step.Path))
		}
	}
	if len(result.Failures) == 0 && !slices.ContainsFunc(result.Steps, func(s generate.Step) bool { return s.Action != generate.Remove }) {
		notef(c, noDevices)
	}
	return reportFailures(c, result.Failures)
}
