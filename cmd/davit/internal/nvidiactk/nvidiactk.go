// Package nvidiactk is davit under the name nvidia-ctk, which install scripts and CDI specs call.
// It turns the commands that they use into Davit's.
package nvidiactk

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/sys/programs"
	"github.com/davit-project/davit/internal/text"
)

// Program is the name under which davit is this command.
const Program = "nvidia-ctk"

const usage = `usage: nvidia-ctk cdi list [--spec-dir DIR]...
       nvidia-ctk cdi generate [--output FILE] [--format yaml|json]
       nvidia-ctk runtime configure [--runtime docker|containerd|crio] [--config FILE]
                                    [--set-as-default] [--cdi.enabled] [--dry-run]
       nvidia-ctk config [--set KEY[=VALUE]]... [--in-place | --output FILE] [--config-file FILE]
       nvidia-ctk hook HOOK [FLAG]...

This is Davit in the place of NVIDIA's container toolkit; see nvidia-ctk(1) and davit(1).
`

// Command runs one command line of nvidia-ctk.
type Command struct {
	Stdout, Stderr io.Writer
	// Davit runs a command of davit, which prints its own errors, and returns its exit status.
	Davit func(stdout io.Writer, args ...string) int
}

// errReported ends a command that has said why itself.
var errReported = errors.New("failed")

// Run returns the exit status. As in the toolkit, that is 1 for every failure.
func (c Command) Run(args []string) int {
	err := c.run(args)
	switch {
	case errors.Is(err, flag.ErrHelp):
		fmt.Fprint(c.Stdout, usage)
		return 0
	case err == nil:
		return 0
	case !errors.Is(err, errReported):
		c.notef("%v", err)
	}
	return 1
}

func (c Command) run(args []string) error {
	flags := c.newFlags("config")
	showVersion := flags.Bool("version", false, "")
	flags.BoolVar(showVersion, "v", false, "")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if *showVersion {
		fmt.Fprintln(c.Stdout, Program, "of Davit, version", programs.Release())
		return nil
	}
	args = flags.Args()
	words := args[:min(len(args), 2)]
	name := strings.Join(words, " ")
	switch {
	case name == "cdi list":
		return c.list(args[2:])
	case name == "cdi generate":
		return c.generate(args[2:])
	case name == "runtime configure":
		return c.configure(args[2:])
	case name == "cdi transform":
		return errors.New("`cdi transform` is not there under Davit: use `davit --root DIR --host-root DIR generate`")
	case name == "system create-dev-char-symlinks" || name == "system create-device-nodes":
		// Their flags choose among nodes and links, and generate makes them all.
		if slices.Contains(args, "--dry-run") {
			return nil
		}
		return c.davit(c.Stderr, "generate", "--kind", hookcall.NVIDIAKind)
	case name == "" || name == "info" || slices.ContainsFunc(words, isHelp):
		return flag.ErrHelp
	case args[0] == "hook":
		return becomeHook(args[1:])
	case args[0] == "config":
		return c.config(args[1:])
	}
	return fmt.Errorf("unknown command %q; see `nvidia-ctk --help` and `davit --help`", name)
}

func isHelp(word string) bool { return word == "help" || word == "--help" || word == "-h" }

func becomeHook(args []string) error {
	hook, err := programs.Sibling(hookcall.Program)
	if err != nil {
		return err
	}
	err = syscall.Exec(hook, append([]string{hookcall.NVIDIAProgram}, args...), os.Environ())
	return fmt.Errorf("cannot run %s: %w", hook, err)
}

// newFlags starts with the toolkit's logging flags, which every command takes,
// and with those of its flags that mean nothing to Davit, each of which gets a note.
func (c Command) newFlags(needless ...string) *flag.FlagSet {
	flags := flag.NewFlagSet(Program, flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	for _, name := range []string{"quiet", "debug", "d"} {
		flags.Bool(name, false, "")
	}
	for _, name := range needless {
		flags.Func(name, "", func(string) error {
			c.notef("--%s has no effect under Davit", name)
			return nil
		})
	}
	return flags
}

// onlyWith adds a flag of which Davit can serve only some values.
func onlyWith(flags *flag.FlagSet, name, instead string, values ...string) {
	flags.Func(name, "", func(value string) error {
		if !slices.Contains(values, strings.ToLower(value)) {
			return errors.New(instead)
		}
		return nil
	})
}

func parse(flags *flag.FlagSet, args []string) error {
	if err := flags.Parse(args); err != nil {
		return fmt.Errorf("%w; see `nvidia-ctk --help`", err)
	}
	if flags.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q", flags.Arg(0))
	}
	return nil
}

func (c Command) davit(stdout io.Writer, args ...string) error {
	if c.Davit(stdout, args...) != 0 {
		return errReported
	}
	return nil
}

func (c Command) notef(format string, args ...any) {
	fmt.Fprintln(c.Stderr, Program+":", text.Line(fmt.Sprintf(format, args...)))
}
