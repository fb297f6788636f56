package main

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/davit-project/davit/cmd/davit-kube/internal/node"
	"github.com/davit-project/davit/cmd/davit-kube/internal/plugin"
	"github.com/davit-project/davit/cmd/internal/monitor"
)

// mode is the kubelet's interface that the driver serves.
type mode string

const (
	draMode    mode = "dra"
	pluginMode mode = "device-plugin"
)

// labeling says who labels the node: nobody, the driver, or Node Feature Discovery.
type labeling string

const (
	noLabels labeling = "off"
	byAPI    labeling = "api"
	byNFD    labeling = "nfd"
)

// options are the flags of davit-kube.
type options struct {
	node.Host
	mode     mode
	hookDir  string
	interval time.Duration
	// pluginConfig is the file that TimeSlicing comes from.
	pluginConfig string
	labels       labeling
	featuresDir  string
	// listen is the address of the status port, if there is one.
	listen     string
	metrics    monitor.Options
	kubeconfig string
}

// needCluster reports whether the driver talks to the API server.
func (o options) needCluster() bool { return o.mode == draMode || o.labels == byAPI }

// complete fails for options that cannot work anywhere, and reads pluginConfig.
func (o *options) complete() error {
	switch {
	case o.Name == "" && o.needCluster():
		return errors.New("the node's name is unknown; give --node-name or set NODE_NAME")
	case o.interval < time.Second:
		return fmt.Errorf("--interval %s is too short; give 1s or more", o.interval)
	case !filepath.IsAbs(o.hookDir) || !filepath.IsAbs(o.KubeletDir):
		return errors.New("--hook-dir and --kubelet-dir are passed on to the node; give absolute paths")
	case o.mode == draMode && o.pluginConfig != "":
		return errors.New("--plugin-config needs --mode=device-plugin; under DRA, pods share a device by sharing a claim")
	case o.mode == pluginMode && o.Policy.MemoryShares:
		return errors.New("--memory-shares needs --mode=dra; a device plugin can only share by time-slicing")
	case o.pluginConfig == "":
		return nil
	}
	c, err := plugin.ReadConfig(o.pluginConfig)
	o.TimeSlicing = c.TimeSlicing
	o.NVIDIA.Add(c.NVIDIA)
	o.Policy.MIG = cmp.Or(o.Policy.MIG, c.MIG)
	return err
}
