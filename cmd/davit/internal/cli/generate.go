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
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/text"
	"github.com/davit-project/davit/internal/text/devicename"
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
	o := generate.Options{Kinds: lists.Map(c.StringSlice("kind"), devicename.KindOf), Recorded: c.IsSet("from")}
	if slices.Contains(o.Kinds, devices.AnyGPUKind) {
		return usagef(c, "%s is made from the specs of all other kinds; leave out --kind", devices.AnyGPUKind)
	}
	var err error
	if o.Flags, err = shapeFlags(c); err != nil {
		return err
	}
	if !o.Recorded {
		writes := !c.Bool("stdout") && !c.Bool("check")
		return withHost(c, probe.Options{Repair: writes, WithoutHealth: true}, func(h host) error {
			o.Config = h.config.Specs
			if !writes {
				return useInventory(c, h.Inventory(c.Context), h.Prober, o)
			}
			generate.WarnOfOverridden(h.config)
			result, err := generate.Sync(c.Context, generate.Dir(c.String("output-dir")), h.Prober, o)
			return reportSteps(c, result, err, doneWords)
		})
	}
	conf, err := config.Load(c.String("config"))
	if err != nil {
		return err
	}
	o.Config = conf.Specs
	inventory, err := generate.ReadRecording(c.String("from"))
	if err != nil {
		return err
	}
	return useInventory(c, inventory, nil, o)
}

// useInventory does the work of --stdout, --check and --from. A recording has no prober.
func useInventory(c *cli.Context, inventory devices.Inventory, prober *probe.Prober, o generate.Options) error {
	if c.Bool("stdout") {
		wanted, failures := generate.Specs(inventory, o)
		for _, spec := range wanted {
			fmt.Fprintf(c.App.Writer, "%s", spec.Content)
		}
		return reportOutcome(c, len(wanted) == 0, failures)
	}
	o.DryRun = c.Bool("check")
	result, err := generate.SyncInventory(generate.Dir(c.String("output-dir")), inventory, prober, o)
	if !o.DryRun {
		return reportSteps(c, result, err, doneWords)
	}
	if err == nil && result.Has(generate.Write, generate.Remove) {
		err = fmt.Errorf("the specs in %s are out of date; run `davit generate`", c.String("output-dir"))
	}
	return reportSteps(c, result, err, dueWords)
}

type actionWords map[generate.Action]string

// doneWords name what a run did, and dueWords what --check found.
var (
	doneWords = actionWords{generate.Keep: "unchanged", generate.Write: "wrote", generate.Remove: "removed"}
	dueWords  = actionWords{generate.Keep: "up to date", generate.Write: "out of date", generate.Remove: "obsolete"}
)

// reportSteps prints what a run did before it ended with err, which may be nil.
func reportSteps(c *cli.Context, result generate.Result, err error, words actionWords) error {
	if err != nil && len(result.Steps)+len(result.Failures) == 0 {
		return err
	}
	printSteps(c, result.Steps, words)
	hasDevices := slices.ContainsFunc(result.Steps, func(s generate.Step) bool {
		return s.Action != generate.Remove && s.Kind != devices.AnyGPUKind // every host has that one
	})
	reported := reportOutcome(c, !hasDevices, result.Failures)
	return cmp.Or(err, reported)
}

func printSteps(c *cli.Context, steps []generate.Step, words actionWords) {
	for _, step := range steps {
		if step.Action == generate.Skip {
			notef(c, "%s is left to another tool's spec, %s, because two specs for a device break both; "+
				"to let Davit take over, stop that tool from writing it, delete the file, and run `davit generate`",
				step.Kind, step.Path)
		} else {
			fmt.Fprintf(c.App.Writer, "%s: %s %s\n", text.Line(step.Kind), words[step.Action], text.Line(step.Path))
		}
	}
}
