package intel

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"strconv"
	"time"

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
	var links []devices.Link
	for i, from := range among {
		for _, to := range among[i+1:] {
			link := b.ze.link(b.ze.byAddress[from.PCI.Address].core, b.ze.byAddress[to.PCI.Address].core)
			if link.From, link.To = from.Name, to.Name; link.Fabric != "" || len(link.Capabilities) > 0 {
				links = append(links, link)
			}
		}
	}
	return links, nil
}

func (z *levelZero) link(a, b handle) devices.Link {
	var link devices.Link
	if p := (p2pProperties{header: header{Type: typeP2PProperties}}); a != 0 && b != 0 && z.p2p(a, b, &p) == success {
		if p.Flags&p2pAccess != 0 {
			link.Capabilities = append(link.Capabilities, devices.PeerAccess)
		}
		if p.Flags&p2pAtomics != 0 {
			link.Capabilities = append(link.Capabilities, devices.PeerAtomics)
		}
	}
	from, hasFrom := z.vertex.of(a, 0)
	to, hasTo := z.vertex.of(b, 0)
	if !hasFrom || !hasTo || z.edges == nil {
		return link
	}
	between := lister[handle](func(_ handle, count *uint32, out *handle) result { return z.edges(from, to, count, out) })
	for _, edge := range between.of(0, 0) {
		if p, ok := z.edgeProperties.of(edge, edgeProperties{header: header{Type: typeEdgeProperties}}); ok {
			link.Fabric = cmp.Or(link.Fabric, dl.String(p.Model[:]), "fabric")
			link.Count++
			if p.BandwidthUnit == bytesPerNanosec {
				link.BytesPerSecond += uint64(p.Bandwidth) * 1e9
			}
		}
	}
	return link
}

func (z *levelZero) health(device zeDevice) *devices.Health {
	if z.status != nil && z.status(device.core) == deviceLost {
		return &devices.Health{State: devices.Lost, Problems: []string{"Level Zero reports it lost; see dmesg"}}
	}
	state, ok := z.state.of(device.management, deviceState{header: header{Type: typeDeviceState}})
	if !ok {
		return nil
	}
	var problems []string
	if state.ResetReasons != 0 {
		problems = append(problems, "it needs a reset")
	}
	for i, module := range z.modules.of(device.management, 0) {
		if m, ok := z.moduleState.of(module, memoryState{header: header{Type: typeMemoryState}}); ok && m.Health >= memoryCritical {
			problems = append(problems, fmt.Sprintf("memory module %d is failing", i))
		}
	}
	var uncorrectable uint64
	for _, set := range z.errorSets.of(device.management, 0) {
		p, ok := z.errorSet.of(set, groupProperties{header: header{Type: typeRASProperties}})
		counts := rasState{header: header{Type: typeRASState}}
		if ok && p.Group == rasUncorrectable && z.errorCounts != nil && z.errorCounts(set, false, &counts) == success {
			for _, count := range counts.Counts[rasFirstOfHardware:] {
				uncorrectable += count
			}
		}
	}
	if uncorrectable > 0 {
		problems = append(problems, fmt.Sprintf("%d uncorrectable errors", uncorrectable))
	}
	for i, port := range z.ports.of(device.management, 0) {
		if p, ok := z.portState.of(port, portState{header: header{Type: typePortState}}); ok && p.Status == portFailed {
			problems = append(problems, fmt.Sprintf("fabric port %d is down", i))
		}
	}
	return devices.HealthOf(problems)
}

func (b *backend) Measure(of []devices.Device) ([]devices.Reading, error) {
	if err := b.open(); err != nil {
		return nil, err
	}
	// Power and utilization are differences between two looks.
	if b.earlier == nil {
		b.earlier = map[handle]sample{}
		b.read(of)
		time.Sleep(100 * time.Millisecond)
	}
	return b.read(of), nil
}

func (b *backend) read(of []devices.Device) []devices.Reading {
	var readings []devices.Reading
	for _, card := range of {
		reading := devices.Reading{Device: card.Name}
		b.host.ReadSensors(host.PCIDir(card.PCI.Address), &reading)
		if device := b.ze.byAddress[card.PCI.Address].management; device != 0 {
			b.readRates(device, &reading)
			b.ze.readLevels(device, &reading)
		}
		readings = append(readings, reading)
	}
	return readings
}

func (b *backend) readRates(device handle, reading *devices.Reading) {
	z, now := b.ze, map[handle]sample{}
	rate := func(read getter[sample], object handle) (float64, bool) {
		before, seen := b.earlier[object]
		after, ok := read.of(object, sample{})
		if ok {
			now[object] = after
		}
		return float64(after.Value-before.Value) / float64(after.Time-before.Time), ok && seen && after.Time > before.Time && after.Value >= before.Value
	}
	for _, domain := range z.powerDomains.of(device, 0) {
		// The card's domain contains the others, so it is the largest.
		if p, ok := z.powerDomain.of(domain, powerProperties{header: header{Type: typePowerProperties}}); ok && !p.OnTile {
			if watts, ok := rate(z.energy, domain); ok && (reading.PowerWatts == nil || watts > *reading.PowerWatts) {
				reading.PowerWatts = &watts
			}
		}
	}
	var sum, count [2]float64
	for _, engine := range z.engines.of(device, 0) {
		if p, ok := z.engineGroup.of(engine, groupProperties{header: header{Type: typeEngineProperties}}); ok && p.Group <= enginesComputeAll {
			if busy, ok := rate(z.activity, engine); ok {
				sum[p.Group], count[p.Group] = sum[p.Group]+min(busy, 1), count[p.Group]+1
			}
		}
	}
	for _, group := range []int{enginesComputeAll, enginesAll} {
		if count[group] > 0 && reading.Utilization == nil {
			reading.Utilization = new(sum[group] / count[group])
		}
	}
	maps.Copy(b.earlier, now)
}

func (z *levelZero) readLevels(device handle, reading *devices.Reading) {
	var used uint64
	for _, module := range z.modules.of(device, 0) {
		if m, ok := z.moduleState.of(module, memoryState{header: header{Type: typeMemoryState}}); ok && m.Size > 0 && m.Size >= m.Free {
			used += m.Size - m.Free
			reading.MemoryUsedBytes = &used
		}
	}
	for _, sensor := range z.sensors.of(device, 0) {
		if t, ok := z.temperature.of(sensor, 0); ok && t > 0 && t < 1000 && (reading.TemperatureCelsius == nil || t > *reading.TemperatureCelsius) {
			reading.TemperatureCelsius = &t
		}
	}
	if pci, ok := z.sysmanPCI.of(device, sysmanPCI{header: header{Type: typeSysmanPCI}}); ok && pci.HasCounters {
		if stats, ok := z.pciStats.of(device, pciStats{}); ok {
			reading.PCIeBytes = &devices.Traffic{Received: stats.Received, Transmitted: stats.Transmitted}
		}
	}
	for i, port := range z.ports.of(device, 0) {
		state, ok := z.portState.of(port, portState{header: header{Type: typePortState}})
		if !ok {
			continue
		}
		one := devices.PortReading{Port: i, Up: state.Status == portHealthy || state.Status == portDegraded}
		if t, ok := z.portThroughput.of(port, portThroughput{}); ok {
			one.Bytes = &devices.Traffic{Received: t.Received, Transmitted: t.Transmitted}
		}
		reading.Ports = append(reading.Ports, one)
	}
	// Level Zero opens every card, so whoever asks is listed too.
	for _, p := range z.processes.of(device, processState{header: header{Type: typeProcessState}}) {
		if int(p.PID) != os.Getpid() {
			reading.Processes = append(reading.Processes, devices.Process{PID: int(p.PID), MemoryBytes: new(p.Memory)})
		}
	}
}
