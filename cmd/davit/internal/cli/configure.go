package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/davit-project/davit/cmd/davit/internal/engines"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/text"
)

func configureCommand() *cli.Command {
	return &cli.Command{
		Name:      "configure",
		Usage:     "turn CDI on in a container engine's config, or add the runtime wrapper",
		ArgsUsage: "containerd|docker|crio|podman",
		Description: "Makes the smallest change, prints it as a diff, and says what to restart. " +
			"It restarts nothing itself.\n`davit configure all --undo` takes Davit out of every engine's config.",
		Flags: []cli.Flag{
			pathFlag("config-file", "the engine's main config is `FILE`"),
			boolFlag("wrapper",
				"run every container through davit-runtime, for engines without CDI and for requests by variable"),
			stringFlag("add-runtime",
				"offer davit-runtime as the runtime `NAME`; only with --wrapper does it become the default"),
			boolFlag("dry-run", "print the diff and change nothing"),
			boolFlag("undo", "take out what earlier runs added"),
		},
		Action: configure,
	}
}

func configure(c *cli.Context) error {
	names := lists.Strings(engines.All())
	name := engineName(c.Args().First())
	request := engines.Request{
		File: c.String("config-file"), DryRun: c.Bool("dry-run"), StateDir: engines.DefaultStateDir(),
	}
	wrapper := engines.Wrapper{
		Name: c.String("add-runtime"), Default: c.Bool("wrapper"), DavitConfig: c.String("config"),
	}
	switch {
	case c.NArg() != 1:
		return usagef(c, "name one engine: %s", strings.Join(names, ", "))
	case c.IsSet("config-file") && request.File == "":
		return usagef(c, "--config-file is empty")
	case c.IsSet("add-runtime") && (wrapper.Name == "" || c.Bool("undo")):
		return usagef(c, "--add-runtime needs a name, and does not go with --undo, which takes out every change")
	case filepath.Clean(c.String("root")) != "/" && request.File == "":
		return usagef(c, "--root does not move an engine's config; name the file with --config-file")
	case name == "all" && (!c.Bool("undo") || request.File != ""):
		return usagef(c, "`all` goes only with --undo, and without --config-file")
	case name == "all":
		return undoAllEngines(c, request)
	case !slices.Contains(names, name):
		return usagef(c, "%s", text.Unknown("engine", name, names))
	}
	request.Installed = engines.Find(c.Context, engines.Engine(name), request.File)
	var result engines.Result
	var err error
	unchanged := "its config leaves CDI on"
	switch {
	case c.Bool("undo"):
		unchanged = "its config holds nothing of Davit's"
		result, err = engines.Undo(request)
	case wrapper.Default:
		unchanged = "its containers go through Davit already"
		result, err = engines.AddWrapper(c.Context, request, wrapper)
	case wrapper.Name != "":
		unchanged = "it has that runtime already"
		result, err = engines.AddWrapper(c.Context, request, wrapper)
	default:
		result, err = engines.EnableCDI(request)
	}
	if err == nil && result.Diff == "" {
		fmt.Fprintf(c.App.ErrWriter, "Nothing to change for %s: %s.\n", name, unchanged)
	}
	reportConfigured(c, request, result)
	if errors.Is(err, fs.ErrPermission) && os.Geteuid() != 0 {
		return fmt.Errorf("%w; run this as root", err)
	}
	return err
}

func undoAllEngines(c *cli.Context, request engines.Request) error {
	var failures []error
	for _, request.Engine = range engines.All() {
		request.Installed = engines.Find(c.Context, request.Engine, "")
		result, err := engines.UndoForRemoval(request)
		reportConfigured(c, request, result)
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}

func reportConfigured(c *cli.Context, request engines.Request, result engines.Result) {
	fmt.Fprint(c.App.Writer, result.Diff)
	for _, note := range result.Notes {
		fmt.Fprintln(c.App.ErrWriter, text.Line(note))
	}
	switch {
	case result.Diff == "":
	case request.DryRun:
		fmt.Fprintln(c.App.ErrWriter, "This was a dry run: nothing has been written.")
	case result.Rejected != nil:
		fmt.Fprintln(c.App.ErrWriter, "Do not restart it yet: "+text.Line(result.Rejected.Error()))
	default:
		fmt.Fprintln(c.App.ErrWriter, request.Engine.AfterChange())
	}
}

// dependentsCommand is for the packages' removal scripts.
func dependentsCommand() *cli.Command {
	return &cli.Command{Name: "dependents", Hidden: true, Flags: []cli.Flag{boolFlag("toolkit", "")}, Action: func(c *cli.Context) error {
		fix := "create it anew"
		if c.Bool("toolkit") {
			fix += ", or install nvidia-container-toolkit"
		}
		for _, d := range engines.Dependents(c.Context, c.Bool("toolkit")) {
			fmt.Fprintln(c.App.ErrWriter, text.Line(fmt.Sprintf("davit: %s's container %s %s, and will not start again; %s", d.Engine, d.Name, d.Cause, fix)))
		}
		return nil
	}}
}
