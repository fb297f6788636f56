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

	"github.com/davit-project/davit/cmd/davit-kube/internal/offer"
	"github.com/davit-project/davit/cmd/internal/generate"
	"github.com/davit-project/davit/internal/config"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/text/devicename"
)

// toleratedFailures is how many probes of a kind may fail in a row before its devices are withdrawn.
const toleratedFailures = 2

// Node is safe for concurrent use.
type Node struct {
	Host
	Problems
	// HookPath is where the node's runtime finds the hook.
	HookPath string
	// Changed has a value when what is on offer may have changed.
	Changed chan struct{}

	loops generate.Loops
	// mutex guards kinds, and is held only to read or replace an entry.
	mutex sync.Mutex
	kinds View
}

// KindState keeps a kind's last good answer through failures.
type KindState struct {
	offer.Found
	Offers []offer.Device
	// Shape is the config's [specs] at the time of that answer.
	Shape config.Specs
	// Err is set while the last probe has failed, or the first has not ended.
	Err error

	isProbed bool
	failures int
}

// New returns a node that has not been probed yet. It fails for a broken config.
func New(host Host, hookPath string) (*Node, error) {
	prober, _, err := host.Open()
	if err != nil {
		return nil, err
	}
	n := &Node{Host: host, HookPath: hookPath, Changed: make(chan struct{}, 1), kinds: View{}}
	for _, kind := range host.offeredKinds(prober) {
		n.kinds[kind] = KindState{Err: fmt.Errorf("%s has not answered yet", kind)}
	}
	return n, nil
}

// Probe has some kinds probed, and closes the channel when each has an answer that is newer than the call.
// It reads the config anew, and ends its back ends: a library that stayed loaded
// would keep a driver from being unloaded.
func (n *Node) Probe(isWanted func(devicename.Kind) bool) <-chan struct{} {
	kinds := slices.Collect(maps.Keys(n.View()))
	prober, conf, err := n.Open()
	if err == nil {
		kinds = append(kinds, n.offeredKinds(prober)...)
	}
	return n.loops.Run(lists.Filter(kinds, isWanted), func(kind devicename.Kind) {
		if err != nil {
			n.Record(kind, KindState{Err: err})
			return
		}
		// Several callers may wait for one probe, so none of them can cancel it.
		ctx := context.Background()
		only := prober.Only([]string{string(kind)})
		inventory := only.Inventory(ctx)
		answer := n.completeKind(ctx, only, conf, inventory)
		only.Close()
		n.Record(kind, answer)
		generate.NewKeeper(prober, string(kind), inventory).Run()
	})
}

// Record takes in a probe's answer.
func (n *Node) Record(kind devicename.Kind, answer KindState) {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	state := n.kinds[kind]
	isNews := state.Err != nil || answer.Err != nil || len(state.Devices)+len(answer.Devices) > 0
	if answer.Err == nil {
		// A kind that has left the config keeps its spelling, by which its spec is found and removed.
		answer.Name = cmp.Or(answer.Name, state.Name, string(kind))
		state = answer
		state.Offers = offer.List(answer.Found, n.Policy)
	} else {
		state.Err = fmt.Errorf("%s cannot be probed: %w", kind, answer.Err)
		state.failures++
	}
	if state.failures > toleratedFailures {
		state.Offers = lists.Map(state.Offers, func(d offer.Device) offer.Device {
			d.Withheld = cmp.Or(d.Withheld, "its kind cannot be probed")
			d.Sick = false
			return d
		})
	}
	state.isProbed = true
	n.kinds[kind] = state
	n.Log(string(kind), state.Err)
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

// View is the kinds at one moment.
type View map[devicename.Kind]KindState

// IsComplete reports whether every kind's first probe has ended.
func (v View) IsComplete() bool {
	return !slices.ContainsFunc(slices.Collect(maps.Values(v)), func(k KindState) bool { return !k.isProbed })
}

// Offers returns the devices of all kinds, in a list of the caller's own.
func (v View) Offers() (all []offer.Device) {
	for _, kind := range slices.Sorted(maps.Keys(v)) {
		all = append(all, v[kind].Offers...)
	}
	return all
}

// Of returns the state of a device's kind.
func (v View) Of(device offer.Ref) KindState { return v[devicename.KindOf(device.Kind)] }

// Find returns a device by its name in the cluster.
func (v View) Find(name string) (offer.Device, bool) {
	for _, kind := range v {
		if d, found := lists.Find(kind.Offers, func(d offer.Device) bool { return d.Ref.Name == name }); found {
			return d, true
		}
	}
	return offer.Device{}, false
}
