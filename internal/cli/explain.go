package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/davit-project/davit/cdi"
	"github.com/davit-project/davit/devices/probe"
	"github.com/davit-project/davit/internal/app/explain"
	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/spec/specdir"
	"github.com/davit-project/davit/internal/sys/programs"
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
	files, err := specsOfKind(c, kind)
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
func specsOfKind(c *cli.Context, kind string) (found []specdir.File, err error) {
	dirs, err := specDirs(c)
	if err != nil {
		return nil, err
	}
	for _, dir := range dirs {
		files, err := specdir.ReadAll(dir)
		if err != nil {
			return nil, fmt.Errorf("cannot read the specs: %w; see `davit doctor`", err)
		}
		found = append(found, slices.DeleteFunc(files, func(f specdir.File) bool { return f.Spec == nil || !strings.EqualFold(f.Spec.Kind, kind) })...)
	}
	if len(found) > 0 {
		return found, nil
	}
	inventory, err := takeInventory(c, probe.Options{Kinds: []string{kind}})
	if err != nil {
		return nil, err
	}
	if err := reportFailures(c, inventory.Failures); err != nil {
		return nil, err
	}
	hook, err := programs.Sibling(hookcall.Program)
	if err != nil {
		return nil, err
	}
	for _, k := range inventory.Kinds {
		spec, err := cdi.Make(k, inventory.OfKind(k.Name), cdi.Options{HookPath: hook})
		if err != nil {
			return nil, err
		} else if spec != nil {
			notef(c, "no spec has %s yet; this is what a container gets after `davit generate`", k.Name)
			return []specdir.File{{Spec: spec}}, nil
		}
	}
	return nil, fmt.Errorf("this host has no usable device of %s; see `davit doctor`", kind)
}
