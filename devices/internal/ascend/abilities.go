package ascend

import (
	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/internal/dl"
	"github.com/davit-project/davit/devices/internal/host"
)

var pairLinks = map[int64]devices.Link{
	pairHCCS:       {Fabric: "HCCS"},
	pairHCCSSwitch: {Fabric: "HCCS", Switched: true},
	pairSIO:        {Fabric: "SIO", Path: devices.SameBoard},
	pairUB:         {Fabric: "UB"},
	pairPIX:        {Path: devices.OneSwitch},
	pairPIB:        {Path: devices.ManySwitches},
	pairPHB:        {Path: devices.HostBridge},
	pairSYS:        {Path: devices.AcrossNUMA},
}

func (b *backend) Links(among []devices.Device) ([]devices.Link, error) {
	if err := b.enumerate(); err != nil {
		return nil, err
	}
	return host.LinkPairs(among, func(from, to int) (devices.Link, bool) {
		x, hasFrom := b.logicIDs[*among[from].Index]
		y, hasTo := b.logicIDs[*among[to].Index]
		var how int64
		if !hasFrom || !hasTo || b.cann.pair(x, y, pairTopology, &how) != 0 {
			return devices.Link{}, false
		}
		link, known := pairLinks[how]
		link.Capabilities = b.cann.capabilities(x, y, uint32(b.physicalIDs[*among[to].Index]))
		return link, known
	}), nil
}

func (b *backend) Measure(of []devices.Device) ([]devices.Reading, error) {
	var readings []devices.Reading
	for _, chip := range of {
		at, err := b.placeOf(chip)
		if err != nil {
			continue
		}
		d := b.dcmi
		reading := devices.Reading{Device: chip.Name}
		if percent, ok := getPart(d.utilization, at, utilizationAICore); ok && percent <= 100 {
			reading.Utilization = new(float64(percent) / 100)
		}
		if _, used, ok := d.memory(at); ok {
			reading.MemoryUsedBytes = &used
		}
		if tenths, ok := get(d.power, at); ok && tenths >= 0 {
			reading.PowerWatts = new(float64(tenths) / 10)
		}
		if degrees, ok := get(d.temperature, at); ok {
			reading.TemperatureCelsius = new(float64(degrees))
		}
		// The call is not told the array's length, so this is far above the driver's limit.
		processes := make([]processInfo, 1024)
		var count int32
		if d.processes(at, &processes[0], &count, 0, 0) == success {
			for _, p := range dl.Filled(processes, count) {
				process := devices.Process{PID: int(p.PID), MemoryBytes: new(p.Bytes)}
				reading.Processes = append(reading.Processes, process)
			}
		}
		readings = append(readings, reading)
	}
	return readings, nil
}
