package main

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/davit-project/davit/cmd/davit-kube/internal/node"
	"github.com/davit-project/davit/cmd/internal/monitor"
)

const (
	// stuckTime is how late an update may be before the driver counts as stuck. No probe holds one up.
	stuckTime = 2 * time.Minute
	// scrapeTime is how long a scrape waits for a vendor's driver.
	scrapeTime = 5 * time.Second
)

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
	mux.Handle("GET /metrics", metrics(ctx, n))
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	go func() { _ = monitor.NewServer(mux, scrapeTime).Serve(listener) }() // it ends only with the listener
	return nil
}

// metrics starts its back ends at the first scrape, because they keep the vendors' drivers in use from then on.
func metrics(ctx context.Context, n *node.Node) http.HandlerFunc {
	var mutex sync.Mutex
	var handler http.Handler
	start := func() (http.Handler, error) {
		mutex.Lock()
		defer mutex.Unlock()
		if handler == nil {
			prober, _, err := n.Open()
			if err != nil {
				return nil, err
			}
			handler = monitor.New(ctx, prober, n.Root).Handler(scrapeTime)
		}
		return handler, nil
	}
	return func(w http.ResponseWriter, r *http.Request) {
		if handler, err := start(); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
		} else {
			handler.ServeHTTP(w, r)
		}
	}
}
