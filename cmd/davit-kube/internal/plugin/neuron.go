package plugin

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/davit-project/davit/cmd/davit-kube/internal/node"
	"github.com/davit-project/davit/cmd/davit-kube/internal/offer"
	"github.com/davit-project/davit/internal/lists"
)

// Neuron's devices are offered twice: whole, and core by core. The kubelet does not know that those overlap,
// so a device that a pod has in one way is withheld in the other.

const (
	neuronKind    = "aws.amazon.com/neuron"
	coreResource  = "aws.amazon.com/neuroncore"
	coresVariable = "NEURON_RT_VISIBLE_CORES"
	// admissionTime is how long the kubelet may take to list a pod that it has allocated devices to.
	admissionTime = time.Minute
)

// overlap is safe for concurrent use. A nil one refuses nothing.
type overlap struct {
	mutex sync.Mutex
	// uses are by the device's ID.
	uses    map[string]use
	changed func()
}

type use struct {
	asCores bool
	since   time.Time
}

// refusal says why a device cannot be had in one way, or is empty.
func (o *overlap) refusal(id string, asCores bool) string {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	return o.refusalLocked(id, asCores)
}

func (o *overlap) refusalLocked(id string, asCores bool) string {
	switch u, isUsed := o.uses[id]; {
	case !isUsed || u.asCores == asCores:
		return ""
	case asCores:
		return "a pod has the whole device"
	default:
		return "a pod has one of its cores"
	}
}

func (o *overlap) take(ids []string, asCores bool) error {
	if o == nil {
		return nil
	}
	o.mutex.Lock()
	defer o.mutex.Unlock()
	ids = lists.Map(ids, offer.WithoutReplica)
	for _, id := range ids {
		if refusal := o.refusalLocked(id, asCores); refusal != "" {
			return fmt.Errorf("device %s is no longer offered: %s", id, refusal)
		}
	}
	for _, id := range ids {
		o.uses[id] = use{asCores, time.Now()}
	}
	o.changed()
	return nil
}

// follow takes in what the kubelet says that its pods have.
func (o *overlap) follow(plugged map[string]node.Plugged, now time.Time) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	maps.DeleteFunc(o.uses, func(_ string, u use) bool { return now.Sub(u.since) > admissionTime })
	for id, p := range plugged {
		if _, isRecent := o.uses[id]; !isRecent && strings.HasPrefix(p.Resource, neuronKind) {
			o.uses[id] = use{asCores: p.Resource == coreResource}
		}
	}
	o.changed()
}

// pollNeuron keeps what it knows if the kubelet does not answer.
func (d *Driver) pollNeuron(ctx context.Context) {
	if len(d.node.View()[neuronKind].Devices) == 0 {
		return
	}
	plugged, err := d.node.ListPlugged(ctx)
	d.node.Log("pod resources", err)
	if err == nil {
		d.overlap.follow(plugged, time.Now())
	}
}

// addCores offers the cores of the Neuron devices among the pools, as replicas that are not shared.
func (d *Driver) addCores(pools map[string]pool) {
	resource := d.node.TimeSlicing.NameOf(neuronKind)
	whole, exists := pools[resource]
	count := 0
	for _, device := range whole.devices {
		cores, _ := strconv.Atoi(device.Device.Properties["cores"])
		count = max(count, min(cores, maxReplicas))
	}
	if !exists || count == 0 {
		return
	}
	whole.overlap = d.overlap
	cores := whole
	cores.areCores = true
	cores.slicing = offer.TimeSlicing{Replicas: map[string]int{neuronKind: count}}
	for name, p := range map[string]pool{resource: whole, coreResource: cores} {
		p.devices = lists.Map(p.devices, func(device offer.Device) offer.Device {
			if device.Withheld == "" {
				device.Withheld = d.overlap.refusal(device.ID, p.areCores)
			}
			return device
		})
		pools[name] = p
	}
}

// coreNumber counts over the node's devices, as Neuron's runtime does.
func (p pool) coreNumber(id string) int {
	device, _ := strconv.Atoi(p.devices[p.indexOf(id)].Device.Name)
	return device*p.slicing.ReplicasOf(neuronKind) + offer.ReplicaOf(id)
}

func (p pool) spellCores(ids []string) string {
	return strings.Join(lists.Map(slices.Sorted(slices.Values(lists.Map(ids, p.coreNumber))), strconv.Itoa), ",")
}

// adjacentCores returns the first run of cores that spans the fewest devices. ids start with the required ones.
func (p pool) adjacentCores(ids, required []string, count int) []string {
	best, fewest := ids[:count], count+1
	ordered := slices.SortedFunc(slices.Values(ids), func(a, b string) int { return p.coreNumber(a) - p.coreNumber(b) })
	for first := range len(ordered) - count + 1 {
		run := ordered[first : first+count]
		isAdjacent := p.coreNumber(run[count-1])-p.coreNumber(run[0]) == count-1
		spanned := len(lists.Union(lists.Map(run, offer.WithoutReplica)))
		if isAdjacent && spanned < fewest && len(lists.Without(required, run)) == 0 {
			best, fewest = run, spanned
		}
	}
	return best
}
