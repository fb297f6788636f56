package partition

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/state/allocation"
	"github.com/davit-project/davit/internal/text/devicename"
)

const resetPoll = 250 * time.Millisecond

// reset is one that is under way.
type reset struct {
	*Manager
	devices.ResetPlan
	kind string
	// partitions are those that the cards had before.
	partitions []devices.Device
	// record has the containers that came before the reset kept new ones off.
	record  allocation.Table
	timeout time.Duration
	say     func(string)
}

// Reset resets a card that nobody uses, and puts it back into service once it is healthy. The vendor's call gets the
// timeout, and then the card gets it again to come back. say is told of each step before it starts.
func (m *Manager) Reset(ctx context.Context, kind, name string, timeout time.Duration, say func(string)) error {
	return m.transact(ctx, []devicename.Kind{devicename.KindOf(kind)}, func() error {
		card, err := m.prober.Card(ctx, kind, name)
		if err != nil {
			return err
		}
		r := reset{Manager: m, kind: card.Kind, timeout: timeout, say: say}
		if r.ResetPlan, r.partitions, err = m.prober.PlanReset(ctx, card); err != nil {
			return err
		}
		if others := r.Cards[1:]; len(others) > 0 {
			say(fmt.Sprintf("a reset of %s also resets %s: %s", card.QualifiedName(), namesOf(others), r.Reason))
		}
		record, end, err := m.keepOff(r.Cards)
		m.endClaims = append(m.endClaims, end)
		if err != nil {
			return err
		}
		r.record = record
		if err := r.refuseUsers(ctx); err != nil {
			return fmt.Errorf("cannot reset %s: %w", card.QualifiedName(), err)
		}
		return r.run(ctx)
	})
}

func namesOf(all []devices.Device) string {
	return strings.Join(lists.Map(all, devices.Device.QualifiedName), ", ")
}

func (r *reset) run(ctx context.Context) error {
	if toCordon := lists.Filter(r.Cards, isResetsToCordon); len(toCordon) > 0 {
		r.say("cordon " + namesOf(toCordon))
	}
	if !r.DryRun {
		if err := r.cordon(r.Cards, "has not finished; if it is no longer running, run it again"); err != nil {
			return err
		}
		// The cordon has to be in the spec if this process is killed. Until then its claim keeps containers off.
		r.markStale(r.kind)
		if err := r.renewSpecs(ctx); err != nil {
			slog.Info(err.Error())
		}
		r.markStale(r.kind)
		if err := r.save(); err != nil {
			return err
		}
	}
	r.say("reset " + namesOf(r.Cards) + " with " + r.Method)
	if r.DryRun {
		for _, card := range r.Cards {
			if _, isLaidOut := r.layoutOf(card); isLaidOut {
				r.say("apply the layout of " + card.QualifiedName())
			}
		}
		return nil
	}
	if err := r.callVendor(ctx); err != nil {
		return r.fail(r.Cards, err)
	}
	r.say("wait for " + namesOf(r.Cards))
	var failures error
	for _, card := range r.awaitCards(ctx) {
		if err := r.restore(ctx, card); err != nil {
			failures = errors.Join(failures, r.fail([]devices.Device{card}, err))
		}
	}
	return failures
}

// refuseUsers names everybody who has one of the cards. It waits for the probes of other Davits, which soon end.
func (r *reset) refuseUsers(ctx context.Context) error {
	usage := r.newUsage()
	// A sick card's driver may not answer. The record and the open nodes still tell.
	if err := usage.Ask(ctx, r.driver, slices.Concat(r.Cards, r.partitions)); err != nil {
		slog.Warn(err.Error())
	}
	r.prober.Release(ctx, r.kind)
	for deadline := time.Now().Add(r.config.Timeout()); ; time.Sleep(resetPoll) {
		var lines []string
		onlyProbes := true
		for _, card := range r.Cards {
			for _, d := range append([]devices.Device{card}, r.partitions...) {
				if d.Card() != card.Name {
					continue
				}
				for _, user := range usage.BlockersOf(r.record, card, d, r.Daemons) {
					lines = append(lines, fmt.Sprintf("\n  %s is in use by %s", card.QualifiedName(), user.Name))
					onlyProbes = onlyProbes && user.IsProbe
				}
			}
		}
		if len(lines) == 0 {
			return nil
		}
		if !onlyProbes || time.Now().After(deadline) {
			return fmt.Errorf("stop its users first; `davit cordon` keeps new ones off%s", strings.Join(lists.Union(lines), ""))
		}
		usage = r.newUsage()
	}
}

func (r *reset) callVendor(ctx context.Context) error {
	late := fmt.Errorf("did not finish within %s; see dmesg, and reboot or raise --timeout", r.timeout)
	ctx, cancel := context.WithTimeoutCause(ctx, r.timeout, late)
	defer cancel()
	err := r.prober.Reset(ctx, r.ResetPlan)
	// The cordon wakes the service, whose probe has the card open for a moment.
	for retries := 2; retries > 0 && errors.Is(err, devices.DeviceBusy); retries-- {
		time.Sleep(resetPoll)
		if users := r.refuseUsers(ctx); users != nil {
			return users
		}
		err = r.prober.Reset(ctx, r.ResetPlan)
	}
	if err != nil {
		return err
	}
	// What the kernel reports from here on counts against the cards.
	for _, card := range r.Cards {
		if err := r.prober.ClearFaults(card); err != nil {
			return err
		}
	}
	return nil
}

// awaitCards returns the cards once each is healthy or has a fault that waiting does not end, or else at the timeout.
func (r *reset) awaitCards(ctx context.Context) []devices.Device {
	isStarting := func(d devices.Device) bool { return !d.Healthy() && d.Health.Remedy == "" || d.Lost() }
	for deadline := time.Now().Add(r.timeout); ; time.Sleep(resetPoll) {
		now, err := r.prober.Recheck(ctx, r.Cards)
		if err != nil {
			now = slices.Clone(r.Cards)
			for i := range now {
				now[i].Health = &devices.Health{State: devices.Lost, Problems: []string{err.Error()}}
			}
		}
		if !slices.ContainsFunc(now, isStarting) || time.Now().After(deadline) {
			return now
		}
	}
}

// restore puts a card that has been reset back into service.
func (r *reset) restore(ctx context.Context, card devices.Device) error {
	if !card.Healthy() {
		return fmt.Errorf("it is %s after the reset: %s; reboot, and have it repaired if that does not help",
			card.Health.State, strings.Join(card.Health.Problems, "; "))
	}
	if err := r.applyLayout(ctx, card); err != nil {
		return fmt.Errorf("its layout failed: %w", err)
	}
	r.say(card.QualifiedName() + " is healthy")
	if card = r.withCordon(card); !isResetsToCordon(card) {
		r.say(fmt.Sprintf("%s stays cordoned until `davit uncordon %[1]s`", card.QualifiedName()))
		return nil
	}
	r.say("uncordon " + card.QualifiedName())
	return r.prober.Uncordon(card)
}

func (r *reset) applyLayout(ctx context.Context, card devices.Device) error {
	layouts := layoutsOf(r.config, devicename.KindOf(r.kind))
	if len(layouts) == 0 {
		return nil
	}
	all, err := r.driver.Devices(ctx, r.kind)
	if err != nil {
		return err
	}
	counts, _ := countsByDevice(layouts, r.kind, all) // an entry that names no card is not this one's
	wanted, isLaidOut := counts[card.Name]
	if !isLaidOut {
		return nil
	}
	steps, err := r.claimLayout(ctx, r.newUsage(), r.record, card, all, wanted)
	if err != nil {
		return err
	}
	return r.runAll(ctx, steps, r.Report)
}

func isResetsToCordon(card devices.Device) bool { return !card.CordonedByOperator() }

// withCordon reads a card's cordon again, since the operator may have set one during the reset.
func (r *reset) withCordon(card devices.Device) devices.Device {
	remembered, _ := r.prober.Remembered(r.kind) // changing the cordon fails with the same error
	if now, found := lists.Find(remembered, func(d devices.Device) bool { return d.Name == card.Name }); found {
		card.Cordon = now.Cordon
	}
	return card
}

func (r *reset) cordon(cards []devices.Device, outcome string) error {
	for _, card := range lists.Filter(lists.Map(cards, r.withCordon), isResetsToCordon) {
		reason := "`davit reset " + r.Cards[0].QualifiedName() + "` " + outcome
		if err := r.prober.Cordon(card, devices.Cordon{Reason: reason, ByReset: true}); err != nil {
			return err
		}
	}
	return nil
}

// fail leaves some cards cordoned, with the cause as the reason.
func (r *reset) fail(cards []devices.Device, cause error) error {
	summary, _, _ := strings.Cut(cause.Error(), "\n")
	err := r.cordon(cards, fmt.Sprintf("failed: %.200s", summary))
	return errors.Join(fmt.Errorf("the reset failed, and leaves %s cordoned: %w", namesOf(cards), cause), err)
}
