package oci

import (
	"cmp"
	"slices"
	"strings"
)

// Command is what the wrapper needs to know of runc's or crun's command line.
type Command struct {
	MakesContainer bool
	Bundle, Log    string
	// ID is that of the container that it makes.
	ID string
}

// withValue are the flags whose value may be the next argument.
var withValue = strings.Fields(`root log log-format log-level criu rootless cgroup-manager
	b bundle console-socket pid-file`)

// ParseCommand reads the arguments after the runtime's name.
func ParseCommand(args []string) Command {
	var command Command
	var verb string
	var asksForHelp bool
	for i := 0; i < len(args); i++ {
		if !strings.HasPrefix(args[i], "-") {
			if verb != "" {
				command.ID = args[i] // the last one, because a flag that is not known here may have a value
			}
			verb = cmp.Or(verb, args[i])
			if !slices.Contains([]string{"create", "run", "restore"}, verb) {
				return command // what follows may be a command for the container
			}
			continue
		}
		name, value, joined := strings.Cut(strings.TrimLeft(args[i], "-"), "=")
		if !joined && slices.Contains(withValue, name) && i+1 < len(args) {
			i++
			value = args[i]
		}
		switch name {
		case "b", "bundle":
			command.Bundle = value
		case "log":
			command.Log = value
		case "h", "help":
			asksForHelp = true
		}
	}
	command.MakesContainer = verb != "" && !asksForHelp
	return command
}
