package intel

import (
	"os"
	"time"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/internal/host"
)

func (b *backend) Measure(of []devices.Device) ([]devices.Reading, error) {
	if err := b.open(); err != nil {
		return nil, err
	}
	// Power and utilization are differences between two samples.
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

// rate reads a counter, and returns how much it grew in each microsecond since the last measurement.
func (b *backend) rate(counter getter[sample], object handle) (float64, bool) {
	after, ok := counter.of(object)
	if !ok {
		return 0, false
	}
	before, seen := b.earlier[object]
	b.earlier[object] = after
	if !seen || after.Time <= before.Time || after.Value < before.Value {
		return 0, false
	}
	return float64(after.Value-before.Value) / float64(after.Time-before.Time), true
}

func (b *backend) readRates(device handle, reading *devices.Reading) {
	z := b.ze
	for _, domain := range z.powerDomains.of(device) {
		// The card's domain contains the others, so it is the largest.
		if p, ok := z.powerDomain.of(domain); ok && !p.OnTile {
			if watts, ok := b.rate(z.energy, domain); ok {
				reading.PowerWatts = higher(reading.PowerWatts, watts)
			}
		}
	}
	var sum, count [enginesComputeAll + 1]float64
	for _, engine := range z.engines.of(device) {
		if p, ok := z.engineGroup.of(engine); ok && p.Group <= enginesComputeAll {
			if busy, ok := b.rate(z.activity, engine); ok {
				sum[p.Group] += min(busy, 1)
				count[p.Group]++
			}
		}
	}
	// The compute engines count where the driver tells them apart.
	for _, group := range []int{enginesComputeAll, enginesAll} {
		if count[group] > 0 && reading.Utilization == nil {
			reading.Utilization = new(sum[group] / count[group])
		}
	}
}

func higher(known *float64, value float64) *float64 {
	if known != nil && *known >= value {
		return known
	}
	return &value
}

func (z *levelZero) readLevels(device handle, reading *devices.Reading) {
	var used uint64
	for _, module := range z.modules.of(device) {
		if m, ok := z.moduleState.of(module); ok && m.Size > 0 && m.Size >= m.Free {
			used += m.Size - m.Free
			reading.MemoryUsedBytes = &used
		}
	}
	for _, sensor := range z.sensors.of(device) {
		if t, ok := z.temperature.of(sensor); ok && t > 0 && t < 1000 {
			reading.TemperatureCelsius = higher(reading.TemperatureCelsius, t)
		}
	}
	if pci, ok := z.sysmanPCI.of(device); ok && pci.HasCounters {
		if stats, ok := z.pciStats.of(device); ok {
			reading.PCIeBytes = &devices.Traffic{Received: stats.Received, Transmitted: stats.Transmitted}
		}
	}
	for i, port := range z.ports.of(device) {
		state, ok := z.portState.of(port)
		if !ok {
			continue
		}
		one := devices.PortReading{Port: i, Up: state.Status == portHealthy || state.Status == portDegraded}
		if t, ok := z.portThroughput.of(port); ok {
			one.Bytes = &devices.Traffic{Received: t.Received, Transmitted: t.Transmitted}
		}
		reading.Ports = append(reading.Ports, one)
	}
	// Level Zero opens every card, so whoever asks is listed too.
	for _, p := range z.processes.of(device) {
		if int(p.PID) != os.Getpid() {
			reading.Processes = append(reading.Processes, devices.Process{PID: int(p.PID), MemoryBytes: new(p.Memory)})
		}
	}
}
