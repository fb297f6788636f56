package cli

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/urfave/cli/v2"

	"github.com/davit-project/davit/cmd/internal/topology"
	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/probe"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/state/holds"
)

// reserveCommand is called by the hook and the wrapper, for a container that asks for free devices.
// The names are those of devices that it gets anyway.
func reserveCommand() *cli.Command {
	return &cli.Command{Name: "reserve", Hidden: true, ArgsUsage: "PID TOKEN KIND COUNT [NAME...]", Action: reserve}
}

// reserve prints the devices as the hook takes them.
func reserve(c *cli.Context) error {
	args := c.Args()
	pid, pidErr := strconv.Atoi(args.Get(0))
	token := args.Get(1)
	count, countErr := strconv.Atoi(args.Get(3))
	if errors.Join(pidErr, countErr) != nil || count < 1 || token == "" || token != devices.SafeName(token) {
		return usagef(c, "give a process ID, a token, a kind and a count")
	}
	creator, err := holds.ProcessOf(pid)
	if err != nil {
		return err
	}
	return withHost(c, probe.Options{Kinds: []string{args.Get(2)}}, func(h host) error {
		inventory := h.Inventory(c.Context)
		graph := topology.Survey(c.Context, h.Prober, &inventory)
		if len(inventory.Failures) > 0 {
			return reportFailures(c, inventory.Failures)
		}
		// Asking the driver takes long, so it comes before the lock.
		userOf, err := usersOf(c, h, inventory.Devices)
		if err != nil {
			return err
		}
		wish := topology.Wish{Count: count, UserOf: func(parent, d devices.Device) string {
			if slices.ContainsFunc(args.Slice()[4:], d.AnswersTo) {
				return "this container"
			}
			return userOf(parent, d)
		}}
		chosen, err := graph.Reserve(holds.Default, creator, token, wish, inventory.Devices)
		for _, device := range lists.Map(chosen, holds.Device.String) {
			fmt.Fprintln(c.App.Writer, device)
		}
		return err
	})
}
