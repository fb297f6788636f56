package monitor

import (
	"cmp"
	"fmt"
	"log/slog"
	"maps"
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
		seriesOf(out, kind).emit("backend_up", "Whether the kind's driver answered in time.", oneIf(!isDown))
	}
	for _, d := range sample.Devices {
		collectDevice(seriesOf(out, d.Kind).with("device", d.Name), d)
	}
}

func oneIf(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

func collectDevice(s series, d Measured) {
	pci := cmp.Or(d.PCI, &devices.PCI{})
	partition := cmp.Or(d.Partition, &devices.Partition{})
	s.with("uuid", d.UUID).with("model", d.Model).with("driver_version", d.DriverVersion).
		with("pci_address", pci.Address).with("parent", partition.Parent).with("template", partition.Template).
		emit("device_info", "Always 1. The labels describe the device.", 1)
	s.emit("device_cordoned", "1 if the device is cordoned, by the operator or by a reset.", oneIf(d.Cordon != nil))
	if d.Health != nil {
		s.emit("device_healthy", "1 if the device is healthy, 0 if it is unhealthy or lost.", oneIf(d.Healthy()))
	}

	r := d.Reading
	var size *uint64
	if d.MemoryBytes > 0 {
		size = &d.MemoryBytes
	}
	// A partition's memory and processes are its parent's too, and would be counted twice in a sum.
	if d.Partition != nil {
		emitKnown(s, "partition_memory_size_bytes", "A partition's part of its parent's memory.", size)
		emitKnown(s, "partition_memory_used_bytes", "A partition's memory that is in use.", r.MemoryUsedBytes)
	} else {
		emitKnown(s, "memory_size_bytes", "The device's memory.", size)
		emitKnown(s, "memory_used_bytes", "The device's memory that is in use.", r.MemoryUsedBytes)
		for _, u := range d.Users {
			s := s.with("pid", strconv.Itoa(u.PID)).with("process", u.Name).with("container_id", u.Container)
			emitKnown(s, "process_memory_bytes", "A process's memory on the device.", u.MemoryBytes)
			emitKnown(s, "process_memory_reserved_bytes", "The device's memory that is set aside for a process.", u.MemoryReservedBytes)
			emitKnown(s, "process_utilization_ratio", "The share of the device's compute that a process used.", u.Utilization)
			emitKnown(s, "process_active_compute_units", "The compute units that are working for a process.", u.ActiveComputeUnits)
		}
	}
	for _, l := range d.Limits {
		s := s.with("container_id", l.Container)
		s.emit("container_memory_limit_bytes", "The most that a container may have of the device's memory.", float64(l.MemoryBytes))
		emitKnown(s, "container_memory_used_bytes", "What a container with a limit has of the device's memory.", l.MemoryUsedBytes)
	}

	emitKnown(s, "utilization_ratio", "The share of time that the device was busy.", r.Utilization)
	emitKnown(s, "power_watts", "The power that the device draws.", r.PowerWatts)
	emitKnown(s, "temperature_celsius", "The device's temperature.", r.TemperatureCelsius)
	s.emitTraffic("pcie_bytes_total", "Traffic on the bus, where the driver counts it.", r.PCIeBytes)
	s.emitTraffic("pcie_bytes_per_second", "Traffic on the bus, where the driver only samples it.", r.PCIeRate)
	for _, port := range r.Ports {
		s := s.with("link", strconv.Itoa(port.Port))
		s.emit("link_up", "Whether a fabric link is up.", oneIf(port.Up))
		s.emitTraffic("link_bytes_total", "Traffic on a fabric link.", port.Bytes)
		for name, count := range port.Errors {
			s.with("type", name).emit("link_errors_total", "Errors on a fabric link.", float64(count))
		}
	}
	for name, value := range r.Extra {
		s.with("name", name).emit("vendor_value", "A figure that only this vendor has, under its own name.", value)
	}
}

// series emits values with the same labels.
type series struct {
	out    chan<- prometheus.Metric
	labels prometheus.Labels
	// Two labels can be spelled alike once they are safe, and a repeated series would fail the scrape.
	seen map[string]bool
}

func seriesOf(out chan<- prometheus.Metric, kind string) series {
	return series{out, prometheus.Labels{"kind": kind}, map[string]bool{}}
}

// with adds a label, whose value may come from a driver.
func (s series) with(label, value string) series {
	s.labels = maps.Clone(s.labels)
	s.labels[label] = text.Line(value)
	return s
}

// emit tells a counter from a gauge by its name.
func (s series) emit(name, help string, value float64) {
	valueType := prometheus.GaugeValue
	if strings.HasSuffix(name, "_total") {
		valueType = prometheus.CounterValue
	}
	if id := fmt.Sprintf("%s %q", name, s.labels); !s.seen[id] {
		s.seen[id] = true
		s.out <- prometheus.MustNewConstMetric(prometheus.NewDesc("davit_"+name, help, nil, s.labels), valueType, value)
	}
}

// emitKnown leaves out a value that the driver does not report.
func emitKnown[T uint64 | float64](s series, name, help string, value *T) {
	if value != nil {
		s.emit(name, help, float64(*value))
	}
}

func (s series) emitTraffic(name, help string, t *devices.Traffic) {
	if t != nil {
		s.with("direction", "receive").emit(name, help, float64(t.Received))
		s.with("direction", "transmit").emit(name, help, float64(t.Transmitted))
	}
}
