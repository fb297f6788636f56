// Package node is what both modes of the driver know of their node: its devices as last probed, kind by kind,
// so that a driver that hangs holds up no other.
package node

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/davit-project/davit/cmd/davit-kube/internal/offer"
	"github.com/davit-project/davit/internal/config"
	"github.com/davit-project/davit/internal/lists"
)

// toleratedFailures is how many probes of a kind may fail in a row before its devices are withdrawn.
const toleratedFailures = 2

// Node is safe for concurrent use.
type Node struct {
	Host
	Problems
	// HookPath is where the node's runtime finds the hook.
	HookPath string
	// Changed has a token when what is on offer may have changed.
	Changed chan struct{}

	// mutex guards kinds, and is held only to read or replace an entry.
	mutex sync.Mutex
	kinds map[string]Kind
	// polling has the kinds for which Poll has a probe under way.
	polling sync.Map
}

// Kind keeps a kind's last good answer through failures.
type Kind struct {
	offer.Kind
	Offers []offer.Device
	// Shape is the config's [specs] at the time of that answer.
	Shape config.Specs
	// Err is set while the last probe has failed, or the first has not ended.
	Err error

	probed   time.Time
	failures int
}

// New returns a node that has not been probed yet. It fails for a broken config.
func New(host Host, hookPath string) (*Node, error) {
	prober, _, err := host.open()
	if err != nil {
		return nil, err
	}
	n := &Node{Host: host, HookPath: hookPath, Changed: make(chan struct{}, 1), kinds: map[string]Kind{}}
	for _, kind := range host.offeredKinds(prober) {
		n.kinds[kind] = Kind{Err: fmt.Errorf("%s has not answered yet", kind)}
	}
	return n, nil
}

// Poll starts a probe of each kind that has ended its last one. The channel is closed when those have ended.
func (n *Node) Poll(ctx context.Context) <-chan struct{} {
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		n.refresh(ctx, func(kind string) (end func()) {
			if _, isUnderWay := n.polling.LoadOrStore(kind, true); isUnderWay {
				return nil
			}
			return func() { n.polling.Delete(kind) }
		})
	}()
	return ended
}

// Refresh probes some kinds now.
func (n *Node) Refresh(ctx context.Context, isWanted func(kind string) bool) {
	n.refresh(ctx, func(kind string) (end func()) {
		if !isWanted(kind) {
			return nil
		}
		return func() {}
	})
}

// refresh probes each kind for which begin returns a function, which it calls afterwards. It reads the config anew,
// and ends its back ends, except for Listeners: a library that stayed loaded would keep a driver from being unloaded.
func (n *Node) refresh(ctx context.Context, begin func(kind string) (end func())) {
	began := time.Now()
	kinds := slices.Collect(maps.Keys(n.View()))
	prober, conf, err := n.open()
	if err == nil {
		kinds = append(kinds, n.offeredKinds(prober)...)
	}
	var group sync.WaitGroup
	for _, kind := range slices.Compact(slices.Sorted(slices.Values(kinds))) {
		end := begin(kind)
		if end == nil {
			continue
		}
		group.Go(func() {
			defer end()
			answer := Kind{Err: err}
			if err == nil {
				answer = n.probeKind(ctx, prober.Only([]string{kind}), conf)
			}
			// A caller that gave up has learned nothing of the devices.
			if ctx.Err() == nil {
				n.Record(kind, answer, began)
			}
		})
	}
	group.Wait()
}

// Record takes in a probe's answer, unless a later probe has overtaken it.
func (n *Node) Record(kind string, answer Kind, began time.Time) {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	state := n.kinds[kind]
	if !began.After(state.probed) {
		return
	}
	isNews := state.Err != nil || answer.Err != nil || len(state.Devices)+len(answer.Devices) > 0
	if answer.Err == nil {
		state = answer
		state.Offers = offer.List(answer.Kind, n.Policy)
	} else {
		state.Err = fmt.Errorf("%s cannot be probed: %w", kind, answer.Err)
		state.failures++
	}
	if state.failures > toleratedFailures {
		state.Offers = lists.Map(state.Offers, func(d offer.Device) offer.Device {
			d.Withheld = cmp.Or(d.Withheld, "its kind cannot be probed")
			return d
		})
	}
	state.probed = began
	n.kinds[kind] = state
	n.Log(kind, state.Err)
	if isNews {
		n.SignalChange()
	}
}

// SignalChange has the driver look at what is on offer again.
func (n *Node) SignalChange() {
	select {
	case n.Changed <- struct{}{}:
	default:
	}
}

// View returns the kinds as they are now. Later probes do not change it.
func (n *Node) View() View {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	return maps.Clone(n.kinds)
}

// View has each kind by its name.
type View map[string]Kind

// IsComplete reports whether every kind's first probe has ended.
func (v View) IsComplete() bool {
	return !slices.ContainsFunc(slices.Collect(maps.Values(v)), func(k Kind) bool { return k.probed.IsZero() })
}

// Offers returns the devices of all kinds, in a list of the caller's own.
func (v View) Offers() (all []offer.Device) {
	for _, kind := range slices.Sorted(maps.Keys(v)) {
		all = append(all, v[kind].Offers...)
	}
	return all
}

// Find returns a device by its name in the cluster.
func (v View) Find(name string) (offer.Device, bool) {
	for _, kind := range v {
		if d, found := lists.Find(kind.Offers, func(d offer.Device) bool { return d.Ref.Name == name }); found {
			return d, true
		}
	}
	return offer.Device{}, false
}
