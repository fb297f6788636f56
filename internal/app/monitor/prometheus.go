package monitor

import (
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
	"github.com/davit-project/davit/internal/text"
)

type series struct {
	description *prometheus.Desc
	valueType   prometheus.ValueType
}

// ofDevice defines a series with a device's labels and further ones. Its name tells a counter from a gauge.
func ofDevice(name, help string, labels ...string) series {
	s := series{prometheus.NewDesc("davit_"+name, help, append([]string{"kind", "device"}, labels...), nil), prometheus.GaugeValue}
	if strings.HasSuffix(name, "_total") {
		s.valueType = prometheus.CounterValue
	}
	return s
}

var (
	backendUp = series{prometheus.NewDesc("davit_backend_up", "Whether the kind's driver answered in time.", []string{"kind"}, nil), prometheus.GaugeValue}

	info          = ofDevice("device_info", "Always 1. The labels describe the device.", "uuid", "model", "driver_version", "pci_address", "parent", "template")
	healthy       = ofDevice("device_healthy", "1 if the device is healthy, 0 if it is unhealthy or lost.")
	utilization   = ofDevice("utilization_ratio", "The share of time that the device was busy.")
	memorySize    = ofDevice("memory_size_bytes", "The device's memory.")
	memoryUsed    = ofDevice("memory_used_bytes", "The device's memory that is in use.")
	power         = ofDevice("power_watts", "The power that the device draws.")
	temperature   = ofDevice("temperature_celsius", "The device's temperature.")
	pcieBytes     = ofDevice("pcie_bytes_total", "Traffic on the bus, where the driver counts it.", "direction")
	pcieRate      = ofDevice("pcie_bytes_per_second", "Traffic on the bus, where the driver only samples it.", "direction")
	linkUp        = ofDevice("link_up", "Whether a fabric link is up.", "link")
	linkBytes     = ofDevice("link_bytes_total", "Traffic on a fabric link.", "link", "direction")
	linkErrors    = ofDevice("link_errors_total", "Errors on a fabric link.", "link", "type")
	processMemory = ofDevice("process_memory_bytes", "A process's memory on the device.", "pid", "process", "container_id")
	extra         = ofDevice("vendor_value", "A figure that only this vendor has, under its own name.", "name")
)

// Collector turns samples into Prometheus series, taking new ones at each scrape.
type Collector func() []Sample

// Registry returns one that holds only this collector.
func (take Collector) Registry() *prometheus.Registry {
	registry := prometheus.NewRegistry()
	registry.MustRegister(take)
	return registry
}

// Serve answers scrapes of /metrics until the listener fails. It logs a kind once each time that it goes down.
func (m *Monitor) Serve(listener net.Listener, patience time.Duration) error {
	var down sync.Map
	collector := Collector(func() []Sample {
		samples := m.Sample(patience)
		for _, sample := range samples {
			if wasDown, _ := down.Swap(sample.Kind, sample.Err != nil); sample.Err != nil && wasDown != true {
				slog.Warn(sample.Kind + ": " + sample.Err.Error())
			}
		}
		return samples
	})
	go m.Sample(0) // so that the first scrape finds the libraries started
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(collector.Registry(), promhttp.HandlerOpts{MaxRequestsInFlight: 64}))
	server := http.Server{
		Handler:           mux,
		ReadHeaderTimeout: 10 * time.Second,
		WriteTimeout:      time.Minute + patience,
		IdleTimeout:       5 * time.Minute,
	}
	return server.Serve(listener)
}

// Describe names nothing, because which series exist depends on the drivers.
func (Collector) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (take Collector) Collect(out chan<- prometheus.Metric) {
	for _, sample := range take() {
		out <- prometheus.MustNewConstMetric(backendUp.description, backendUp.valueType, truth(sample.Err == nil), sample.Kind)
		for _, m := range sample.Devices {
			collectDevice(out, m)
		}
	}
}

func truth(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

func collectDevice(out chan<- prometheus.Metric, m Measured) {
	d, r := m.Device, m.Reading
	// Two names can be spelled alike once they are safe, and a repeated series would fail the scrape.
	type identity struct {
		series
		labels string
	}
	seen := map[identity]bool{}
	emit := func(s series, value float64, labels ...string) {
		labels = append([]string{d.Kind, d.Name}, labels...)
		for i, label := range labels {
			labels[i] = text.Line(label)
		}
		if id := (identity{s, strings.Join(labels, "\x00")}); !seen[id] {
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

	var address string
	var partition devices.Partition
	if d.PCI != nil {
		address = d.PCI.Address
	}
	if d.Partition != nil {
		partition = *d.Partition
	}
	emit(info, 1, d.UUID, d.Model, d.DriverVersion, address, partition.Parent, partition.Template)
	if d.Health != nil {
		emit(healthy, truth(d.Health.State == devices.Healthy))
	}
	// A partition's memory is in its parent's, and would be counted twice in a sum.
	if d.MemoryBytes > 0 && d.Partition == nil {
		emit(memorySize, float64(d.MemoryBytes))
	}
	if r.MemoryUsedBytes != nil {
		emit(memoryUsed, float64(*r.MemoryUsedBytes))
	}
	for s, value := range map[series]*float64{utilization: r.Utilization, power: r.PowerWatts, temperature: r.TemperatureCelsius} {
		if value != nil {
			emit(s, *value)
		}
	}
	emitTraffic(pcieBytes, r.PCIeBytes)
	emitTraffic(pcieRate, r.PCIeRate)
	for _, port := range r.Ports {
		link := strconv.Itoa(port.Port)
		emit(linkUp, truth(port.Up), link)
		emitTraffic(linkBytes, port.Bytes, link)
		for name, count := range port.Errors {
			emit(linkErrors, float64(count), link, name)
		}
	}
	for _, user := range m.Users {
		if user.MemoryBytes != nil {
			emit(processMemory, float64(*user.MemoryBytes), strconv.Itoa(user.PID), user.Name, user.Container)
		}
	}
	for name, value := range r.Extra {
		emit(extra, value, name)
	}
}
