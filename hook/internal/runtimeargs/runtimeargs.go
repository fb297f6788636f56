// Package runtimeargs reads the command line of runc and crun.
package runtimeargs

import (
	"cmp"
	"slices"
	"strings"
)

// Call is what the wrapper needs to know of runc's or crun's command line.
type Call struct {
	MakesContainer bool
	Bundle, Log    string
}

// withValue are the flags whose value may be the next argument.
var withValue = strings.Fields(`root log log-format log-level criu rootless cgroup-manager
	b bundle console-socket pid-file`)

// Parse reads the arguments after the runtime's name.
func Parse(args []string) Call {
	var call Call
	var command string
	var asksForHelp bool
	for i := 0; i < len(args); i++ {
		if !strings.HasPrefix(args[i], "-") {
			command = cmp.Or(command, args[i])
			if !slices.Contains([]string{"create", "run", "restore"}, command) {
				return call // what follows may be a command for the container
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
			call.Bundle = value
		case "log":
			call.Log = value
		case "h", "help":
			asksForHelp = true
		}
	}
	call.MakesContainer = command != "" && !asksForHelp
	return call
}
