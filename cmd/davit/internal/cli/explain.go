package cli

import (
	"fmt"
	"io"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/davit-project/davit/cmd/davit/internal/explain"
	"github.com/davit-project/davit/cmd/internal/generate"
	"github.com/davit-project/davit/devices/probe"
	"github.com/davit-project/davit/internal/spec/specdir"
	"github.com/davit-project/davit/internal/text"
)

func explainCommand() *cli.Command {
	return &cli.Command{
		Name:      "explain",
		Usage:     "show the nodes, files and variables that a container would get for a device now",
		ArgsUsage: "DEVICE",
		Flags:     []cli.Flag{boolFlag("json", "print JSON"), specDirFlag()},
		Action:    runExplain,
	}
}

func runExplain(c *cli.Context) error {
	if c.NArg() != 1 {
		return usagef(c, "name one device, like vendor.com/gpu=0")
	}
	kind, name, err := splitDevice(c, c.Args().First())
	if err != nil {
		return err
	}
	dirs, err := specDirs(c)
	if err != nil {
		return err
	}
	found, err := explain.WrittenSpecs(dirs, kind, name)
	if err != nil {
		return err
	} else if len(found) > 0 {
		return explainDevice(c, found, name)
	}
	return withHost(c, probe.Options{Kinds: []string{kind}}, func(h host) error {
		wanted, failures := generate.Specs(h.Inventory(c.Context), generate.Options{Config: h.config.Specs})
		if len(failures) > 0 {
			return reportFailures(c, failures)
		} else if len(wanted) == 0 {
			return fmt.Errorf("this host has no usable device of %s; see `davit doctor`", kind)
		}
		notef(c, "no spec has %s yet; this is what a container gets after `davit generate`", wanted[0].Kind)
		return explainDevice(c, specdir.Specs{specdir.NewFile("", wanted[0].Spec)}, name)
	})
}

func explainDevice(c *cli.Context, specs specdir.Specs, name string) error {
	explanation, err := explain.Device(specs, name)
	if err != nil {
		return err
	}
	printResult(c, explanation, printExplanation)
	if problems := strings.Join(explanation.Problems, "; "); problems != "" {
		return fmt.Errorf("a container would not start: %s; see `davit doctor`", text.Line(problems))
	}
	return nil
}

func printExplanation(out io.Writer, explanation explain.Explanation) {
	fmt.Fprintln(out, text.Line(strings.TrimSuffix(explanation.Device+" in "+explanation.Spec, " in ")))
	rows := table{{"TYPE", "IN THE CONTAINER", "FROM", "DETAIL"}}
	for _, item := range explanation.Items {
		rows.add(item.Type, item.Name, item.Source, item.Detail)
	}
	printTables(out, rows)
}
