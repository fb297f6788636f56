package cli

import (
	"cmp"
	"errors"
	"log/slog"

	"github.com/urfave/cli/v2"

	"github.com/davit-project/davit/cmd/davit/internal/partition"
	"github.com/davit-project/davit/cmd/internal/generate"
	"github.com/davit-project/davit/cmd/internal/monitor"
	"github.com/davit-project/davit/cmd/internal/topology"
	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/probe"
	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/state/allocation"
	"github.com/davit-project/davit/internal/sys/procs"
)

// chooseFree reserves the free devices that a container asks for.
func chooseFree(c *cli.Context, on hookcall.Host, job hookcall.ChooseJob) (chosen []devices.Device, err error) {
	err = withHost(c, probe.Options{Kinds: []string{string(job.Kind)}}, func(h host) error {
		record := allocation.Below(on.Root)
		m, err := partition.New(h.Prober, h.config, partition.Options{Root: on.Root, SpecDir: generate.Dir(on.SpecDir)})
		if err != nil {
			return err
		}
		// A start that failed may have left a device split.
		if !procs.IsRootless() && partition.Due(h.config, record, job.Kind) != "" {
			if err := m.Recover(c.Context, job.Kind); err != nil {
				slog.Warn(err.Error())
			}
		}
		// A device that was split or made whole after the driver was asked makes the answer stale.
		// Root then keeps further changes waiting, and a user can only ask again.
		const attempts = 10
		for range attempts {
			before := record.PartitionsChanged()
			chosen, err = chooseOnce(c, h, record, job, func() bool { return !record.PartitionsChanged().Equal(before) })
			if !errors.Is(err, errStale) {
				break
			} else if !procs.IsRootless() {
				return m.WhileUnchanged(c.Context, job.Kind, func() error {
					chosen, err = chooseOnce(c, h, record, job, func() bool { return false })
					return err
				})
			}
		}
		return err
	})
	return chosen, err
}

var errStale = errors.New("the partitions keep changing; start the container again")

func chooseOnce(c *cli.Context, h host, record allocation.Record, job hookcall.ChooseJob,
	isStale func() bool) (chosen []devices.Device, err error) {
	// Whatever takes long comes before the lock: asking the driver, and looking for open nodes.
	inventory := h.Inventory(c.Context)
	graph := topology.Survey(c.Context, h.Prober, &inventory)
	if len(inventory.Failures) > 0 {
		return nil, reportFailures(c, inventory.Failures)
	}
	usage := monitor.NewUsage(c.String("root"), h.config)
	if err := usage.Ask(c.Context, h.Prober, inventory.Devices); err != nil {
		return nil, err
	}
	own := allocation.NewTable(allocation.Entry{Devices: job.Beside})
	var former allocation.Former
	requestIn := func(table allocation.Table) topology.Request {
		userOf := func(parent, d devices.Device) string {
			if len(own.On(allocation.DeviceOf(d))) > 0 {
				return "this container"
			}
			return usage.Occupant(table, parent, d)
		}
		wasOwn := func(d devices.Device) bool { return former.Had(job.Container, d) }
		return topology.Request{Count: job.Count, UserOf: userOf, IsPreferred: wasOwn}
	}
	_, _ = requestIn(allocation.Table{}).Candidates(inventory.Devices) // makes usage look for the open nodes now

	err = record.Reserve(job.Reservation, func(table allocation.Table) ([]allocation.Device, *allocation.Partition, error) {
		if isStale() {
			return nil, nil, errStale
		}
		former = allocation.ReadFormer(cmp.Or(job.UserStateDir, h.config.StateDir))
		candidates, err := requestIn(table).Candidates(inventory.Devices)
		if err != nil {
			return nil, nil, err
		}
		chosen, _ = graph.Best(candidates, requestIn(table))
		if err := former.Remember(job.Container, chosen); err != nil {
			slog.Warn("the container may get other devices when it restarts: " + err.Error())
		}
		return allocation.DevicesOf(chosen, allocation.Chosen), nil, nil
	})
	return chosen, err
}
