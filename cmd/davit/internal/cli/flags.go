package cli

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/davit-project/davit/cdi"
	"github.com/davit-project/davit/internal/config"
	"github.com/davit-project/davit/internal/spec/specdir"
	"github.com/davit-project/davit/internal/text/devicename"
)

// This file has the flags and arguments that several commands share.

func globalFlags() []cli.Flag {
	root := pathFlag("root", "read the host's /dev, /sys, /proc and libraries below `DIR`")
	root.Value = "/"
	configFile := pathFlag("config", "read `FILE` and config.d beside it (default: /etc/davit/config.toml)")
	configFile.EnvVars = []string{"DAVIT_CONFIG"}
	hostRoot := pathFlag("host-root", "what --root is called on the host, as `DIR`, when Davit runs in a container")
	verbose := boolFlag("verbose", "also print what back ends and vendor libraries log")
	return []cli.Flag{root, hostRoot, configFile, verbose}
}

func boolFlag(name, usage string) cli.Flag { return &cli.BoolFlag{Name: name, Usage: usage} }

func stringFlag(name, usage string) cli.Flag { return &cli.StringFlag{Name: name, Usage: usage} }

func stringsFlag(name, usage string) cli.Flag { return &cli.StringSliceFlag{Name: name, Usage: usage} }

// pathFlag is a flag whose value a shell completes as a path.
func pathFlag(name, usage string) *cli.StringFlag {
	return &cli.StringFlag{Name: name, Usage: usage, TakesFile: true}
}

// pathsFlag is a pathFlag that can be repeated.
func pathsFlag(name, usage string) cli.Flag {
	return &cli.StringSliceFlag{Name: name, Usage: usage, TakesFile: true}
}

func kindFlag() cli.Flag { return stringsFlag("kind", "only this `KIND`, such as vendor.com/gpu") }

func specDirFlag() cli.Flag {
	return pathsFlag("spec-dir", "read specs from `DIR`; a later one overrides (default: /etc/cdi, /run/cdi)")
}

// specDirs returns absolute directories in rising priority.
func specDirs(c *cli.Context) (dirs specdir.Catalog, err error) {
	if !c.IsSet("spec-dir") {
		return specdir.Default(), nil
	}
	for _, dir := range c.StringSlice("spec-dir") {
		if dir == "" {
			return nil, usagef(c, "--spec-dir needs a directory")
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

// specFlags are those of every command that writes specs. They win over [specs] in the config.
func specFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "output-dir", Value: specdir.Dynamic, Usage: "keep the specs in `DIR`", TakesFile: true},
		&cli.StringFlag{Name: "format", Value: string(cdi.JSON), Usage: "write specs as `FORMAT`: json or yaml"},
		pathFlag("hook-path", "call the hook at `PATH` (default: the davit-hook beside davit)"),
		boolFlag("plain", "write ordinary mounts and no hook, for Kata, gVisor and checkpoints"),
		&cli.StringFlag{Name: "cdi-version", Value: cdi.DefaultVersion,
			Usage: "write CDI `VERSION`; older engines refuse newer ones"},
		boolFlag("bind-nodes", "mount nodes whose path differs in the container, for rootless engines"),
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

// givenFlags spells out those of the flags that are set, for passing on.
func givenFlags(c *cli.Context, flags []cli.Flag) (args []string) {
	for _, flag := range flags {
		if name := flag.Names()[0]; c.IsSet(name) {
			args = append(args, fmt.Sprintf("--%s=%v", name, c.Value(name)))
		}
	}
	return args
}

// splitDevice reads an argument such as vendor.com/gpu=0.
func splitDevice(c *cli.Context, argument string) (kind, name string, err error) {
	parsed, name, err := devicename.ParseQualified(argument)
	if err != nil {
		err = usagef(c, "%q is not a device; write it as `davit list` does, like vendor.com/gpu=0", argument)
	}
	return string(parsed), name, err
}

// engineName takes an engine's name in any letter case, and CRI-O's as its makers spell it.
func engineName(typed string) string {
	return strings.Replace(strings.ToLower(strings.TrimSpace(typed)), "cri-o", "crio", 1)
}
