// Package driver is the running davit-kube: it probes the node, and keeps one mode, the labels and
// the status port up to date.
package driver

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"syscall"
	"time"

	"k8s.io/client-go/kubernetes"

	"github.com/davit-project/davit/cmd/davit-kube/internal/claims"
	"github.com/davit-project/davit/cmd/davit-kube/internal/dra"
	"github.com/davit-project/davit/cmd/davit-kube/internal/node"
	"github.com/davit-project/davit/cmd/davit-kube/internal/offer"
	"github.com/davit-project/davit/cmd/davit-kube/internal/plugin"
	"github.com/davit-project/davit/internal/sys/files"
)

// startPatience is how long a slow driver may keep the others' pods waiting at the start.
const startPatience = 10 * time.Second

// mode is one of the kubelet's two interfaces. Its methods are called one at a time.
type mode interface {
	// Update follows each change of the node.
	Update(context.Context) error
	// Poll follows each interval.
	Poll(context.Context)
	Stop()
}

// Run serves until ctx ends. It leaves slices, specs, labels and the hook in place, for the next run.
// The client is nil unless the options NeedCluster.
func Run(parent context.Context, client kubernetes.Interface, o Options) error {
	dir := filepath.Join(o.KubeletDir, "plugins", offer.Driver)
	// A second driver, in either mode, must not hand out the same devices.
	lock, err := files.TryLock(filepath.Join(dir, "lock"))
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return fmt.Errorf("%w; stop the other davit-kube on this node", err)
	} else if err != nil {
		return fmt.Errorf("%w; run as root, and check --kubelet-dir", err)
	}
	defer lock.Close()
	ctx, fail := context.WithCancelCause(parent)
	defer fail(nil)
	if err := serve(ctx, fail, client, o, dir); parent.Err() == nil {
		return err
	}
	return nil
}

func serve(ctx context.Context, fail context.CancelCauseFunc, client kubernetes.Interface, o Options, dir string) error {
	hookPath, err := node.InstallHook(o.HookDir)
	if err != nil {
		return err
	}
	store, err := claims.Open(filepath.Join(dir, "claims"))
	if err != nil {
		return fmt.Errorf("cannot read the prepared claims: %w", err)
	}
	n, err := node.New(o.Host, hookPath)
	if err != nil {
		return err
	}
	state, err := serveStatus(ctx, n, o)
	if err != nil {
		return err
	}
	select {
	case <-n.Poll(ctx):
	case <-time.After(startPatience):
	}
	var m mode
	if o.Mode == DevicePlugin {
		m = plugin.New(n, store, plugin.Options{KubeletDir: o.KubeletDir, SpecDir: o.SpecDir, TimeSlicing: o.TimeSlicing})
		m.Poll(ctx)
	} else if m, err = dra.Start(ctx, n, store, dra.Options{
		Client: client, NodeName: o.Node, KubeletDir: o.KubeletDir, PluginDir: dir, SpecDir: o.SpecDir, Fail: fail,
	}); err != nil {
		return err
	}
	defer m.Stop()
	node.Events.Info("serving", "node", o.Node, "mode", o.Mode)
	relabel := keepLabels(ctx, n, client, o)

	ticks := time.Tick(o.Interval)
	for ctx.Err() == nil {
		if err := m.Update(ctx); err != nil && ctx.Err() == nil {
			return err
		}
		relabel()
		state.noteUpdate()
		select {
		case <-ctx.Done():
		case <-n.Changed:
		case <-ticks:
			n.Poll(ctx)
			m.Poll(ctx)
		}
	}
	return context.Cause(ctx)
}
