package driver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/config"
	"github.com/davit-project/davit/kube/internal/claims"
	"github.com/davit-project/davit/kube/internal/offer"
)

// toleratedFailures is how many probes of a kind may fail in a row before its devices are withdrawn.
const toleratedFailures = 2

// node is what the driver knows: the devices as last seen, and the prepared claims.
type node struct {
	name, hookPath string
	host           Host
	// changed has a token when the offers may differ from those last published.
	changed chan struct{}

	// mutex guards the next three. It is never held during a probe.
	mutex sync.Mutex
	kinds map[string]kindState
	store *claims.Store
	specs *claims.Folder

	// problems has the last one that was logged for each subject.
	problems sync.Map
}

// kindState keeps a kind's last good answer through failures.
type kindState struct {
	kind     devices.Kind
	devices  []offer.Device
	shape    config.Specs
	probed   time.Time
	err      error
	failures int
}

func newNode(o Options, hookPath string, store *claims.Store) *node {
	return &node{
		name: o.Node, hookPath: hookPath, host: o.Host, changed: make(chan struct{}, 1),
		kinds: map[string]kindState{}, store: store, specs: claims.NewFolder(o.SpecDir),
	}
}

// refresh probes the named kinds, or all, and brings the specs of prepared claims up to date.
func (n *node) refresh(ctx context.Context, kinds []string) error {
	began := time.Now()
	seen, err := n.host.probeKinds(ctx, kinds)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	n.mutex.Lock()
	defer n.mutex.Unlock()
	if kinds == nil {
		kinds = slices.AppendSeq(slices.Collect(maps.Keys(seen)), maps.Keys(n.kinds))
	}
	for _, kind := range kinds {
		result := seen[kind]
		result.err = cmp.Or(err, result.err)
		n.record(kind, result, began)
	}
	if err == nil {
		n.syncSpecs()
	}
	n.signalChange()
	return err
}

// record takes in a probe's outcome, unless a later probe has overtaken it.
func (n *node) record(kind string, s probeResult, began time.Time) {
	state := n.kinds[kind]
	if !began.After(state.probed) {
		return
	}
	if s.err == nil {
		state = kindState{kind: s.kind.Kind, devices: offer.List(s.kind, n.host.Tiles), shape: s.shape}
	} else {
		state.err = fmt.Errorf("%s cannot be probed: %w", kind, s.err)
		state.failures++
	}
	state.probed = began
	n.kinds[kind] = state
	n.logProblem(kind, state.err)
}

func (n *node) signalChange() {
	select {
	case n.changed <- struct{}{}:
	default:
	}
}

// find returns a device by its name in the slices.
func (n *node) find(name string) (offer.Device, bool) {
	for _, state := range n.kinds {
		if at := slices.IndexFunc(state.devices, func(d offer.Device) bool { return d.Ref.Name == name }); at >= 0 {
			return state.devices[at], true
		}
	}
	return offer.Device{}, false
}

// hold is a device that a prepared claim has to itself.
type hold struct {
	claim   claims.Claim
	device  offer.Ref
	present bool
}

func (n *node) holds() []hold {
	var all []hold
	for _, claim := range n.store.All() {
		for _, grant := range claim.Grants {
			if !grant.Admin {
				_, present := n.find(grant.Device.Name)
				all = append(all, hold{claim, grant.Device, present})
			}
		}
	}
	return all
}

// offers returns every device, withholding also those that overlap with a prepared one.
func (n *node) offers() []offer.Device {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	var all []offer.Device
	holds := n.holds()
	for _, kind := range slices.Sorted(maps.Keys(n.kinds)) {
		state := n.kinds[kind]
		for _, d := range state.devices {
			if state.failures > toleratedFailures {
				d.Withheld = "its kind cannot be probed"
			}
			at := slices.IndexFunc(holds, func(h hold) bool { return h.device.Overlaps(d.Ref, h.present) })
			if at >= 0 && d.Withheld == "" {
				d.Withheld = fmt.Sprintf("it overlaps with a device of claim %s", holds[at].claim)
			}
			var reason error
			if d.Withheld != "" {
				reason = errors.New("not offered: " + d.Withheld)
			}
			n.logProblem(d.Device.QualifiedName(), reason)
			all = append(all, d)
		}
	}
	return all
}

// logProblem logs a problem when it begins, changes and ends, and not at every probe.
func (n *node) logProblem(subject string, problem error) {
	if problem == nil {
		if _, had := n.problems.LoadAndDelete(subject); had {
			events.Info("no longer a problem", "subject", subject)
		}
		return
	}
	last, _ := n.problems.Swap(subject, problem.Error())
	if last != problem.Error() {
		slog.Warn("problem", "subject", subject, "reason", problem)
	}
}
