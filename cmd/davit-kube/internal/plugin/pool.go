package plugin

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	api "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"

	"github.com/davit-project/davit/cmd/davit-kube/internal/claims"
	"github.com/davit-project/davit/cmd/davit-kube/internal/offer"
	"github.com/davit-project/davit/cmd/internal/topology"
	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/spec/envlist"
)

// pool is one resource's devices at one moment. They are of one kind.
type pool struct {
	slicing offer.TimeSlicing
	kind    offer.Found
	devices []offer.Device
	// areCores says that each replica is one of a Neuron device's cores.
	areCores bool
	// overlap is set where two resources count the same devices.
	overlap *overlap
}

// list keeps a device that is withheld, as an unhealthy one. It then counts in the node's capacity, but is not allocatable.
func (p pool) list() []*api.Device {
	var listed []*api.Device
	for _, d := range p.devices {
		health := api.Healthy
		if d.Withheld != "" {
			health = api.Unhealthy
		}
		var place *api.TopologyInfo
		if numa := cmp.Or(d.Device.NUMANode, d.Parent.NUMANode); numa != nil {
			place = &api.TopologyInfo{Nodes: []*api.NUMANode{{ID: int64(*numa)}}}
		}
		for _, id := range p.slicing.IDsOf(d) {
			listed = append(listed, &api.Device{ID: id, Health: health, Topology: place})
		}
	}
	return listed
}

// indexOf returns -1 for an ID that is unknown.
func (p pool) indexOf(id string) int {
	return slices.IndexFunc(p.devices, func(d offer.Device) bool { return d.ID == offer.WithoutReplica(id) })
}

func (p pool) isShared() bool {
	return len(p.devices) > 0 && p.slicing.ReplicasOf(p.devices[0].Resource) > 1
}

// allocate asks no driver, because the kubelet admits no other pod meanwhile.
func (p pool) allocate(ids []string) (*api.ContainerAllocateResponse, error) {
	if p.isShared() && p.slicing.OnlyOne && len(ids) > 1 {
		return nil, fmt.Errorf("a container may ask for only 1 of this shared resource, and this one asks for %d; "+
			"more would be no more compute", len(ids))
	}
	var indexes []int
	for _, id := range ids {
		at := p.indexOf(id)
		if at < 0 {
			return nil, fmt.Errorf("device %s is no longer on this node", id)
		} else if d := p.devices[at]; d.Withheld != "" {
			return nil, fmt.Errorf("%s is no longer offered: %s", d.Device.QualifiedName(), d.Withheld)
		}
		indexes = append(indexes, at)
	}
	if err := p.overlap.take(ids, p.areCores); err != nil {
		return nil, err
	}
	answer := &api.ContainerAllocateResponse{Envs: map[string]string{}}
	if p.areCores {
		answer.Envs[coresVariable] = p.spellCores(ids)
	}
	var markers []string
	// Two replicas may be one device.
	for _, at := range slices.Compact(slices.Sorted(slices.Values(indexes))) {
		answer.CdiDevices = append(answer.CdiDevices, &api.CDIDevice{Name: claims.CDIName(p.devices[at])})
		markers = append(markers, envlist.Markers(p.devices[at].Device)...)
	}
	for _, pair := range envlist.Merge(markers) {
		name, value, _ := strings.Cut(pair, "=")
		answer.Envs[name] = value
	}
	return answer, nil
}

// prefer returns the required IDs and the best of the others. The kubelet makes up for an answer that is short.
func (p pool) prefer(available, required []string, count int) []string {
	others := lists.Without(available, required)
	// The kubelet gives them in any order.
	slices.SortFunc(others, func(a, b string) int { return cmp.Or(p.indexOf(a)-p.indexOf(b), cmp.Compare(a, b)) })
	ids := slices.Concat(required, others)
	if count <= len(required) || count >= len(ids) || slices.ContainsFunc(ids, func(id string) bool {
		return p.indexOf(id) < 0
	}) {
		return ids[:max(min(count, len(ids)), len(required))]
	}
	if p.areCores {
		return p.adjacentCores(ids, required, count)
	}
	if p.isShared() {
		return spread(required, others, count, p.slicing.Packed)
	}
	whole := lists.Filter(p.kind.Devices, func(d devices.Device) bool { return d.Partition == nil })
	graph := topology.New(whole, map[string][]devices.Link{p.kind.Name: p.kind.Links})
	scores := graph.Scores(lists.Map(ids, func(id string) devices.Device { return p.devices[p.indexOf(id)].Device }))
	best, _ := topology.PickWithFirst(scores, len(required), count)
	return lists.Map(best, func(at int) string { return ids[at] })
}

// spread takes each replica from a device that the container has least of, and of those from the one with most left.
// Packing turns both around.
func spread(required, others []string, count int, packs bool) []string {
	left, taken := map[string]int{}, map[string]int{}
	for _, id := range others {
		left[offer.WithoutReplica(id)]++
	}
	for _, id := range required {
		taken[offer.WithoutReplica(id)]++
	}
	chosen := slices.Clone(required)
	for len(chosen) < count {
		best := slices.MinFunc(others, func(a, b string) int {
			a, b = offer.WithoutReplica(a), offer.WithoutReplica(b)
			if packs {
				a, b = b, a
			}
			return cmp.Or(taken[a]-taken[b], left[b]-left[a])
		})
		chosen = append(chosen, best)
		others = lists.Filter(others, func(id string) bool { return id != best })
		taken[offer.WithoutReplica(best)]++
		left[offer.WithoutReplica(best)]--
	}
	return chosen
}
