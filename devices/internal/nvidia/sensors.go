package nvidia

import (
	"slices"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/internal/dl"
)

const (
	computeClock           = 1
	memoryClock            = 2
	eccCorrected           = 0
	fieldMemoryTemperature = 82

	// The bits of nvmlClocksEventReasons. The others are choices, such as idling, and no throttling.
	slowedByPower    = 0x04 | 0x80
	slowedByHeat     = 0x20 | 0x40
	slowedByHardware = 0x08
)

// readLoad needs the reading's processes.
func (n *nvml) readLoad(h handle, r *devices.Reading) {
	if u, ok := n.utilization.of(h); ok {
		r.Utilization = ratio(u.GPU)
		r.MemoryUtilization = ratio(u.Memory)
	}
	r.EncoderUtilization = n.encoderLoad.of(h)
	r.DecoderUtilization = n.decoderLoad.of(h)
	if len(r.Processes) == 0 || n.processLoads == nil {
		return
	}
	samples, count := make([]processSample, mostProcesses), uint32(mostProcesses)
	// The driver lists only the processes that have worked lately, and says "not found" if none has.
	if status := n.processLoads(h, &samples[0], &count, 0); status == notFound {
		count = 0
	} else if status != success {
		return
	}
	latest := map[int]processSample{}
	for _, s := range dl.Filled(samples, count) {
		if s.Microseconds >= latest[int(s.PID)].Microseconds {
			latest[int(s.PID)] = s
		}
	}
	for i, p := range r.Processes {
		r.Processes[i].Utilization = ratio(latest[p.PID].Percent)
	}
}

func ratio(percent uint32) *float64 { return new(float64(percent) / 100) }

func (get loadGetter) of(h handle) *float64 {
	var percent uint32
	if get == nil || get(h, &percent, new(uint32)) != success {
		return nil
	}
	return ratio(percent)
}

func (n *nvml) readSensors(h handle, r *devices.Reading) {
	if milliwatts, ok := n.milliwatts.of(h); ok {
		r.PowerWatts = new(float64(milliwatts) / 1000)
	}
	if degrees, ok := n.temperature.of(h, 0); ok {
		r.TemperatureCelsius = new(float64(degrees))
	}
	if degrees := n.fieldsOf(h, 0, fieldMemoryTemperature)[fieldMemoryTemperature]; degrees > 0 {
		r.MemoryTemperatureCelsius = new(float64(degrees))
	}
	if megahertz, ok := n.megahertz.of(h, computeClock); ok {
		r.ComputeClockHertz = new(float64(megahertz) * 1e6)
	}
	if megahertz, ok := n.megahertz.of(h, memoryClock); ok {
		r.MemoryClockHertz = new(float64(megahertz) * 1e6)
	}
	if reasons, ok := n.clockReasons.of(h); ok {
		r.Throttling = &devices.Throttling{
			Power: reasons&slowedByPower != 0, Heat: reasons&slowedByHeat != 0, Hardware: reasons&slowedByHardware != 0,
		}
	}
	if m := (memoryV2{Version: memoryVersion}); n.memoryV2 != nil && n.memoryV2(h, &m) == success {
		r.MemoryReservedBytes = &m.Reserved
	}
	if l, _ := n.licences.of(h); l.Supported != 0 {
		r.Licensed = new(slices.ContainsFunc(dl.Filled(l.Features[:], l.Count), func(l licence) bool { return l.State != 0 }))
	}
}

func (n *nvml) readCounters(h handle, r *devices.Reading) {
	if millijoules, ok := n.millijoules.of(h); ok {
		r.EnergyJoules = new(float64(millijoules) / 1000)
	}
	if replays, ok := n.pcieReplays.of(h); ok {
		r.PCIeReplays = new(uint64(replays))
	}
	if uncorrected, ok := n.eccErrors.of(h, eccUncorrected, eccSinceLoad); ok {
		corrected, _ := n.eccErrors.of(h, eccCorrected, eccSinceLoad)
		r.ECCErrors = &devices.MemoryErrors{Corrected: corrected, Uncorrected: uncorrected}
	}
	var corrected, uncorrected, pending, failed uint32
	if n.remappedRows != nil && n.remappedRows(h, &corrected, &uncorrected, &pending, &failed) == success {
		r.RemappedRows = &devices.MemoryErrors{Corrected: uint64(corrected), Uncorrected: uint64(uncorrected)}
		r.RemapFailed = failed != 0
	}
}
