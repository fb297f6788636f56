package provider

import (
	"math"
	"runtime"
	"slices"
	"strconv"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/internal/dl"
)

const maxProcesses = 1024

// levels is indexed by the ABI's TopoLevelType.
var levels = []devices.Path{
	devices.SameBoard, devices.OneSwitch, devices.ManySwitches, devices.HostBridge,
	devices.SameNUMA, devices.AcrossNUMA,
}

func indexOf(all []devices.Device, uuid [64]byte) int {
	wanted := dl.String(uuid[:])
	return slices.IndexFunc(all, func(d devices.Device) bool { return d.UUID == wanted })
}

func cString(s string) *byte { return &append([]byte(s), 0)[0] }

func (b *backend) Links(among []devices.Device) ([]devices.Link, error) {
	if err := b.open(); err != nil {
		return nil, err
	}
	t := new(topology)
	if r := b.library.topology(t); r == notSupported {
		return nil, nil
	} else if r != success {
		return nil, b.library.failure("AccelGetAllDevicesTopology", r)
	}
	rows, err := counted(t.Rows[:], t.Count, "devices")
	var links []devices.Link
	for i := range rows {
		peers, err := counted(rows[i].Peers[:], rows[i].PeerCount, "peers")
		if err != nil {
			return nil, err
		}
		from := indexOf(among, rows[i].UUID)
		for _, p := range peers {
			to := indexOf(among, p.UUID)
			if from >= 0 && to >= 0 && to != from && p.Level >= 0 && int(p.Level) < len(levels) {
				links = append(links, devices.Link{From: among[from].Name, To: among[to].Name, Path: levels[p.Level]})
			}
		}
	}
	return links, err
}

func (b *backend) Measure(of []devices.Device) ([]devices.Reading, error) {
	if err := b.open(); err != nil || len(of) == 0 {
		return nil, err
	}
	var pinner runtime.Pinner
	defer pinner.Unpin()
	uuids := make([]*byte, len(of))
	all := make([]deviceMetrics, len(of))
	for i, device := range of {
		uuids[i] = cString(device.UUID)
		pinner.Pin(uuids[i])
	}
	if r := b.library.metrics(&uuids[0], uint64(len(of)), &all[0]); r != success {
		return nil, b.library.failure("AccelGetDeviceMetrics", r)
	}
	readings := make([]devices.Reading, len(of))
	for i := range all {
		if err := all[i].copyTo(&readings[i]); err != nil {
			return nil, err
		}
		readings[i].Device = of[i].Name
	}
	processes, err := fill(&b.library, "AccelGetProcessInformation", b.library.processes, maxProcesses, "processes")
	for _, p := range processes {
		pid, _ := strconv.Atoi(dl.String(p.PID[:]))
		if at := indexOf(of, p.UUID); at >= 0 && pid > 0 {
			readings[at].Processes = append(readings[at].Processes, p.describe(pid))
		}
	}
	return readings, err
}

// describe leaves out what the library has plainly not filled in.
func (p *processInfo) describe(pid int) devices.Process {
	process := devices.Process{PID: pid, MemoryBytes: new(p.MemoryUsed)}
	if p.Percent >= 0 && p.Percent <= 100 {
		process.Utilization = new(p.Percent / 100)
	}
	if p.Units > 0 || p.ActiveUnits > 0 {
		process.ActiveComputeUnits = new(p.ActiveUnits)
	}
	if p.MemoryReserved > 0 {
		process.MemoryReservedBytes = new(p.MemoryReserved)
	}
	return process
}

// copyTo takes a zero as not reported where a working device cannot have one.
func (m *deviceMetrics) copyTo(r *devices.Reading) error {
	finite := func(x float64) bool { return !math.IsNaN(x) && !math.IsInf(x, 0) }
	*r = devices.Reading{MemoryUsedBytes: new(m.MemoryUsed), Extra: map[string]float64{}}
	if m.Percent <= 100 {
		r.Utilization = new(float64(m.Percent) / 100)
	}
	if finite(m.Watts) && m.Watts > 0 {
		r.PowerWatts = new(m.Watts)
	}
	if finite(m.Celsius) && m.Celsius != 0 {
		r.TemperatureCelsius = new(m.Celsius)
	}
	if m.Received != 0 || m.Transmitted != 0 {
		// The header does not say what these count. TensorFusion's example reports a rate.
		r.PCIeRate = &devices.Traffic{Received: m.Received, Transmitted: m.Transmitted}
	}
	extras, err := counted(m.Extra[:], m.ExtraCount, "extra metrics")
	for _, extra := range extras {
		if key := dl.String(extra.Key[:]); key != "" && finite(extra.Value) {
			r.Extra[key] = extra.Value
		}
	}
	return err
}
