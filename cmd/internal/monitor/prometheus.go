package monitor

import (
	"cmp"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/text"
)

// series describes one metric of a device.
type series struct {
	description *prometheus.Desc
	valueType   prometheus.ValueType
}

// ofDevice defines a series with a device's labels and further ones. Its name tells a counter from a gauge.
func ofDevice(name, help string, labels ...string) series {
	description := prometheus.NewDesc("davit_"+name, help, append([]string{"kind", "device"}, labels...), nil)
	if strings.HasSuffix(name, "_total") {
		return series{description, prometheus.CounterValue}
	}
	return series{description, prometheus.GaugeValue}
}

var (
	backendUp = prometheus.NewDesc("davit_backend_up", "Whether the kind's driver answered in time.",
		[]string{"kind"}, nil)
	info = ofDevice("device_info", "Always 1. The labels describe the device.",
		"uuid", "model", "driver_version", "pci_address", "parent", "template")
	healthy       = ofDevice("device_healthy", "1 if the device is healthy, 0 if it is unhealthy or lost.")
	cordoned      = ofDevice("device_cordoned", "1 if the device is cordoned, by the operator or by a reset.")
	utilization   = ofDevice("utilization_ratio", "The share of time that the device was busy.")
	memorySize    = ofDevice("memory_size_bytes", "The device's memory.")
	memoryUsed    = ofDevice("memory_used_bytes", "The device's memory that is in use.")
	partitionSize = ofDevice("partition_memory_size_bytes", "A partition's part of its parent's memory.")
	partitionUsed = ofDevice("partition_memory_used_bytes", "A partition's memory that is in use.")
	power         = ofDevice("power_watts", "The power that the device draws.")
	temperature   = ofDevice("temperature_celsius", "The device's temperature.")
	pcieBytes     = ofDevice("pcie_bytes_total", "Traffic on the bus, where the driver counts it.", "direction")
	pcieRate      = ofDevice("pcie_bytes_per_second", "Traffic on the bus, where the driver only samples it.",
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
	containerUsed = ofDevice("container_memory_used_bytes", "What a container with a limit has of the device's memory.",
		"container_id")
	extra = ofDevice("vendor_value", "A figure that only this vendor has, under its own name.", "name")
)

// collector turns a sample into Prometheus series, taking a new one at each scrape.
type collector func() Sample

// Registry returns one that has only the series of the samples that take returns.
func Registry(take func() Sample) *prometheus.Registry {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector(take))
	return registry
}

func (s Sample) failure(kind string) (devices.Failure, bool) {
	return lists.Find(s.Failures, func(f devices.Failure) bool { return f.Kind == kind })
}

// Serve answers scrapes of /metrics until the listener fails.
func (m *Monitor) Serve(listener net.Listener, timeout time.Duration) error {
	go m.Sample(0) // so that the first scrape finds the libraries started
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", m.Handler(timeout))
	return NewServer(mux, timeout).Serve(listener)
}

// NewServer returns one that no slow client holds up, for scrapes that wait so long for a driver.
func NewServer(handler http.Handler, timeout time.Duration) *http.Server {
	return &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: 10 * time.Second,
		WriteTimeout:      time.Minute + timeout,
		IdleTimeout:       5 * time.Minute,
	}
}

// Handler takes a sample for each scrape. It logs a kind once each time that it goes down.
func (m *Monitor) Handler(timeout time.Duration) http.Handler {
	var down sync.Map
	registry := Registry(func() Sample {
		sample := m.Sample(timeout)
		for _, kind := range sample.Kinds {
			failure, isDown := sample.failure(kind)
			wasDown, _ := down.Swap(kind, isDown)
			if isDown && wasDown != true {
				slog.Warn(failure.Error())
			}
		}
		return sample
	})
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 64})
}

// Describe names nothing, because which series exist depends on the drivers.
func (collector) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (take collector) Collect(out chan<- prometheus.Metric) {
	sample := take()
	for _, kind := range sample.Kinds {
		_, isDown := sample.failure(kind)
		out <- prometheus.MustNewConstMetric(backendUp, prometheus.GaugeValue, oneIf(!isDown), kind)
	}
	for _, device := range sample.Devices {
		collectDevice(out, device)
	}
}

func oneIf(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

func collectDevice(out chan<- prometheus.Metric, d Measured) {
	// Two names can be spelled alike once they are safe, and a repeated series would fail the scrape.
	seen := map[string]bool{}
	emit := func(s series, value float64, labels ...string) {
		labels = lists.Map(append([]string{d.Kind, d.Name}, labels...), text.Line)
		if id := fmt.Sprintf("%p %q", s.description, labels); !seen[id] {
			seen[id] = true
			out <- prometheus.MustNewConstMetric(s.description, s.valueType, value, labels...)
		}
	}
	emitTraffic := func(s series, t *devices.Traffic, labels ...string) {
		if t != nil {
			emit(s, float64(t.Received), append(labels, "receive")...)
			emit(s, float64(t.Transmitted), append(labels, "transmit")...)
		}
	}

	pci := cmp.Or(d.PCI, &devices.PCI{})
	partition := cmp.Or(d.Partition, &devices.Partition{})
	emit(info, 1, d.UUID, d.Model, d.DriverVersion, pci.Address, partition.Parent, partition.Template)
	emit(cordoned, oneIf(d.Cordon != nil))
	if d.Health != nil {
		emit(healthy, oneIf(d.Healthy()))
	}
	// A partition's memory and processes are its parent's too, and would be counted twice in a sum.
	size, used := memorySize, memoryUsed
	if d.Partition != nil {
		size, used = partitionSize, partitionUsed
		d.Users = nil
	}
	if d.MemoryBytes > 0 {
		emit(size, float64(d.MemoryBytes))
	}
	r := d.Reading
	if r.MemoryUsedBytes != nil {
		emit(used, float64(*r.MemoryUsedBytes))
	}
	sensors := map[series]*float64{utilization: r.Utilization, power: r.PowerWatts, temperature: r.TemperatureCelsius}
	for s, value := range sensors {
		if value != nil {
			emit(s, *value)
		}
	}
	emitTraffic(pcieBytes, r.PCIeBytes)
	emitTraffic(pcieRate, r.PCIeRate)
	for _, port := range r.Ports {
		link := strconv.Itoa(port.Port)
		emit(linkUp, oneIf(port.Up), link)
		emitTraffic(linkBytes, port.Bytes, link)
		for name, count := range port.Errors {
			emit(linkErrors, float64(count), link, name)
		}
	}
	for _, user := range d.Users {
		labels := []string{strconv.Itoa(user.PID), user.Name, user.Container}
		for s, value := range map[series]*uint64{
			processMemory: user.MemoryBytes, processReserved: user.MemoryReservedBytes, processUnits: user.ActiveComputeUnits,
		} {
			if value != nil {
				emit(s, float64(*value), labels...)
			}
		}
		if user.Utilization != nil {
			emit(processUtilization, *user.Utilization, labels...)
		}
	}
	for _, limit := range d.Limits {
		emit(containerLimit, float64(limit.MemoryBytes), limit.Container)
		if limit.MemoryUsedBytes != nil {
			emit(containerUsed, float64(*limit.MemoryUsedBytes), limit.Container)
		}
	}
	for name, value := range r.Extra {
		emit(extra, value, name)
	}
}
