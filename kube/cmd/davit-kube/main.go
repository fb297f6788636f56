// Davit-kube gives a node's accelerators to Kubernetes, through Dynamic Resource Allocation.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"github.com/davit-project/davit/devices/probe"
	"github.com/davit-project/davit/internal/spec/specdir"
	"github.com/davit-project/davit/internal/version"
	"github.com/davit-project/davit/kube/internal/driver"
)

func main() {
	probe.ServeIfChild()
	var o driver.Options
	flags := flag.NewFlagSet("davit-kube", flag.ExitOnError)
	flags.StringVar(&o.Node, "node-name", os.Getenv("NODE_NAME"),
		"this node's `name` in the cluster (default $NODE_NAME)")
	flags.StringVar(&o.Host.Root, "root", "/", "the `folder` that holds the node's /dev, /sys, /proc and drivers")
	flags.StringVar(&o.Host.HostRoot, "host-root", "", "what the node calls that `folder` (default the same)")
	flags.StringVar(&o.Host.Config, "config", "",
		"Davit's config `file` (default /etc/davit/config.toml, if there is one)")
	flags.StringVar(&o.KubeletDir, "kubelet-dir", "/var/lib/kubelet",
		"the kubelet's `folder`, at the same path as on the node")
	flags.StringVar(&o.HookDir, "hook-dir", "/opt/davit-kube",
		"the `folder` to put davit-hook into, at the same path as on the node")
	flags.StringVar(&o.SpecDir, "cdi-dir", specdir.Dynamic,
		"the `folder` in which the container engine looks for specs")
	flags.DurationVar(&o.Interval, "interval", 30*time.Second, "the `time` between looks at the devices")
	flags.BoolVar(&o.Host.Tiles, "tiles", false, "offer a device's fixed parts, such as tiles, in place of the device")
	faultEvents := flags.Bool("fault-events", true,
		"withdraw a GPU at a fault event, such as an Xid; this keeps its driver in use")
	kubeconfig := flags.String("kubeconfig", "", "a kubeconfig `file` (default the pod's service account)")
	verbose := flags.Bool("verbose", false, "log more, including what vendor libraries print")
	showVersion := flags.Bool("version", false, "print the version")
	_ = flags.Parse(os.Args[1:]) // it exits at an error

	switch {
	case *showVersion:
		fmt.Println("davit-kube", version.String())
		return
	case flags.NArg() > 0:
		exit(2, fmt.Errorf("unexpected argument %q; see --help", flags.Arg(0)))
	}
	if err := o.Check(); err != nil {
		exit(2, err)
	}
	if *faultEvents {
		o.Host.Listeners = new(probe.Listeners)
	}
	level := slog.LevelWarn
	if *verbose {
		level = slog.LevelDebug
	}
	slog.SetDefault(slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: level})))
	klog.SetSlogLogger(slog.Default())
	if err := run(*kubeconfig, o); err != nil {
		exit(1, err)
	}
}

func run(kubeconfig string, o driver.Options) error {
	// Without a file, this falls back to the service account.
	rules := &clientcmd.ClientConfigLoadingRules{ExplicitPath: kubeconfig}
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{})
	config, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		err = errors.New("this is not a pod with a service account; give --kubeconfig")
	}
	if err != nil {
		return fmt.Errorf("cannot reach the cluster: %w", err)
	}
	// Each pod's start reads its claims, and a node may start many at once.
	config.QPS = 50
	config.Burst = 100
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return fmt.Errorf("cannot reach the cluster: %w", err)
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	return driver.Run(ctx, client, o)
}

func exit(status int, err error) {
	fmt.Fprintln(os.Stderr, "davit-kube:", err)
	os.Exit(status)
}
