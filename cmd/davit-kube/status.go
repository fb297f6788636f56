package main

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/davit-project/davit/cmd/davit-kube/internal/node"
	"github.com/davit-project/davit/cmd/internal/monitor"
)

// stuckTime is how late an update may be before the driver counts as stuck. No probe holds one up.
const stuckTime = 2 * time.Minute

// serveStatus answers /healthz, /readyz and /metrics until ctx ends, if the options name an address.
// updated is the time at which the mode last finished an update.
func serveStatus(ctx context.Context, n *node.Node, updated *atomic.Pointer[time.Time], o options) error {
	if o.listen == "" {
		return nil
	}
	listener, err := net.Listen("tcp", o.listen)
	if err != nil {
		return fmt.Errorf("%w; choose another address with --listen", err)
	}
	mux := http.NewServeMux()
	// A vendor's driver that fails makes neither fail: a restart would not fix it, and would stall a rollout.
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		if last := updated.Load(); last != nil && time.Since(*last) > o.interval+stuckTime {
			http.Error(w, "the driver is stuck", http.StatusServiceUnavailable)
		}
	})
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if updated.Load() == nil || !n.View().IsComplete() {
			http.Error(w, "not every kind has been probed yet", http.StatusServiceUnavailable)
		}
	})
	prober, _, err := n.Open()
	if err != nil {
		return err
	}
	o.metrics.Hostname = o.Name
	o.metrics.Processes = o.metrics.Processes || monitor.IsLocal(listener)
	mux.Handle("GET /metrics", monitor.NewExporter(ctx, prober, n.Root, o.metrics).Handler(monitor.ScrapeTimeout))
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	go func() { _ = monitor.NewServer(mux, monitor.ScrapeTimeout).Serve(listener) }() // it ends only with the listener
	return nil
}
