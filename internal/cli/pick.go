package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/probe"
	"github.com/davit-project/davit/internal/app/topology"
	"github.com/davit-project/davit/internal/sys/hostfs"
	"github.com/davit-project/davit/internal/sys/procs"
	"github.com/davit-project/davit/internal/text/quantity"
)

func pickCommand() *cli.Command {
	return &cli.Command{
		Name:  "pick",
		Usage: "print --device flags for the best-connected healthy devices",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "kind", Usage: "pick devices of `KIND`", DefaultText: "the host's only kind"},
			&cli.IntFlag{Name: "count", Value: 1, Usage: "pick `N` devices"},
			&cli.StringFlag{Name: "min-memory", Usage: "only devices with at least `SIZE` of memory, such as 40GiB"},
			&cli.BoolFlag{Name: "idle", Usage: "only devices that no process uses and no container has"},
		},
		Action: pick,
	}
}

func pick(c *cli.Context) error {
	count := c.Int("count")
	if count < 1 {
		return usagef(c, "--count takes a number from 1 up")
	}
	var options probe.Options
	if c.IsSet("kind") {
		options.Kinds = []string{c.String("kind")}
	}
	var leastMemory uint64
	if c.IsSet("min-memory") {
		var err error
		if leastMemory, err = quantity.ParseBytes(c.String("min-memory")); err != nil {
			return usagef(c, "--min-memory: %v", err)
		}
	}
	prober, _, err := openHost(c, options)
	if err != nil {
		return err
	}
	defer prober.Close()
	inventory := prober.Inventory(c.Context)
	if len(inventory.Kinds) > 1 {
		return usagef(c, "this host has devices of several kinds; choose one with --kind")
	}
	graph := takeGraph(c, prober, &inventory)
	if err := reportFailures(c, inventory.Failures); err != nil {
		return err
	}
	busy := func(devices.Device) bool { return false }
	if c.Bool("idle") && len(inventory.Kinds) > 0 {
		if busy, err = busyDevices(c, prober, inventory); err != nil {
			return err
		}
	}
	candidates, passedOver := candidatesOf(inventory.Devices, leastMemory, busy)
	if len(candidates) < count {
		return fmt.Errorf("%d devices are wanted, and %d qualify%s; `davit list` shows them all", count, len(candidates), passedOver)
	}
	// Two slices of one card are well joined, but not what someone who asks for two devices hopes for.
	if whole := slices.DeleteFunc(slices.Clone(candidates), func(d devices.Device) bool { return d.Partition != nil }); len(whole) >= count {
		candidates = whole
	}
	chosen, exact := topology.Pick(graph.Scores(candidates), count)
	if !exact {
		notef(c, "there are too many sets to try, so this is the best of those tried")
	}
	var flags []string
	for _, at := range chosen {
		flags = append(flags, "--device "+candidates[at].QualifiedName())
	}
	_, err = fmt.Fprintln(c.App.Writer, strings.Join(flags, " "))
	return err
}

// candidatesOf returns what `all` holds and qualifies, and words on the rest.
func candidatesOf(all []devices.Device, leastMemory uint64, busy func(devices.Device) bool) (candidates []devices.Device, passedOver string) {
	reasons := map[string]int{}
	var parent devices.Device
	for _, d := range all {
		if d.Partition == nil {
			parent = d
		}
		switch {
		case d.Split || d.Partition != nil && !parent.Split:
		case d.Health != nil && d.Health.State != devices.Healthy, parent.Health != nil && parent.Health.State != devices.Healthy:
			reasons["not healthy"]++
		case len(d.Nodes)+len(d.Env)+len(d.ListItems) == 0:
			reasons["without a node"]++
		case d.MemoryBytes < leastMemory:
			reasons["with too little or unknown memory"]++
		case busy(d):
			reasons["in use"]++
		default:
			candidates = append(candidates, d)
		}
	}
	for _, reason := range slices.Sorted(maps.Keys(reasons)) {
		passedOver += fmt.Sprintf(", %d %s", reasons[reason], reason)
	}
	if passedOver != "" {
		passedOver = " (" + passedOver[2:] + ")"
	}
	return candidates, passedOver
}

// busyDevices serves an inventory of one kind.
func busyDevices(c *cli.Context, prober *probe.Prober, inventory devices.Inventory) (func(devices.Device) bool, error) {
	const noise = 0.05
	readings, err := prober.Measure(c.Context, inventory.Devices)
	if err != nil {
		return nil, fmt.Errorf("cannot tell which devices are idle: %w", err)
	}
	working := map[string]bool{}
	for _, r := range readings {
		working[r.Device] = len(r.Processes) > 0 || r.Utilization != nil && *r.Utilization > noise
	}
	roots := inventory.Kinds[0].Roots
	holders, dev := procs.Below(roots.System).Holders(), hostfs.FS(roots.Dev)
	return func(d devices.Device) bool {
		parent := d
		if d.Partition != nil {
			parent, _ = devices.Find(inventory.Devices, d.Kind, d.Partition.Parent)
		}
		_, held := holders.Container(parent, d, dev)
		// Daemons keep idle devices open, so an open node counts only where the driver says nothing.
		if _, measured := working[d.Name]; !held && !measured && d.Partition == nil {
			_, held = holders.Opener(d.Nodes, dev)
		}
		return held || working[d.Name] || d.Partition != nil && d.Partition.Busy
	}, nil
}
