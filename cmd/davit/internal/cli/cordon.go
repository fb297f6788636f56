package cli

import (
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/davit-project/davit/cmd/internal/generate"
	"github.com/davit-project/davit/cmd/internal/monitor"
	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/probe"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/text"
	"github.com/davit-project/davit/internal/text/devicename"
)

// maxReasonBytes keeps the reason to a line. A spec repeats it for each of a card's names.
const maxReasonBytes = 200

func cordonCommand() *cli.Command {
	return &cli.Command{
		Name:      "cordon",
		Usage:     "take a card out of service for new containers and pods",
		ArgsUsage: "DEVICE",
		Flags:     append([]cli.Flag{stringFlag("reason", "show `TEXT` to whoever asks for the card")}, specFlags()...),
		Action: func(c *cli.Context) error {
			reason := strings.TrimSpace(c.String("reason"))
			if len(reason) > maxReasonBytes {
				return usagef(c, "--reason takes at most %d bytes", maxReasonBytes)
			}
			return changeCard(c, "is cordoned", func(h host, card devices.Device) error {
				if !c.IsSet("reason") && card.CordonedByOperator() {
					reason = card.Cordon.Reason
				}
				return h.Cordon(card, devices.Cordon{Reason: reason})
			})
		},
	}
}

// cardCommand is `davit uncordon` or `davit forget`.
func cardCommand(name, usage, outcome string, change func(host, devices.Device) error) *cli.Command {
	return &cli.Command{
		Name: name, Usage: usage, ArgsUsage: "DEVICE", Flags: specFlags(),
		Action: func(c *cli.Context) error { return changeCard(c, outcome, change) },
	}
}

// changeCard changes what Davit remembers of the card that the command names, and renews its kind's spec.
func changeCard(c *cli.Context, outcome string, change func(host, devices.Device) error) error {
	if c.NArg() != 1 {
		return usagef(c, "name one card, as `davit list` shows it")
	}
	kind, name, err := splitDevice(c, c.Args().First())
	if err != nil {
		return err
	}
	flags, err := shapeFlags(c)
	if err != nil {
		return err
	}
	return withHost(c, probe.Options{Repair: true, KeepModules: true}, func(h host) error {
		card, err := h.Card(c.Context, kind, name)
		if err != nil {
			return err
		}
		if err := change(h, card); err != nil {
			return err
		}
		fmt.Fprintln(c.App.Writer, text.Line(strings.TrimSuffix(card.QualifiedName()+" "+outcome+": "+card.Description(), ": ")))
		o := generate.Options{Config: h.config.Specs, Flags: flags, KeepFlags: true, Kinds: []devicename.Kind{devicename.KindOf(kind)}}
		result, err := generate.Sync(c.Context, generate.Dir(c.String("output-dir")), h.Prober, o)
		if err != nil {
			return fmt.Errorf("the specs are not up to date: %w; run `davit generate`", err)
		}
		printSteps(c, lists.Filter(result.Steps, func(s generate.Step) bool { return s.Action == generate.Skip }), doneWords)
		noteUsers(c, card)
		// A last good spec follows the cordons even if the driver fails.
		return reportFailures(c, lists.Filter(result.Failures, func(f devices.Failure) bool {
			return !result.ProbeFailed && f.Cause != devices.NoUsableDevice
		}))
	})
}

// noteUsers names the containers that have a card, which a cordon does not stop.
func noteUsers(c *cli.Context, card devices.Device) {
	if users := monitor.ContainersOn(c.String("root"), card); users != "" {
		notef(c, "%s is still in use by %s", card.QualifiedName(), users)
	}
}
