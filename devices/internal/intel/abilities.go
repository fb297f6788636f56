package intel

import (
	"cmp"
	"fmt"
	"runtime"
	"strconv"
	"unsafe"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/internal/dl"
	"github.com/davit-project/davit/devices/internal/host"
)

const vfTemplate = "vf"

// Templates offers SR-IOV functions. The kernel changes their number only from or to zero.
func (b *backend) Templates(card devices.Device) ([]devices.Template, error) {
	dir := host.PCIDir(card.PCI.Address)
	most, _ := b.host.System.Int(dir + "/sriov_totalvfs")
	template := devices.Template{Name: vfTemplate, Fits: new(0), Most: int(most), Together: true}
	if now, _ := b.host.System.Int(dir + "/sriov_numvfs"); now == 0 {
		template.Fits = new(template.Most)
	}
	return []devices.Template{template}, nil
}

func (b *backend) CreatePartitions(card devices.Device, _ string, count int) error {
	return b.host.Set(host.PCIDir(card.PCI.Address)+"/sriov_numvfs", strconv.Itoa(count))
}

func (b *backend) Rejoin(card devices.Device) error { return b.CreatePartitions(card, vfTemplate, 0) }

func (b *backend) Links(among []devices.Device) ([]devices.Link, error) {
	if err := b.open(); err != nil {
		return nil, err
	}
	return host.LinkPairs(among, func(from, to int) (devices.Link, bool) {
		link := b.ze.link(b.ze.byAddress[among[from].PCI.Address].core, b.ze.byAddress[among[to].PCI.Address].core)
		return link, link.Fabric != "" || len(link.Capabilities) > 0
	}), nil
}

func (z *levelZero) link(a, b handle) devices.Link {
	link := z.fabricLink(a, b)
	p := blank[p2pProperties]()
	bandwidth := blank[p2pBandwidth]()
	var pinner runtime.Pinner
	defer pinner.Unpin()
	pinner.Pin(bandwidth)
	p.Next = uintptr(unsafe.Pointer(bandwidth))
	if a == 0 || b == 0 || z.p2p(a, b, p) != success {
		return link
	}
	if p.Flags&p2pAccess != 0 {
		link.Capabilities = append(link.Capabilities, devices.PeerAccess)
	}
	if p.Flags&p2pAtomics != 0 {
		link.Capabilities = append(link.Capabilities, devices.PeerAtomics)
	}
	link.BytesPerSecond = cmp.Or(link.BytesPerSecond, bytesPerSecond(bandwidth.Bandwidth, bandwidth.BandwidthUnit))
	addLatency(&link, bandwidth.Latency, bandwidth.LatencyUnit)
	return link
}

// bytesPerSecond is 0 for a bandwidth in bytes a clock cycle.
func bytesPerSecond(bandwidth, unit uint32) uint64 {
	if unit != bytesPerNanosec {
		return 0
	}
	return uint64(bandwidth) * 1e9
}

// addLatency keeps a latency that the link already has.
func addLatency(link *devices.Link, latency, unit uint32) {
	switch unit {
	case latencyNanoseconds:
		link.LatencyNanoseconds = cmp.Or(link.LatencyNanoseconds, uint64(latency))
	case latencyHops:
		link.Hops = cmp.Or(link.Hops, int(latency))
	}
}

func (z *levelZero) fabricLink(a, b handle) devices.Link {
	var link devices.Link
	from, hasFrom := z.vertex.of(a)
	to, hasTo := z.vertex.of(b)
	if !hasFrom || !hasTo || z.edges == nil {
		return link
	}
	edges := enumerate(func(count *uint32, out *handle) result { return z.edges(from, to, count, out) })
	for _, edge := range edges {
		if p, ok := z.edgeProperties.of(edge); ok {
			link.Fabric = cmp.Or(link.Fabric, dl.String(p.Model[:]), "fabric")
			link.Count++
			link.BytesPerSecond += bytesPerSecond(p.Bandwidth, p.BandwidthUnit)
			addLatency(&link, p.Latency, p.LatencyUnit)
		}
	}
	return link
}

func (z *levelZero) health(device zeDevice) *devices.Health {
	if z.status != nil && z.status(device.core) == deviceLost {
		return host.Lost("Level Zero reports it lost; see dmesg")
	}
	state, ok := z.state.of(device.management)
	if !ok {
		return nil
	}
	health := devices.HealthOf(nil)
	add := func(problem string, remedy devices.Remedy) {
		health = devices.MergeHealth(health, host.Unhealthy(problem, remedy))
	}
	if state.ResetReasons != 0 {
		add("it needs a reset", devices.Reset)
	}
	for i, module := range z.modules.of(device.management) {
		if m, ok := z.moduleState.of(module); ok && m.Health == memoryReplace {
			add(fmt.Sprintf("memory module %d has failed", i), devices.Repair)
		} else if ok && m.Health >= memoryCritical {
			add(fmt.Sprintf("memory module %d is failing", i), "")
		}
	}
	var uncorrectable uint64
	for _, set := range z.errorSets.of(device.management) {
		p, ok := z.errorSet.of(set)
		counts := blank[rasState]()
		if ok && p.Group == rasUncorrectable && z.errorCounts != nil && z.errorCounts(set, false, counts) == success {
			for _, count := range counts.Counts[rasFirstOfHardware:] {
				uncorrectable += count
			}
		}
	}
	if uncorrectable > 0 {
		add(fmt.Sprintf("%d uncorrectable errors", uncorrectable), "")
	}
	for i, port := range z.ports.of(device.management) {
		if p, ok := z.portState.of(port); ok && p.Status == portFailed {
			add(fmt.Sprintf("fabric port %d is down", i), "")
		}
	}
	return health
}
