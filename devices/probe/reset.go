package probe

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/internal/host"
	"github.com/davit-project/davit/internal/lists"
)

type resetQuery struct {
	Card devices.Device
	All  []devices.Device
}

var (
	planReset = define("reset a device; use its vendor's tool, or reboot", func(b devices.Resetter, q resetQuery) (devices.ResetPlan, error) {
		return b.PlanReset(q.Card, q.All)
	})
	reset = define("reset a device", effect(devices.Resetter.Reset))
)

// PlanReset says what the reset of a card takes, or why Davit cannot reset it. It changes nothing.
// It also returns the partitions of the plan's cards, hidden or not.
func (p *Prober) PlanReset(ctx context.Context, card devices.Device) (devices.ResetPlan, []devices.Device, error) {
	c, err := p.child(card.Kind)
	if err != nil {
		return devices.ResetPlan{}, nil, err
	}
	// A driver that does not answer is a reason for a reset.
	found, err := p.discover(ctx, c)
	if errors.Is(err, devices.UpgradePending) {
		return devices.ResetPlan{}, nil, fmt.Errorf("cannot reset %s: %w", card.QualifiedName(), err)
	} else if err != nil {
		found.Devices = c.source.remembered()
	}
	whole := lists.Filter(found.Devices, func(d devices.Device) bool { return d.Partition == nil })
	plan, err := planReset.call(ctx, c, resetQuery{card, whole})
	if err != nil {
		return plan, nil, fmt.Errorf("cannot reset %s: %w", card.QualifiedName(), err)
	}
	var partitions []devices.Device
	for i, touched := range plan.Cards {
		// A lost card lists no nodes, but processes may still have them open.
		if touched.PCI != nil {
			plan.Cards[i].Nodes = lists.Union(touched.Nodes, c.source.Host.DRMNodes(host.PCIDir(touched.PCI.Address)))
		}
		partitions = append(partitions, lists.Filter(found.Devices, func(d devices.Device) bool {
			return d.Partition != nil && d.Partition.Parent == touched.Name
		})...)
	}
	return plan, partitions, nil
}

// Reset has a new back end carry out a plan. It waits for that until ctx ends, whatever probe_timeout says.
func (p *Prober) Reset(ctx context.Context, plan devices.ResetPlan) error {
	c, err := p.child(plan.Cards[0].Kind)
	if err != nil {
		return err
	}
	c.release(ctx)
	patient := &child{source: c.source, timeout: math.MaxInt64, runner: newRunner()}
	defer patient.release(ctx)
	_, err = reset.call(ctx, patient, plan)
	return err
}

// Release ends a kind's back end, and waits until it has closed its devices. The next call starts a new one.
func (p *Prober) Release(ctx context.Context, kind string) {
	if c, err := p.child(kind); err == nil {
		c.release(ctx)
	}
}

func (c *child) release(ctx context.Context) {
	c.turn <- struct{}{}
	defer func() { <-c.turn }()
	if ending := c.process; ending != nil {
		c.stop()
		select {
		case <-ending.exited:
		case <-time.After(c.timeout):
		case <-ctx.Done():
		}
	}
}

// Recheck finds some cards of one kind again, with their health, also if they are hidden or have changed their names.
// It asks a new back end, because a library may list the devices only when it starts.
func (p *Prober) Recheck(ctx context.Context, cards []devices.Device) ([]devices.Device, error) {
	c, err := p.child(cards[0].Kind)
	if err != nil {
		return nil, err
	}
	c.release(ctx)
	c.withoutLibrary = false // it may have crashed over the fault
	found, err := p.discover(ctx, c)
	if err != nil {
		return nil, err
	}
	p.markFaults(found.Devices)
	return lists.Map(cards, func(card devices.Device) devices.Device {
		isIt := func(d devices.Device) bool { return d.Partition == nil && identityOf(d).is(identityOf(card)) }
		if now, isThere := lists.Find(found.Devices, isIt); isThere {
			return now
		}
		card.Health = host.Lost("its driver does not list it")
		return card
	}), nil
}
