package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/text"
)

// usageError is a wrong command line, which exits with status 2.
type usageError string

func (e usageError) Error() string { return string(e) }

func usagef(c *cli.Context, format string, args ...any) error {
	return usageError(fmt.Sprintf(format, args...) + "; see `" + c.Command.HelpName + " --help`")
}

func isUsageError(err error) bool {
	const unknownHelpTopic = 3 // the exit code that package cli gives to `davit help nothing`
	exit, hasCode := errors.AsType[cli.ExitCoder](err)
	return errors.As(err, new(usageError)) || hasCode && exit.ExitCode() == unknownHelpTopic
}

func onUsageError(c *cli.Context, err error, _ bool) error { return usagef(c, "%v", err) }

// reportUsageErrors gives every command status 2 for a wrong flag, an unknown
// subcommand, and arguments where its ArgsUsage names none.
func reportUsageErrors(commands []*cli.Command) {
	for _, command := range commands {
		command.OnUsageError = onUsageError
		if action := command.Action; action == nil {
			command.Action = unknownCommand
		} else if command.ArgsUsage == "" {
			command.Action = func(c *cli.Context) error {
				if c.Args().Present() {
					return usagef(c, "unexpected argument %q", c.Args().First())
				}
				return action(c)
			}
		}
		reportUsageErrors(command.Subcommands)
	}
}

func unknownCommand(c *cli.Context) error {
	names := lists.Map(c.Command.VisibleCommands(), func(command *cli.Command) string { return command.Name })
	if !c.Args().Present() {
		return usagef(c, "name a command: %s", strings.Join(names, ", "))
	}
	return usagef(c, "unknown command %q%s", c.Args().First(), text.DidYouMean(c.Args().First(), names))
}

// flagsFirst moves a command's flags in front of its arguments. The flag parser stops at the
// first argument, but people type `davit configure docker --dry-run`.
func flagsFirst(app *cli.App, args []string) []string {
	ordered := slices.Clone(args[:1])
	var operands []string
	current := &cli.Command{Flags: app.Flags, Subcommands: app.Commands}
	for i := 1; i < len(args); i++ {
		arg := args[i]
		subcommand := current.Command(arg)
		switch {
		case arg == "--":
			return slices.Concat(ordered, []string{"--"}, operands, args[i+1:])
		case len(arg) > 1 && arg[0] == '-':
			ordered = append(ordered, arg)
			if takesValue(current.Flags, strings.TrimLeft(arg, "-")) {
				i++
				if i == len(args) {
					return ordered // so that the parser reports the missing value
				}
				ordered = append(ordered, args[i])
			}
		case subcommand != nil && len(operands) == 0:
			ordered = append(ordered, arg)
			current = subcommand
		default:
			operands = append(operands, arg)
		}
	}
	return append(ordered, operands...)
}

func takesValue(flags []cli.Flag, name string) bool {
	return slices.ContainsFunc(flags, func(flag cli.Flag) bool {
		doc, ok := flag.(cli.DocGenerationFlag)
		return ok && doc.TakesValue() && slices.Contains(flag.Names(), name)
	})
}
