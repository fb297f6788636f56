package monitor

import (
	"compress/gzip"
	"context"
	"io"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/common/expfmt"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/probe"
	"github.com/davit-project/davit/internal/driver/kept"
	"github.com/davit-project/davit/internal/driver/resolve"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/state/allocation"
)

// ScrapeTimeout is how long a scrape waits for a driver. Prometheus itself waits 10 seconds by default.
const ScrapeTimeout = 8 * time.Second

// Options say which further series an Exporter has.
type Options struct {
	// Processes adds those that name processes.
	Processes bool
	// DCGMNames adds those of NVIDIA's dcgm-exporter, for a host with this Hostname.
	DCGMNames bool
	Hostname  string
}

// Exporter gives a host's metrics to Prometheus. It keeps no device open between scrapes.
type Exporter struct {
	*Monitor
	Options
	root string
}

// NewExporter is New for scrapes.
func NewExporter(ctx context.Context, prober *probe.Prober, root string, o Options) *Exporter {
	take := func(kind string) Sample {
		defer allocation.Below(root).StartLook(ctx, kind)()
		defer prober.Release(ctx, kind)
		return measure(ctx, prober.Only([]string{kind}), root)
	}
	return &Exporter{Monitor: &Monitor{kinds: prober.Kinds(), take: take}, Options: o, root: root}
}

// scrape is everything that one page of series is made of.
type scrape struct {
	Sample
	Options
	containers []Container
	// rebootDue has the kinds whose running driver is no longer the installed one.
	rebootDue []string
}

// Write prints the series of a sample.
func (e *Exporter) Write(w io.Writer, sample Sample) error {
	s := scrape{Sample: sample, Options: e.Options}
	if s.record == nil {
		record, _ := allocation.Below(e.root).Read() // doctor reports one that cannot be read
		s.record = &record
	}
	s.containers = lists.Filter(ContainersOf(*s.record, s.Sample).Containers, func(c Container) bool { return !c.Starting })
	for _, kind := range lists.Filter(s.drivers, isOutdated) {
		s.rebootDue = append(s.rebootDue, kind.Name)
	}
	return s.page().write(w)
}

func isOutdated(kind devices.Kind) bool {
	if !kept.CanKeep(kind.Rules) {
		return false
	}
	driver, err := kept.Resolve(kind.LocalRules(), resolve.Options{})
	if err != nil {
		return false
	}
	defer driver.Close()
	return driver.Outdated != ""
}

// needsReboot reports whether an upgrade of a kind's driver, or a fault of one of its cards, waits for a reboot.
func (s scrape) needsReboot(kind string) bool {
	failure, _ := s.failure(kind)
	return failure.Cause == devices.UpgradePending || slices.Contains(s.rebootDue, kind) ||
		slices.ContainsFunc(s.Devices, func(d Measured) bool {
			return d.Kind == kind && d.Health != nil && d.Health.Remedy == devices.Reboot
		})
}

func (s Sample) failure(kind string) (devices.Failure, bool) {
	return lists.Find(s.Failures, func(f devices.Failure) bool { return f.Kind == kind })
}

// Serve answers scrapes of /metrics until the listener fails.
func (e *Exporter) Serve(listener net.Listener, timeout time.Duration) error {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", e.Handler(timeout))
	return NewServer(mux, timeout).Serve(listener)
}

// IsLocal reports whether no other host can reach a listener.
func IsLocal(listener net.Listener) bool {
	address, isTCP := listener.Addr().(*net.TCPAddr)
	return isTCP && address.IP.IsLoopback()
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
func (e *Exporter) Handler(timeout time.Duration) http.Handler {
	var down sync.Map
	inFlight := make(chan struct{}, 64)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		select {
		case inFlight <- struct{}{}:
			defer func() { <-inFlight }()
		default:
			http.Error(w, "too many scrapes at once", http.StatusServiceUnavailable)
			return
		}
		sample := e.Sample(timeout)
		for _, kind := range sample.Kinds {
			failure, isDown := sample.failure(kind)
			wasDown, _ := down.Swap(kind, isDown)
			if isDown && wasDown != true {
				slog.Warn(failure.Error())
			}
		}
		w.Header().Set("Content-Type", string(expfmt.NewFormat(expfmt.TypeTextPlain)))
		var body io.Writer = w
		if strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
			w.Header().Set("Content-Encoding", "gzip")
			zipped, _ := gzip.NewWriterLevel(w, gzip.BestSpeed) // the level is valid
			defer func() { _ = zipped.Close() }()
			body = zipped
		}
		_ = e.Write(body, sample) // only a client that has left fails it
	})
}
