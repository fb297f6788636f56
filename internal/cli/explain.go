package cli

import (
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/davit-project/davit/devices/probe"
	"github.com/davit-project/davit/internal/app/explain"
	"github.com/davit-project/davit/internal/app/generate"
	"github.com/davit-project/davit/internal/spec/specdir"
	"github.com/davit-project/davit/internal/text"
)

func explainCommand() *cli.Command {
	return &cli.Command{
		Name:      "explain",
		Usage:     "show the nodes, files and variables that a container would get for a device now",
		ArgsUsage: "DEVICE",
		Flags:     []cli.Flag{&cli.BoolFlag{Name: "json", Usage: "print JSON"}, specDirFlag()},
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
	files, err := specsOfKind(c, kind, name)
	if err != nil {
		return err
	}
	explanation, err := explain.Device(files, name)
	if err != nil {
		return err
	}
	if c.Bool("json") {
		err = printJSON(c, explanation)
	} else {
		fmt.Fprintln(c.App.Writer, text.Line(strings.TrimSuffix(explanation.Device+" in "+explanation.Spec, " in ")))
		rows := [][]string{{"TYPE", "IN THE CONTAINER", "FROM", "DETAIL"}}
		for _, item := range explanation.Items {
			rows = append(rows, []string{item.Type, item.Name, item.Source, item.Detail})
		}
		err = printTable(c.App.Writer, rows)
	}
	if err == nil && len(explanation.Problems) > 0 {
		err = fmt.Errorf("a container would not start: %s; see `davit doctor`", text.Line(strings.Join(explanation.Problems, "; ")))
	}
	return err
}

// specsOfKind returns the specs that engines read or, if there is none, the one that generate would write.
func specsOfKind(c *cli.Context, kind, name string) (specdir.Specs, error) {
	dirs, err := specDirs(c)
	if err != nil {
		return nil, err
	}
	for _, dir := range dirs {
		if _, err := specdir.List(dir); err != nil {
			return nil, fmt.Errorf("cannot read the specs: %w; see `davit doctor`", err)
		}
	}
	if found, err := dirs.Specs(kind, name); err != nil || len(found) > 0 {
		return found, err
	}
	prober, conf, err := openHost(c, probe.Options{Kinds: []string{kind}})
	if err != nil {
		return nil, err
	}
	defer prober.Close()
	wanted, failures := generate.Specs(prober.Inventory(c.Context), generate.Options{Config: conf.Specs})
	if err := reportFailures(c, failures); err != nil {
		return nil, err
	}
	if len(wanted) == 0 {
		return nil, fmt.Errorf("this host has no usable device of %s; see `davit doctor`", kind)
	}
	notef(c, "no spec has %s yet; this is what a container gets after `davit generate`", wanted[0].Kind)
	return specdir.Specs{{Spec: wanted[0].Spec}}, nil
}
