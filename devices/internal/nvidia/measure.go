package nvidia

import (
	"maps"
	"math"
	"slices"
	"sync"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/internal/dl"
)

var (
	// linkErrorCounters is indexed by nvmlNvLinkErrorCounter_t. From Blackwell on, linkErrorFields count instead.
	linkErrorCounters = []string{"replay", "recovery", "crc_flit", "crc_data", "ecc_data"}
	linkErrorFields   = map[uint32]string{
		206: "malformed", 207: "overrun", 208: "receive", 211: "integrity",
		215: "recovery", 219: "effective", 221: "symbol",
	}
)

func (b *backend) Measure(of []devices.Device) (readings []devices.Reading, err error) {
	if err := b.start(); err != nil {
		return nil, err
	}
	for _, device := range of {
		if h, err := b.nvml.handleOf(device); err == nil {
			readings = append(readings, b.nvml.read(device, h))
		}
	}
	return readings, nil
}

func (n *nvml) read(device devices.Device, h handle) devices.Reading {
	reading := devices.Reading{Device: device.Name, Processes: n.users(h)}
	if _, used, ok := n.memoryOf(h); ok {
		reading.MemoryUsedBytes = &used
	}
	// A MIG device has no other metrics.
	if device.Partition != nil {
		return reading
	}
	n.readLoad(h, &reading)
	n.readSensors(h, &reading)
	n.readCounters(h, &reading)
	received, hasReceived := n.pcieThroughput.of(h, pcieReceived)
	transmitted, hasTransmitted := n.pcieThroughput.of(h, pcieTransmitted)
	if hasReceived && hasTransmitted {
		reading.PCIeRate = &devices.Traffic{Received: uint64(received) << 10, Transmitted: uint64(transmitted) << 10}
	}
	for link := range uint32(maxLinks) {
		if state, ok := n.linkState.of(h, link); ok {
			reading.Ports = append(reading.Ports, n.readLink(h, link, state != 0))
		}
	}
	// A card without a bridge has its links down for good, which is nothing to raise an alarm about.
	if !slices.ContainsFunc(reading.Ports, func(p devices.PortReading) bool { return p.Up }) {
		reading.Ports = nil
	}
	return reading
}

func (n *nvml) readLink(h handle, link uint32, up bool) devices.PortReading {
	port := devices.PortReading{Port: int(link), Up: up, Bytes: n.linkTraffic(h, link), Errors: map[string]uint64{}}
	fields := n.fieldsOf(h, link, slices.Collect(maps.Keys(linkErrorFields))...)
	for id, name := range linkErrorFields {
		if count, ok := fields[id]; ok {
			port.Errors[name] = count
		}
	}
	for counter, name := range linkErrorCounters {
		if count, ok := n.linkErrors.of(h, link, uint32(counter)); ok {
			port.Errors[name] = count
		}
	}
	return port
}

// linkTraffic takes the bytes from where a generation counts them. It is nil if none does.
func (n *nvml) linkTraffic(h handle, link uint32) *devices.Traffic {
	fields := n.fieldsOf(h, link, fieldSentKiB, fieldReceivedKiB, fieldSentBytes, fieldReceivedBytes)
	if sent, ok := fields[fieldSentKiB]; ok {
		return &devices.Traffic{Received: fields[fieldReceivedKiB] << 10, Transmitted: sent << 10}
	}
	if sent, ok := fields[fieldSentBytes]; ok {
		return &devices.Traffic{Received: fields[fieldReceivedBytes], Transmitted: sent}
	}
	// Older GPUs have utilization counters, which count what an administrator has set them to.
	for counter := range uint32(linkCounters) {
		var t devices.Traffic
		control, _ := n.linkCounterControl.of(h, link, counter)
		if control.Units == countsBytes && n.linkCounter != nil &&
			n.linkCounter(h, link, counter, &t.Received, &t.Transmitted) == success {
			return &t
		}
	}
	return nil
}

// users serves GPUs and MIG devices alike. A process that both computes and draws is listed once.
func (n *nvml) users(h handle) []devices.Process { return processes(h, n.computing, n.drawing) }

const mostProcesses = 4096

// processBuffers spares 100 KiB for each device.
var processBuffers = sync.Pool{New: func() any { return new([mostProcesses]processInfo) }}

func processes(h handle, listers ...pidLister) []devices.Process {
	var found []devices.Process
	infos := processBuffers.Get().(*[mostProcesses]processInfo)
	defer processBuffers.Put(infos)
	for _, list := range listers {
		count := uint32(mostProcesses)
		if list == nil || list(h, &count, &infos[0]) != success {
			continue
		}
		for _, info := range dl.Filled(infos[:], count) {
			process := devices.Process{PID: int(info.PID)}
			if info.Memory != math.MaxUint64 {
				process.MemoryBytes = new(info.Memory)
			}
			if !slices.ContainsFunc(found, func(p devices.Process) bool { return p.PID == process.PID }) {
				found = append(found, process)
			}
		}
	}
	return found
}
