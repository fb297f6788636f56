// Davit-kube gives a node's accelerators to Kubernetes, as a device plugin or through Dynamic Resource Allocation.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"github.com/davit-project/davit/cmd/davit-kube/internal/offer"
	"github.com/davit-project/davit/devices/probe"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/spec/specdir"
	"github.com/davit-project/davit/internal/sys/programs"
	"github.com/davit-project/davit/internal/text"
)

func main() {
	probe.ServeIfChild()
	o := options{mode: draMode, labels: noLabels}
	policy := &o.Policy
	flags := flag.NewFlagSet("davit-kube", flag.ExitOnError)
	choiceFlag(flags, &o.mode, "mode", "what the kubelet is served", draMode, pluginMode)
	choiceFlag(flags, &policy.MIG, "mig-strategy", "how MIG devices are named", offer.None, offer.Single, offer.Mixed)
	choiceFlag(flags, &policy.AMD, "amd-naming", "how AMD's partitions are named", offer.Single, offer.Mixed)
	choiceFlag(flags, &o.labels, "labels", "who labels the node", noLabels, byAPI, byNFD)
	flags.StringVar(&o.featuresDir, "features-dir", "/etc/kubernetes/node-feature-discovery/features.d",
		"the `directory` that Node Feature Discovery reads, for --labels=nfd")
	flags.StringVar(&o.pluginConfig, "plugin-config", "", "a config `file` of NVIDIA's device plugin, for time-slicing")
	flags.BoolVar(&o.RDMA, "rdma", false, "offer RDMA network cards too")
	flags.BoolVar(&policy.MemoryShares, "memory-shares", false,
		"offer parts of a device's memory, where its driver enforces them; this needs the gate DRAConsumableCapacity")
	flags.StringVar(&o.listen, "listen", "", "serve /metrics, /healthz and /readyz at this `address`, such as :9400")
	flags.BoolVar(&o.metrics.DCGMNames, "dcgm-names", false, "also serve the series of NVIDIA's dcgm-exporter")
	flags.BoolVar(&o.metrics.Processes, "processes", false, "name processes also on a port that other hosts can reach")
	flags.BoolVar(&o.NVIDIA.MOFED, "mofed-enabled", false, "give each pod with an NVIDIA GPU the InfiniBand nodes")
	flags.BoolVar(&o.NVIDIA.GDS, "gds-enabled", false, "likewise the nodes of GPUDirect Storage")
	flags.BoolVar(&o.NVIDIA.GDRCopy, "gdrcopy-enabled", false, "likewise the node of GDRCopy")
	flags.StringVar(&o.Name, "node-name", os.Getenv("NODE_NAME"),
		"this node's `name` in the cluster (default $NODE_NAME)")
	flags.StringVar(&o.Root, "root", "/", "the `directory` that holds the node's /dev, /sys, /proc and drivers")
	flags.StringVar(&o.HostRoot, "host-root", "", "what the node calls that `directory` (default the same)")
	flags.StringVar(&o.Config, "config", "",
		"Davit's config `file` (default /etc/davit/config.toml, if there is one)")
	flags.StringVar(&o.KubeletDir, "kubelet-dir", "/var/lib/kubelet",
		"the kubelet's `directory`, at the same path as on the node")
	flags.StringVar(&o.hookDir, "hook-dir", "/opt/davit-kube",
		"the `directory` to put davit-hook into, at the same path as on the node")
	flags.StringVar(&o.SpecDir, "cdi-dir", specdir.Dynamic,
		"the `directory` in which the container engine looks for specs")
	flags.DurationVar(&o.interval, "interval", 30*time.Second, "the `time` between probes of the devices")
	flags.BoolVar(&policy.Tiles, "tiles", false, "offer a device's fixed parts, such as tiles, in place of the device")
	faultEvents := flags.Bool("fault-events", true,
		"hear the kernel's uevents, and remember faults also where they cannot be stored on the node")
	flags.StringVar(&o.kubeconfig, "kubeconfig", "", "a kubeconfig `file` (default the pod's service account)")
	verbose := flags.Bool("verbose", false, "log more, including what vendor libraries print")
	showVersion := flags.Bool("version", false, "print the version")
	_ = flags.Parse(os.Args[1:]) // it exits at an error

	switch {
	case *showVersion:
		fmt.Println("davit-kube", programs.Release())
		return
	case flags.NArg() > 0:
		exit(2, fmt.Errorf("unexpected argument %q; see --help", flags.Arg(0)))
	}
	if *faultEvents {
		o.Listeners = new(probe.Listeners)
	}
	level := slog.LevelWarn
	if *verbose {
		level = slog.LevelDebug
	}
	slog.SetDefault(slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: level})))
	klog.SetSlogLogger(slog.Default())
	if err := o.complete(); err != nil {
		exit(2, err)
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	// An error that a signal has caused is no failure.
	if err := run(ctx, o); err != nil && ctx.Err() == nil {
		exit(1, err)
	}
}

// choiceFlag takes one of the choices, the first of which is the default.
func choiceFlag[T ~string](flags *flag.FlagSet, value *T, name, usage string, choices ...T) {
	usage += fmt.Sprintf(": `%s` (default %s)", strings.Join(lists.Strings(choices), "|"), choices[0])
	flags.Func(name, usage, func(typed string) (err error) {
		*value, err = text.Choice(typed, choices...)
		return err
	})
}

func connect(kubeconfig string) (kubernetes.Interface, error) {
	// Without a file, this falls back to the service account.
	rules := &clientcmd.ClientConfigLoadingRules{ExplicitPath: kubeconfig}
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{})
	config, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		err = errors.New("this is not a pod with a service account; give --kubeconfig")
	}
	if err != nil {
		return nil, err
	}
	// Each pod's start reads its claims, and a node may start many at once.
	config.QPS = 50
	config.Burst = 100
	return kubernetes.NewForConfig(config)
}

func exit(status int, err error) {
	fmt.Fprintln(os.Stderr, "davit-kube:", err)
	os.Exit(status)
}
