package monitor

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/lists"
)

// page turns a scrape into Prometheus series.
func (s scrape) page() page {
	all := emitter{page: page{}}
	for _, kind := range s.Kinds {
		_, isDown := s.failure(kind)
		all.emit(backendUp, oneIf(!isDown), kind)
		if isDue := s.needsReboot(kind); isDue || slices.ContainsFunc(s.drivers, func(k devices.Kind) bool { return k.Name == kind }) {
			all.emit(rebootPending, oneIf(isDue), kind)
		}
	}
	for _, d := range s.unreached {
		all.with(d.Kind, d.Name).identity(d)
	}
	for i, users := range s.OwnUsers() {
		d := s.Devices[i]
		e := all.with(d.Kind, d.Name)
		e.identity(d.Device)
		e.memory(d)
		e.sensors(d.Reading)
		e.traffic(d.Reading)
		e.usage(d.Limits, users)
		// A partition's processes are its parent's too, and would be counted twice in a sum.
		if s.Processes && d.Partition == nil {
			e.processes(d.Users)
		}
	}
	for _, c := range s.containers {
		for _, a := range lists.Filter(c.Devices, func(a Allocation) bool { return slices.Contains(s.Kinds, a.Kind) }) {
			all.with(a.Kind, a.Name).emit(containerInfo, 1, c.ID, c.Name, c.Pod, c.Namespace)
		}
	}
	if s.DCGMNames {
		all.dcgm(s)
	}
	return all.page
}

func oneIf(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

func (e emitter) identity(d devices.Device) {
	pci := cmp.Or(d.PCI, &devices.PCI{})
	partition := cmp.Or(d.Partition, &devices.Partition{})
	e.emit(info, 1, d.UUID, d.Model, d.DriverVersion, pci.Address, partition.Parent, partition.Template)
	e.emit(cordoned, oneIf(d.Cordon != nil))
	if d.Health == nil {
		return
	}
	e.emit(healthy, oneIf(d.Healthy()))
	name := string(d.Health.State)
	if d.Health.Withheld {
		name = "withheld"
	}
	e.emit(state, 1, name, string(d.Health.Remedy))
	for _, fault := range slices.Backward(d.Health.Faults) {
		e.emit(faultTime, float64(fault.Time.Unix()), strconv.Itoa(fault.Code), string(fault.Remedy))
	}
}

func (e emitter) memory(d Measured) {
	// A partition's memory is its parent's too, and would be counted twice in a sum.
	size, used := memorySize, memoryUsed
	if d.Partition != nil {
		size, used = partitionSize, partitionUsed
	}
	if d.MemoryBytes > 0 {
		e.emit(size, float64(d.MemoryBytes))
	}
	emitKnown(e, used, d.Reading.MemoryUsedBytes)
	for s, count := range map[series]*devices.MemoryErrors{eccErrors: d.Reading.ECCErrors, remappedRows: d.Reading.RemappedRows} {
		if count != nil {
			e.emit(s, float64(count.Corrected), "corrected")
			e.emit(s, float64(count.Uncorrected), "uncorrected")
		}
	}
}

func (e emitter) sensors(r devices.Reading) {
	emitKnown(e, utilization, r.Utilization)
	emitKnown(e, memoryLoad, r.MemoryUtilization)
	emitKnown(e, encoderLoad, r.EncoderUtilization)
	emitKnown(e, decoderLoad, r.DecoderUtilization)
	emitKnown(e, power, r.PowerWatts)
	emitKnown(e, energy, r.EnergyJoules)
	emitKnown(e, temperature, r.TemperatureCelsius)
	emitKnown(e, memoryTemperature, r.MemoryTemperatureCelsius)
	emitKnown(e, clock, r.ComputeClockHertz, "compute")
	emitKnown(e, clock, r.MemoryClockHertz, "memory")
	if t := r.Throttling; t != nil {
		e.emit(throttled, oneIf(t.Power), "power")
		e.emit(throttled, oneIf(t.Heat), "heat")
		e.emit(throttled, oneIf(t.Hardware), "hardware")
	}
	for name, value := range r.Extra {
		e.emit(extra, value, name)
	}
}

func (e emitter) traffic(r devices.Reading) {
	e.bothWays(pcieBytes, r.PCIeBytes)
	e.bothWays(pcieRate, r.PCIeRate)
	emitKnown(e, pcieReplays, r.PCIeReplays)
	for _, port := range r.Ports {
		link := e.with(strconv.Itoa(port.Port))
		link.emit(linkUp, oneIf(port.Up))
		link.bothWays(linkBytes, port.Bytes)
		for name, count := range port.Errors {
			link.emit(linkErrors, float64(count), name)
		}
	}
}

func (e emitter) bothWays(s series, t *devices.Traffic) {
	if t != nil {
		e.emit(s, float64(t.Received), "receive")
		e.emit(s, float64(t.Transmitted), "transmit")
	}
}

// usage sums up each container's processes. What a limit has counted comes first, and so wins.
func (e emitter) usage(limits []Limit, users []User) {
	for _, limit := range limits {
		e.emit(containerLimit, float64(limit.MemoryBytes), limit.Container)
		emitKnown(e, containerUsed, limit.MemoryUsedBytes, limit.Container)
	}
	loads := map[string]float64{}
	for _, user := range lists.Filter(users, func(u User) bool { return u.Container != "" }) {
		emitKnown(e, containerUsed, memoryOf(user.Container, users), user.Container)
		if user.Utilization != nil {
			loads[user.Container] += *user.Utilization
		}
	}
	for container, load := range loads {
		e.emit(containerLoad, min(load, 1), container)
	}
}

func (e emitter) processes(users []User) {
	for _, user := range users {
		process := e.with(strconv.Itoa(user.PID), user.Name, user.Container)
		emitKnown(process, processMemory, user.MemoryBytes)
		emitKnown(process, processReserved, user.MemoryReservedBytes)
		emitKnown(process, processUnits, user.ActiveComputeUnits)
		emitKnown(process, processUtilization, user.Utilization)
	}
}
