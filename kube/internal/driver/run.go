// Package driver is the running DRA driver: it probes the node, publishes what is on offer,
// and answers the kubelet.
package driver

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"syscall"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/dynamic-resource-allocation/kubeletplugin"
	"k8s.io/dynamic-resource-allocation/resourceslice"

	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/sys/files"
	"github.com/davit-project/davit/internal/sys/programs"
	"github.com/davit-project/davit/kube/internal/claims"
	"github.com/davit-project/davit/kube/internal/offer"
)

// events takes what the driver does. The default logger is quieter, because back ends use it at every probe.
var events = slog.New(slog.NewTextHandler(os.Stderr, nil))

// Options are the flags of davit-kube.
type Options struct {
	Node                         string
	Host                         Host
	KubeletDir, HookDir, SpecDir string
	Interval                     time.Duration
}

// Check fails for options that cannot work anywhere.
func (o Options) Check() error {
	switch {
	case o.Node == "":
		return errors.New("the node's name is unknown; give --node-name or set NODE_NAME")
	case o.Interval < time.Second:
		return fmt.Errorf("--interval %s is too short; give 1s or more", o.Interval)
	case !filepath.IsAbs(o.HookDir) || !filepath.IsAbs(o.KubeletDir):
		return errors.New("--hook-dir and --kubelet-dir are passed on to the node; give absolute paths")
	}
	return nil
}

// Run serves until ctx ends. It leaves slices, specs and the hook in place, for the next run.
func Run(ctx context.Context, client kubernetes.Interface, o Options) error {
	dir := filepath.Join(o.KubeletDir, "plugins", offer.Driver)
	// A second driver must not take over the sockets and the claims.
	lock, err := files.TryLock(filepath.Join(dir, "lock"))
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return fmt.Errorf("%w; stop the other davit-kube on this node", err)
	} else if err != nil {
		return fmt.Errorf("%w; run as root, and check --kubelet-dir", err)
	}
	defer lock.Close()
	n, err := openNode(ctx, o, dir)
	if err != nil {
		return err
	}
	// The helper would only log a wrong name or a missing right, and try again for ever.
	if _, err := client.CoreV1().Nodes().Get(ctx, o.Node, metav1.GetOptions{}); err != nil {
		return fmt.Errorf("cannot read this node: %w; check --node-name and the RBAC rules", err)
	}
	parent := ctx
	ctx, stop := context.WithCancelCause(parent)
	defer stop(nil)
	helper, err := kubeletplugin.Start(ctx, plugin{n, stop},
		kubeletplugin.DriverName(offer.Driver), kubeletplugin.KubeClient(client), kubeletplugin.NodeName(o.Node),
		kubeletplugin.PluginDataDirectoryPath(dir),
		kubeletplugin.RegistrarDirectoryPath(filepath.Join(o.KubeletDir, "plugins_registry")),
		// A probe that hangs must not hold up claims of other kinds.
		kubeletplugin.Serialize(false), kubeletplugin.HealthService(false))
	if err != nil {
		return fmt.Errorf("cannot serve the kubelet: %w; check --kubelet-dir", err)
	}
	defer helper.Stop()
	events.Info("serving", "node", o.Node, "driver", offer.Driver)

	ticks := time.Tick(o.Interval)
	for ctx.Err() == nil {
		var resources resourceslice.DriverResources
		if slices := offer.Slices(n.offers()); len(slices) > 0 {
			resources.Pools = map[string]resourceslice.Pool{o.Node: {Slices: slices}}
		}
		if err := helper.PublishResources(ctx, resources); err != nil && ctx.Err() == nil {
			return err
		}
		select {
		case <-ctx.Done():
		case <-n.changed:
		case <-ticks:
			n.forgetAbandoned(ctx, client)
			if err := n.refresh(ctx, nil); ctx.Err() == nil {
				n.logProblem("probe", err)
			}
		}
	}
	if parent.Err() != nil {
		return nil
	}
	return context.Cause(ctx)
}

// openNode restores the specs of prepared claims, which needs no API server.
func openNode(ctx context.Context, o Options, dir string) (*node, error) {
	source, err := programs.Sibling(hookcall.Program)
	if err != nil {
		return nil, err
	}
	hookPath, err := installHook(source, o.HookDir)
	if err != nil {
		return nil, err
	}
	store, err := claims.Open(filepath.Join(dir, "claims"))
	if err != nil {
		return nil, fmt.Errorf("cannot read the prepared claims: %w", err)
	}
	n := newNode(o, hookPath, store)
	return n, n.refresh(ctx, nil)
}
