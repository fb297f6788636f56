// Package nvidiacli is davit-hook under the name nvidia-container-cli, which enroot, LXC, Apptainer and ctr call.
//
// A setuid Apptainer runs it as root, with an unprivileged user's flag values and environment.
// So no variable, and no argument but the root, names a file that it reads, writes or runs.
package nvidiacli

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"strings"

	"github.com/davit-project/davit/internal/sys/programs"
)

// Program is the name under which davit-hook is this command.
const Program = "nvidia-container-cli"

// level is the release of libnvidia-container whose command line this is. Callers compare it with numbers of their own.
const level = "1.17.8"

const usage = `usage: nvidia-container-cli configure [--device ID,...] [--pid PID] [--require EXPR]... [--no-cgroups] ROOTFS
       nvidia-container-cli info [--csv]
       nvidia-container-cli list [--device ID,...] [--binaries] [--libraries] [--compat32] [--firmwares] [--ipcs]

This is Davit in the place of libnvidia-container; see nvidia-container-cli(1).
`

// Run runs one command line. Its error starts with the stage that failed, as the original's does.
func Run(args []string, stdout io.Writer) error {
	err := run(args, stdout)
	if errors.Is(err, flag.ErrHelp) {
		fmt.Fprint(stdout, usage)
		return nil
	}
	return err
}

func run(args []string, stdout io.Writer) error {
	flags := newFlags("debug d root r ldcache l", "load-kmods k no-pivot n user u no-create-imex-channels")
	var showsVersion bool
	flags.switches(&showsVersion, "version V")
	if err := flags.Parse(args); err != nil {
		return inStage("input", err)
	}
	if showsVersion {
		fmt.Fprintf(stdout, "cli-version: %s\nlib-version: %[1]s\nbuild revision: Davit %s\n", level, programs.Release())
		return nil
	}
	command := map[string]func([]string, io.Writer) error{"configure": configure, "info": info, "list": list}[flags.Arg(0)]
	if command == nil {
		return inStage("input", fmt.Errorf("unknown command %.40q; it takes configure, info or list", flags.Arg(0)))
	}
	return command(flags.Args()[1:], stdout)
}

func inStage(stage string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s error: %w", stage, err)
}

// flagSet takes a flag's names with spaces between them.
type flagSet struct{ *flag.FlagSet }

// newFlags starts with those that change nothing under Davit. A switch takes a value only after "=".
func newFlags(ignoredValues, ignoredSwitches string) flagSet {
	flags := flagSet{flag.NewFlagSet(Program, flag.ContinueOnError)}
	flags.SetOutput(io.Discard)
	flags.values(new([]string), ignoredValues)
	for name := range strings.FieldsSeq(ignoredSwitches) {
		flags.BoolFunc(name, "", func(string) error { return nil })
	}
	return flags
}

func (f flagSet) switches(isOn *bool, names string) {
	for name := range strings.FieldsSeq(names) {
		f.BoolVar(isOn, name, false, "")
	}
}

func (f flagSet) values(all *[]string, names string) {
	for name := range strings.FieldsSeq(names) {
		f.Func(name, "", func(value string) error {
			*all = append(*all, value)
			return nil
		})
	}
}

// parse returns the arguments that are no flags, which may stand anywhere, and of which there must be so many.
func (f flagSet) parse(args []string, count int) (operands []string, _ error) {
	for len(args) > 0 {
		if err := f.Parse(args); err != nil {
			return nil, inStage("input", err)
		}
		args = f.Args()
		if len(args) > 0 {
			operands, args = append(operands, args[0]), args[1:]
		}
	}
	if len(operands) != count {
		return nil, inStage("input", fmt.Errorf("it takes %d arguments beside its flags; see `%s --help`", count, Program))
	}
	return operands, nil
}
