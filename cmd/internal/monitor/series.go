package monitor

import (
	"strings"

	dto "github.com/prometheus/client_model/go"
)

// definition describes one metric. Its address is its identity.
type definition struct {
	name, help string
	valueType  dto.MetricType
	labels     []string
}

type series = *definition

func ofKind(name, help string) series {
	return &definition{"davit_" + name, help, dto.MetricType_GAUGE, []string{"kind"}}
}

// ofDevice defines a series with a device's labels and further ones. Its name tells a counter from a gauge.
func ofDevice(name, help string, labels ...string) series {
	s := ofKind(name, help)
	s.labels = append([]string{"kind", "device"}, labels...)
	if strings.HasSuffix(name, "_total") {
		s.valueType = dto.MetricType_COUNTER
	}
	return s
}

var (
	backendUp     = ofKind("backend_up", "Whether the kind's driver answered in time.")
	rebootPending = ofKind("reboot_pending", "1 if an upgrade of the kind's driver, or a fault of a card, waits for a reboot.")

	info = ofDevice("device_info", "Always 1. The labels describe the device.",
		"uuid", "model", "driver_version", "pci_address", "parent", "template")
	healthy   = ofDevice("device_healthy", "1 if the device is healthy, 0 if it is unhealthy or lost.")
	state     = ofDevice("device_state", "Always 1. The state is healthy, unhealthy, lost or withheld.", "state", "remedy")
	faultTime = ofDevice("device_fault_timestamp_seconds", "When the kernel reported a fault that still stands.",
		"code", "remedy")
	memoryLoad        = ofDevice("memory_utilization_ratio", "The share of time in which memory was read or written.")
	encoderLoad       = ofDevice("encoder_utilization_ratio", "The load of the video encoders.")
	decoderLoad       = ofDevice("decoder_utilization_ratio", "The load of the video decoders.")
	memoryTemperature = ofDevice("memory_temperature_celsius", "The temperature of the device's memory.")
	energy            = ofDevice("energy_joules_total", "The energy that the device has drawn.")
	clock             = ofDevice("clock_hertz", "The frequency of the compute units, or of the memory.", "clock")
	throttled         = ofDevice("throttled", "1 while the clocks are held down for this reason.", "reason")
	eccErrors         = ofDevice("ecc_errors_total", "Memory errors since the driver was loaded.", "type")
	remappedRows      = ofDevice("remapped_rows_total", "Faulty rows of memory that were replaced.", "type")
	pcieReplays       = ofDevice("pcie_replays_total", "Packets that had to be sent over the bus again.")
	cordoned          = ofDevice("device_cordoned", "1 if the device is cordoned, by the operator or by a reset.")
	utilization       = ofDevice("utilization_ratio", "The share of time that the device was busy.")
	memorySize        = ofDevice("memory_size_bytes", "The device's memory.")
	memoryUsed        = ofDevice("memory_used_bytes", "The device's memory that is in use.")
	partitionSize     = ofDevice("partition_memory_size_bytes", "A partition's part of its parent's memory.")
	partitionUsed     = ofDevice("partition_memory_used_bytes", "A partition's memory that is in use.")
	power             = ofDevice("power_watts", "The power that the device draws.")
	temperature       = ofDevice("temperature_celsius", "The device's temperature.")
	pcieBytes         = ofDevice("pcie_bytes_total", "Traffic on the bus, where the driver counts it.", "direction")
	pcieRate          = ofDevice("pcie_bytes_per_second", "Traffic on the bus, where the driver only samples it.",
		"direction")
	linkUp        = ofDevice("link_up", "Whether a fabric link is up.", "link")
	linkBytes     = ofDevice("link_bytes_total", "Traffic on a fabric link.", "link", "direction")
	linkErrors    = ofDevice("link_errors_total", "Errors on a fabric link.", "link", "type")
	processMemory = ofDevice("process_memory_bytes", "A process's memory on the device.",
		"pid", "process", "container_id")
	processReserved = ofDevice("process_memory_reserved_bytes", "The device's memory that is set aside for a process.",
		"pid", "process", "container_id")
	processUtilization = ofDevice("process_utilization_ratio", "The share of the device's compute that a process used.",
		"pid", "process", "container_id")
	processUnits = ofDevice("process_active_compute_units", "The compute units that are working for a process.",
		"pid", "process", "container_id")
	containerLimit = ofDevice("container_memory_limit_bytes", "The most that a container may have of the device's memory.",
		"container_id")
	containerUsed = ofDevice("container_memory_used_bytes", "What a container has of the device's memory.", "container_id")
	containerLoad = ofDevice("container_utilization_ratio", "The share of the device's compute that a container used.",
		"container_id")
	containerInfo = ofDevice("container_device_info", "1 for each device of each container.",
		"container_id", "container", "pod", "namespace")
	extra = ofDevice("vendor_value", "A figure that only this vendor has, under its own name.", "name")
)
