package cli

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/probe"
	"github.com/davit-project/davit/internal/app/partition"
)

type partitionList struct {
	Version    int               `json:"version"`
	Partitions []listedPartition `json:"partitions"`
	Templates  []listedTemplate  `json:"templates"`
}

type listedPartition struct {
	devices.Device
	UsedBy string `json:"usedBy,omitempty"`
	Leased bool   `json:"leased,omitempty"`
}

type listedTemplate struct {
	Device string `json:"device"`
	devices.Template
}

func listPartitions(c *cli.Context) error {
	prober, conf, err := openHost(c, probe.Options{Kinds: c.StringSlice("kind")})
	if err != nil {
		return err
	}
	defer prober.Close()
	m, err := partition.New(prober, conf, c.String("root"))
	if err != nil {
		return err
	}
	inventory, userOf := prober.Inventory(c.Context), m.Users()
	list := partitionList{Version: 1, Partitions: []listedPartition{}, Templates: []listedTemplate{}}
	var parent devices.Device
	for _, d := range inventory.Devices {
		if d.Partition == nil {
			parent = d
		} else {
			list.Partitions = append(list.Partitions, listedPartition{d, userOf(parent, d), m.Leased(d)})
		}
	}
	var unlisted []string
	for _, kind := range inventory.Kinds {
		boards, err := m.Boards(c.Context, inventory.OfKind(kind.Name))
		if err != nil {
			inventory.Failures = append(inventory.Failures, devices.FailureOf(kind.Name, err))
		}
		for _, board := range boards {
			for _, t := range board.Templates {
				list.Templates = append(list.Templates, listedTemplate{board.Device.QualifiedName(), t})
			}
			if len(board.Templates) == 0 {
				unlisted = append(unlisted, board.Device.QualifiedName())
			}
		}
	}
	if c.Bool("json") {
		err = printJSON(c, list)
	} else {
		err = list.print(c)
	}
	if len(unlisted) > 0 {
		notef(c, "the driver lists no templates for %s now; `davit partition create` passes any name on", strings.Join(unlisted, ", "))
	} else if len(list.Templates)+len(inventory.Failures) == 0 {
		notef(c, "no device has the ability %q", devices.CanPartition)
	}
	return cmp.Or(err, reportFailures(c, inventory.Failures))
}

func (list partitionList) print(c *cli.Context) error {
	var err error
	if len(list.Partitions) > 0 {
		rows := [][]string{{"PARTITION", "TYPE", "TEMPLATE", "MEMORY", "UNITS", "LIFETIME", "USED BY"}}
		for _, p := range list.Partitions {
			lifetime := ""
			if p.Leased {
				lifetime = "one container"
			}
			rows = append(rows, []string{p.QualifiedName(), p.Partition.Type, p.Partition.Template, formatBytes(p.MemoryBytes), formatCount(p.ComputeUnits), lifetime, p.UsedBy})
		}
		if err = printTable(c.App.Writer, rows); len(list.Templates) > 0 {
			fmt.Fprintln(c.App.Writer)
		}
	}
	if len(list.Templates) == 0 {
		return err
	}
	rows := [][]string{{"DEVICE", "TEMPLATE", "MEMORY", "UNITS", "FITS", "NOTE"}}
	for _, t := range list.Templates {
		var fits, note string
		if t.Fits != nil {
			fits = strconv.Itoa(*t.Fits)
		}
		if t.Together {
			note = "all in one step"
		}
		rows = append(rows, []string{t.Device, t.Name, formatBytes(t.MemoryBytes), formatCount(t.ComputeUnits), fits, note})
	}
	return cmp.Or(err, printTable(c.App.Writer, rows))
}

// formatCount returns "" for zero, which means not reported.
func formatCount(n int) string {
	if n == 0 {
		return ""
	}
	return strconv.Itoa(n)
}
