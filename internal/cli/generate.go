package cli

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
	"tags.cncf.io/container-device-interface/specs-go"

	"github.com/davit-project/davit/cdi"
	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/probe"
	"github.com/davit-project/davit/internal/app/generate"
	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/spec/specdir"
	"github.com/davit-project/davit/internal/sys/programs"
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

// specFlags are those of every command that writes specs.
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

func specOptions(c *cli.Context) (generate.Options, error) {
	o := generate.Options{
		Format:     cdi.Format(strings.ToLower(c.String("format"))),
		CDIVersion: strings.TrimPrefix(c.String("cdi-version"), "v"),
		Plain:      c.Bool("plain"),
		BindNodes:  c.Bool("bind-nodes"),
	}
	if o.Format != cdi.JSON && o.Format != cdi.YAML {
		return o, usagef(c, "--format takes json or yaml, not %q", o.Format)
	}
	// Device names that start with a digit came with the default version.
	if specs.ValidateVersion(&specs.Spec{Version: o.CDIVersion}) != nil || text.CompareNatural(o.CDIVersion, cdi.DefaultVersion) < 0 {
		return o, usagef(c, "--cdi-version takes a released version from %s to %s, not %q", cdi.DefaultVersion, specs.CurrentVersion, o.CDIVersion)
	}
	if c.String("output-dir") == "" {
		return o, usagef(c, "--output-dir needs a folder")
	}
	var err error
	if c.String("hook-path") != "" {
		o.HookPath, err = filepath.Abs(c.String("hook-path"))
	} else if o.HookPath, err = programs.Sibling(hookcall.Program); err == nil && !o.Plain {
		if _, err := os.Stat(o.HookPath); err != nil {
			notef(c, "%s is missing, so containers will not start; install it, or name it with --hook-path", o.HookPath)
		}
	}
	return o, err
}

func runGenerate(c *cli.Context) error {
	if c.Bool("stdout") && (c.IsSet("output-dir") || c.Bool("check")) {
		return usagef(c, "--stdout goes with neither --output-dir nor --check")
	}
	o, err := specOptions(c)
	if err != nil {
		return err
	}
	o.Kinds, o.Recorded = c.StringSlice("kind"), c.IsSet("from")
	var take func() devices.Inventory
	if o.Recorded {
		inventory, err := generate.ReadRecording(c.String("from"))
		if err != nil {
			return err
		}
		take = func() devices.Inventory { return inventory }
	} else {
		writes := !c.Bool("stdout") && !c.Bool("check")
		prober, _, err := openHost(c, probe.Options{Kinds: o.Kinds, Repair: writes && os.Geteuid() == 0})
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
