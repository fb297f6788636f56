package cli

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/davit-project/davit/cmd/internal/generate"
	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/probe"
	"github.com/davit-project/davit/internal/config"
	"github.com/davit-project/davit/internal/spec/specdir"
	"github.com/davit-project/davit/internal/text"
)

func generateCommand() *cli.Command {
	return &cli.Command{
		Name:  "generate",
		Usage: "write the CDI specs that give this host's devices to containers",
		Flags: append(specFlags(),
			boolFlag("stdout", "print the specs and change nothing"),
			stringsFlag("kind", "only this `KIND`, such as nvidia.com/gpu"),
			boolFlag("check", "change nothing, and exit 1 if the specs are out of date"),
			pathFlag("from", "take the devices from `FILE`, saved from list --json"),
		),
		Action: runGenerate,
	}
}

func runGenerate(c *cli.Context) error {
	if c.Bool("stdout") && (c.IsSet("output-dir") || c.Bool("check")) {
		return usagef(c, "--stdout goes with neither --output-dir nor --check")
	}
	if slices.ContainsFunc(c.StringSlice("kind"), specdir.IsAnyGPU) {
		return usagef(c, "%s is made from the specs of all other kinds; leave out --kind", devices.AnyGPUKind)
	}
	flags, err := shapeFlags(c)
	if err != nil {
		return err
	}
	o := generate.Options{Flags: flags, Kinds: c.StringSlice("kind"), Recorded: c.IsSet("from")}
	if !o.Recorded {
		writes := !c.Bool("stdout") && !c.Bool("check")
		return withHost(c, probe.Options{Repair: writes, WithoutHealth: true}, func(h host) error {
			if writes {
				return writeSpecs(c, h, o)
			}
			return generateSpecs(c, h, o, func() devices.Inventory { return h.Inventory(c.Context) })
		})
	}
	conf, err := config.Load(c.String("config"))
	if err != nil {
		return err
	}
	inventory, err := generate.ReadRecording(c.String("from"))
	if err != nil {
		return err
	}
	return generateSpecs(c, host{config: conf}, o, func() devices.Inventory { return inventory })
}

// writeSpecs brings the folder up to date with the host.
func writeSpecs(c *cli.Context, h host, o generate.Options) error {
	o.Config = h.config.Specs
	generate.WarnOfOverridden(h.config)
	folder := generate.Folder(c.String("output-dir"))
	result, err := generate.SyncEach(c.Context, folder, h.Prober, o)
	if err != nil {
		return err
	}
	return finishWriting(c, folder, generate.AnyGPU{After: result, Options: o, Prober: h.Prober})
}

// finishWriting renews the spec that is made from the others, and reports on them all.
func finishWriting(c *cli.Context, folder generate.Folder, job generate.AnyGPU) error {
	anyGPU, err := job.Sync(folder)
	reported := reportSteps(c, job.After, anyGPU, doneWords)
	return cmp.Or(err, reported)
}

// generateSpecs serves the flags that take one inventory of all kinds. A recording's host has no prober.
func generateSpecs(c *cli.Context, h host, o generate.Options, inventory func() devices.Inventory) error {
	o.Config = h.config.Specs
	if c.Bool("stdout") {
		wanted, failures := generate.Specs(inventory(), o)
		for _, spec := range wanted {
			fmt.Fprintf(c.App.Writer, "%s", spec.Content)
		}
		return reportOutcome(c, len(wanted) == 0, failures)
	}
	folder := generate.Folder(c.String("output-dir"))
	if !c.Bool("check") {
		result, err := generate.Sync(folder, inventory, o)
		if err != nil {
			return err
		}
		return finishWriting(c, folder, generate.AnyGPU{After: result, Options: o})
	}
	result, err := generate.Plan(folder, inventory(), o)
	if err != nil {
		return err
	}
	anyGPU, err := generate.AnyGPU{After: result, Options: o, Prober: h.Prober}.Plan(folder)
	if err != nil {
		return err
	}
	err = reportSteps(c, result, anyGPU, dueWords)
	if result.Add(anyGPU); result.Has(generate.Write, generate.Remove) {
		return fmt.Errorf("the specs in %s are out of date; run `davit generate`", folder)
	}
	return err
}

type actionWords map[generate.Action]string

// doneWords name what a run did, and dueWords what --check found.
var (
	doneWords = actionWords{generate.Keep: "unchanged", generate.Write: "wrote", generate.Remove: "removed"}
	dueWords  = actionWords{generate.Keep: "up to date", generate.Write: "out of date", generate.Remove: "obsolete"}
)

func reportSteps(c *cli.Context, result, anyGPU generate.Result, words actionWords) error {
	isEmpty := !result.Has(generate.Keep, generate.Write, generate.Yield) // every host has davit.dev/gpu
	result.Add(anyGPU)
	printSteps(c, result.Steps, words)
	return reportOutcome(c, isEmpty, result.Failures)
}

func printSteps(c *cli.Context, steps []generate.Step, words actionWords) {
	for _, step := range steps {
		if step.Action == generate.Yield {
			notef(c, "%s is left to another tool's spec, %s, because two specs for a device break both; "+
				"to let Davit take over, stop that tool from writing it, delete the file, and run `davit generate`",
				step.Kind, step.Path)
		} else {
			fmt.Fprintf(c.App.Writer, "%s: %s %s\n", text.Line(step.Kind), words[step.Action], text.Line(step.Path))
		}
	}
}
