package monitor

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	dto "github.com/prometheus/client_model/go"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/spec/hookcall"
)

// This file has the default series of NVIDIA's dcgm-exporter 4, with its units and labels.

// dcgmLabels has the host's name twice, because releases of dcgm-exporter differ in its spelling.
var dcgmLabels = strings.Fields("gpu UUID pci_bus_id device modelName Hostname hostname DCGM_FI_DRIVER_VERSION " +
	"GPU_I_PROFILE GPU_I_ID container pod namespace")

func dcgmSeries(name string, valueType dto.MetricType, help string, labels ...string) series {
	return &definition{"DCGM_FI_" + name, help, valueType, slices.Concat(dcgmLabels, labels)}
}

func dcgmGauge(name, help string) series   { return dcgmSeries(name, dto.MetricType_GAUGE, help) }
func dcgmCounter(name, help string) series { return dcgmSeries(name, dto.MetricType_COUNTER, help) }

var (
	dcgmComputeClock = dcgmGauge("DEV_SM_CLOCK", "MHz of the compute units.")
	dcgmMemoryClock  = dcgmGauge("DEV_MEM_CLOCK", "MHz of the memory.")
	dcgmMemoryHeat   = dcgmGauge("DEV_MEMORY_TEMP", "Degrees Celsius of the memory.")
	dcgmHeat         = dcgmGauge("DEV_GPU_TEMP", "Degrees Celsius of the GPU.")
	dcgmPower        = dcgmGauge("DEV_POWER_USAGE", "Watts drawn.")
	dcgmEnergy       = dcgmCounter("DEV_TOTAL_ENERGY_CONSUMPTION", "Millijoules drawn.")
	dcgmReplays      = dcgmCounter("DEV_PCIE_REPLAY_COUNTER", "Packets sent over the bus again.")
	dcgmLoad         = dcgmGauge("DEV_GPU_UTIL", "Percent of the time that the GPU was busy.")
	dcgmMemoryLoad   = dcgmGauge("DEV_MEM_COPY_UTIL", "Percent of the time that the memory was busy.")
	dcgmEncoderLoad  = dcgmGauge("DEV_ENC_UTIL", "Percent of the encoders in use.")
	dcgmDecoderLoad  = dcgmGauge("DEV_DEC_UTIL", "Percent of the decoders in use.")
	dcgmFree         = dcgmGauge("DEV_FB_FREE", "MiB of memory that are free.")
	dcgmUsed         = dcgmGauge("DEV_FB_USED", "MiB of memory in use.")
	dcgmReserved     = dcgmGauge("DEV_FB_RESERVED", "MiB of memory that the driver keeps.")
	dcgmLicensed     = dcgmGauge("DEV_VGPU_LICENSE_STATUS", "1 for a virtual GPU with a licence.")
	dcgmBadRows      = dcgmCounter("DEV_UNCORRECTABLE_REMAPPED_ROWS", "Rows replaced after an uncorrectable error.")
	dcgmWornRows     = dcgmCounter("DEV_CORRECTABLE_REMAPPED_ROWS", "Rows replaced after correctable errors.")
	dcgmRemapFailed  = dcgmGauge("DEV_ROW_REMAP_FAILURE", "1 if a faulty row could not be replaced.")
	dcgmSent         = dcgmGauge("PROF_PCIE_TX_BYTES", "Bytes a second sent over the bus.")
	dcgmReceived     = dcgmGauge("PROF_PCIE_RX_BYTES", "Bytes a second received over the bus.")
	dcgmXid          = dcgmSeries("DEV_XID_ERRORS", dto.MetricType_GAUGE, "The last Xid that still stands.",
		"err_code", "err_msg")
)

// dcgm describes a GPU in MIG mode through its GPU instances, each with the whole card's sensors.
func (e emitter) dcgm(s scrape) {
	// A shared GPU is named for one of its pods, so that no sum counts it twice.
	owners := map[string]Container{}
	for _, c := range slices.Backward(s.containers) {
		for _, a := range c.Devices {
			if a.Kind == hookcall.NVIDIAKind && c.Pod != "" {
				owners[a.Name] = c
			}
		}
	}
	var card Measured
	for i, d := range s.Devices {
		if d.Kind != hookcall.NVIDIAKind {
			continue
		}
		partition := cmp.Or(d.Partition, &devices.Partition{})
		if d.Partition == nil {
			card = d
			// Partitions follow their parent.
			if i+1 < len(s.Devices) && s.Devices[i+1].Partition != nil {
				continue
			}
		}
		address := ""
		if card.PCI != nil {
			address = "0000" + strings.ToUpper(card.PCI.Address)
		}
		instance, _, _ := strings.Cut(partition.ID, "/")
		owner := owners[d.Name]
		gpu := e.with(card.Name, card.UUID, address, "nvidia"+card.Name, card.Model, s.Hostname, s.Hostname,
			card.DriverVersion, partition.Template, instance, owner.Name, owner.Pod, owner.Namespace)
		gpu.dcgmSensors(card.Reading)
		gpu.dcgmMemory(d)
		var last devices.Fault
		if d.Health != nil && len(d.Health.Faults) > 0 {
			last = slices.MaxFunc(d.Health.Faults, func(a, b devices.Fault) int { return a.Time.Compare(b.Time) })
		}
		gpu.emit(dcgmXid, float64(last.Code), strconv.Itoa(last.Code), cmp.Or(last.Message, "No Error"))
	}
}

func (e emitter) dcgmSensors(r devices.Reading) {
	// All but the power are whole numbers there.
	whole := func(s series, value *float64, scale float64) {
		if value != nil {
			e.emit(s, float64(int64(*value*scale+0.5)))
		}
	}
	whole(dcgmComputeClock, r.ComputeClockHertz, 1e-6)
	whole(dcgmMemoryClock, r.MemoryClockHertz, 1e-6)
	whole(dcgmMemoryHeat, r.MemoryTemperatureCelsius, 1)
	whole(dcgmHeat, r.TemperatureCelsius, 1)
	whole(dcgmEnergy, r.EnergyJoules, 1000)
	whole(dcgmLoad, r.Utilization, 100)
	whole(dcgmMemoryLoad, r.MemoryUtilization, 100)
	whole(dcgmEncoderLoad, r.EncoderUtilization, 100)
	whole(dcgmDecoderLoad, r.DecoderUtilization, 100)
	emitKnown(e, dcgmPower, r.PowerWatts)
	emitKnown(e, dcgmReplays, r.PCIeReplays)
	e.emit(dcgmLicensed, oneIf(r.Licensed != nil && *r.Licensed))
	if rows := r.RemappedRows; rows != nil {
		e.emit(dcgmBadRows, float64(rows.Uncorrected))
		e.emit(dcgmWornRows, float64(rows.Corrected))
		e.emit(dcgmRemapFailed, oneIf(r.RemapFailed))
	}
	if rate := r.PCIeRate; rate != nil {
		e.emit(dcgmSent, float64(rate.Transmitted))
		e.emit(dcgmReceived, float64(rate.Received))
	}
}

func (e emitter) dcgmMemory(d Measured) {
	if d.Reading.MemoryUsedBytes == nil {
		return
	}
	used, reserved := *d.Reading.MemoryUsedBytes, *cmp.Or(d.Reading.MemoryReservedBytes, new(uint64))
	e.emit(dcgmUsed, float64(used>>20))
	e.emit(dcgmReserved, float64(reserved>>20))
	e.emit(dcgmFree, float64((d.MemoryBytes-min(used+reserved, d.MemoryBytes))>>20))
}
