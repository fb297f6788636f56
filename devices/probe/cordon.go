package probe

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"slices"
	"syscall"
	"time"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/state/allocation"
	"github.com/davit-project/davit/internal/text"
)

// cordon outlasts its card's absence, so that a card which comes back, in any slot, is still out of service.
type cordon struct {
	identity
	devices.Cordon
}

func (m memory) markCordons(all []devices.Device) {
	byName := map[string]*devices.Cordon{}
	for _, d := range all {
		if c, found := lists.Find(m.Cordons, func(c cordon) bool { return d.Partition == nil && c.is(identityOf(d)) }); found {
			byName[d.Name] = &c.Cordon
		}
	}
	for i, d := range all {
		all[i].Cordon = byName[d.Card()]
	}
}

// Card returns the whole device with a name, also if it is hidden or lost.
// If the driver does not tell of it, it goes by what Davit remembers, and the device has no nodes and no Health.
func (p *Prober) Card(ctx context.Context, kind, name string) (devices.Device, error) {
	c, err := p.child(kind)
	if err != nil {
		return devices.Device{}, err
	}
	found, probeErr := p.discover(ctx, c)
	card, err := devices.Find(found.Devices, kind, name)
	if errors.Is(err, devices.ErrNoSuchDevice) {
		card, err = devices.Find(c.source.remembered(), kind, name)
	}
	switch {
	case err != nil && probeErr != nil:
		return card, fmt.Errorf("%s: %w", c.source.Kind, probeErr)
	case err == nil && card.Partition != nil:
		return card, fmt.Errorf("%s is a partition; name its card, %s=%s", card.QualifiedName(), card.Kind, card.Card())
	case probeErr != nil:
		slog.With("kind", c.source.Kind).Warn(probeErr.Error())
	}
	return card, err
}

// Cordon keeps new containers from a card, once its spec has been renewed. It replaces an earlier cordon,
// and takes that one's time, or else the present.
func (p *Prober) Cordon(card devices.Device, wanted devices.Cordon) error {
	return p.changeMemory(card, func(m *memory) {
		wanted.Since = time.Now().UTC().Truncate(time.Second)
		if earlier, found := lists.Find(m.Cordons, isCordonOf(card)); found {
			wanted.Since = earlier.Since
		}
		m.Cordons = append(slices.DeleteFunc(m.Cordons, isCordonOf(card)), cordon{identityOf(card), wanted})
	})
}

// Uncordon undoes Cordon.
func (p *Prober) Uncordon(card devices.Device) error {
	return p.changeMemory(card, func(m *memory) { m.Cordons = slices.DeleteFunc(m.Cordons, isCordonOf(card)) })
}

// Forget gives up the number of a card that has been taken out.
func (p *Prober) Forget(gone devices.Device) error {
	c, err := p.child(gone.Kind)
	if err != nil {
		return err
	}
	m, _ := c.source.readMemory() // changing it fails with the same error
	was, _ := lists.Find(m.Cards, func(c card) bool { return c.is(identityOf(gone)) })
	if gone.Usable() || gone.Failed() && was.isInItsSlot(m.Cards, c.source.Host) {
		return fmt.Errorf("%s is still in the machine; `davit cordon` takes it out of service", gone.QualifiedName())
	}
	// The record of allocations knows a card by its number.
	record, err := allocation.Below(string(c.source.Host.System)).Read()
	if err != nil {
		return err
	}
	for _, later := range lists.Filter(m.Cards, func(c card) bool { return text.CompareNatural(c.Name, gone.Name) >= 0 }) {
		if users := record.On(allocation.DeviceOf(later.device(gone.Kind))); len(users) > 0 {
			return fmt.Errorf("that would renumber the card that %s has; stop that first, and `davit cordon %s` until then",
				users[0].Entry, gone.QualifiedName())
		}
	}
	return p.changeMemory(gone, func(m *memory) {
		m.Cards = slices.DeleteFunc(m.Cards, func(c card) bool { return c.is(identityOf(gone)) })
	})
}

func isCordonOf(card devices.Device) func(cordon) bool {
	return func(c cordon) bool { return c.is(identityOf(card)) }
}

func (p *Prober) changeMemory(card devices.Device, change func(*memory)) error {
	c, err := p.child(card.Kind)
	if err == nil {
		err = c.source.changeMemory(change)
	}
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS) {
		return fmt.Errorf("%w; run this as root on the host", err)
	}
	return err
}
