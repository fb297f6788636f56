package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"time"

	"k8s.io/client-go/kubernetes"

	"github.com/davit-project/davit/cmd/davit-kube/internal/claims"
	"github.com/davit-project/davit/cmd/davit-kube/internal/dra"
	"github.com/davit-project/davit/cmd/davit-kube/internal/labels"
	"github.com/davit-project/davit/cmd/davit-kube/internal/node"
	"github.com/davit-project/davit/cmd/davit-kube/internal/plugin"
	"github.com/davit-project/davit/internal/sys/files"
	"github.com/davit-project/davit/internal/text/devicename"
)

// startWait is how long a slow driver may keep the others' pods waiting at the start.
const startWait = 10 * time.Second

// server is a running mode. Its methods are called one at a time.
type server interface {
	// Update follows each change of the node.
	Update(context.Context) error
	// Poll follows each interval.
	Poll(context.Context)
	Stop()
}

// run probes the node, and keeps one mode, the labels and the status port up to date until ctx ends.
// It leaves slices, specs, labels and the hook in place, for the next run.
func run(ctx context.Context, o options) (err error) {
	var client kubernetes.Interface
	if o.needCluster() {
		if client, err = connect(o.kubeconfig); err != nil {
			return fmt.Errorf("cannot reach the cluster: %w", err)
		}
	}
	// A second driver, in either mode, must not hand out the same devices.
	lock, err := files.TryLock(filepath.Join(o.PluginDir(), "lock"))
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return fmt.Errorf("%w; stop the other davit-kube on this node", err)
	} else if err != nil {
		return fmt.Errorf("%w; run as root, and check --kubelet-dir", err)
	}
	defer lock.Close()
	return serve(ctx, client, o)
}

func serve(ctx context.Context, client kubernetes.Interface, o options) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	hookPath, err := installHook(o.hookDir)
	if err != nil {
		return err
	}
	store, err := claims.Open(filepath.Join(o.PluginDir(), "claims"))
	if err != nil {
		return fmt.Errorf("cannot read the prepared claims: %w", err)
	}
	n, err := node.New(o.Host, hookPath)
	if err != nil {
		return err
	}
	var updated atomic.Pointer[time.Time]
	if err := serveStatus(ctx, n, &updated, o); err != nil {
		return err
	}
	everyKind := func(devicename.Kind) bool { return true }
	select {
	case <-n.Probe(everyKind):
	case <-time.After(startWait):
	case <-ctx.Done():
		return nil
	}
	var m server
	if o.mode == pluginMode {
		m = plugin.New(n, store)
		m.Poll(ctx)
	} else if m, err = dra.Start(ctx, n, store, client, fail); err != nil {
		return err
	}
	defer m.Stop()
	node.Events.Info("serving", "node", o.Name, "mode", o.mode)
	relabel := func() {}
	switch o.labels {
	case byAPI:
		relabel = labels.Keep(ctx, n, labels.ToNode(client, o.Name))
	case byNFD:
		relabel = labels.Keep(ctx, n, labels.ToFeatureFile(o.featuresDir))
	}

	ticks := time.Tick(o.interval)
	for ctx.Err() == nil {
		if err := m.Update(ctx); err != nil && ctx.Err() == nil {
			return err
		}
		relabel()
		updated.Store(new(time.Now()))
		select {
		case <-ctx.Done():
		case <-n.Changed:
		case <-ticks:
			n.Probe(everyKind)
			m.Poll(ctx)
		}
	}
	return context.Cause(ctx)
}
