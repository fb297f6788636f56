package probe

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/internal/host"
	"github.com/davit-project/davit/internal/lists"
)

// markFaults makes each device unhealthy that the kernel has reported a fault of.
func (p *Prober) markFaults(all []devices.Device) {
	isOnBus := func(d devices.Device) bool { return d.PCI != nil }
	if !slices.ContainsFunc(all, isOnBus) || p.children[0].source.Host.WithoutHealth {
		return
	}
	for _, r := range p.options.Listeners.faults(p.children[0].source.Host.System) {
		health := host.Unhealthy(fmt.Sprintf("%s (at %s)", r.Message, r.Time.Format(time.RFC3339)), r.Remedy)
		health.Faults = []devices.Fault{r.Fault}
		for i, d := range all {
			if r.blames(d, all) && !slices.Contains(p.config.Kind(d.Kind).IgnoreXids, r.Code) {
				all[i].Health = devices.MergeHealth(d.Health, health)
			}
		}
	}
}

// blames is true for a card's partitions too, whatever their own addresses are.
func (r report) blames(d devices.Device, all []devices.Device) bool {
	card := d
	var partitionID string
	if d.Partition != nil {
		card, _ = lists.Find(all, func(c devices.Device) bool { return c.Kind == d.Kind && c.Name == d.Partition.Parent })
		partitionID = d.Partition.ID
	}
	return card.PCI != nil && card.PCI.Address == r.Address && strings.HasPrefix(partitionID, r.Partitions)
}

// ClearFaults forgets what the kernel has reported so far of a card and its partitions. Call it after a reset.
func (p *Prober) ClearFaults(card devices.Device) error {
	c, err := p.child(card.Kind)
	if err != nil || card.PCI == nil {
		return err
	}
	root := c.source.Host.System
	var now Listeners
	if err := now.readOnce(root); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("cannot tell the old faults of %s from new ones: %w", card.QualifiedName(), err)
	}
	lastUevent, _ := root.Int("/sys/kernel/uevent_seqnum")
	err = changeFaults(root, func(f *faultFile) {
		f.Faults = slices.DeleteFunc(f.Faults, func(r report) bool { return r.Address == card.PCI.Address })
		if f.Resets == nil {
			f.Resets = map[string]position{}
		}
		f.Resets[card.PCI.Address] = position{Record: now.nextRecord, Uevent: uint64(lastUevent)}
	})
	if err != nil {
		return fmt.Errorf("cannot clear the faults of %s: %w", card.QualifiedName(), err)
	}
	return nil
}

// describeFaults changes with the faults of a kind's cards, after which its driver may call one lost.
// A kind that does not know its cards gets those of all.
func (p *Prober) describeFaults(h host.Host, cards []host.PCIFunction) string {
	if p.options.Listeners == nil {
		return ""
	}
	return fmt.Sprint(lists.Filter(p.options.Listeners.faults(h.System), func(r report) bool {
		return len(cards) == 0 || slices.ContainsFunc(cards, func(c host.PCIFunction) bool { return c.Address == r.Address })
	}))
}
