package driver

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/davit-project/davit/cmd/davit-kube/internal/node"
	"github.com/davit-project/davit/cmd/davit-kube/internal/offer"
	"github.com/davit-project/davit/cmd/davit-kube/internal/plugin"
)

// Mode is the kubelet's interface that the driver serves.
type Mode string

// The modes.
const (
	DRA          Mode = "dra"
	DevicePlugin Mode = "device-plugin"
)

// Labeling says how the node gets its labels.
type Labeling string

// The ways: not at all, from the driver, or from Node Feature Discovery.
const (
	NoLabels Labeling = "off"
	ByAPI    Labeling = "api"
	ByNFD    Labeling = "nfd"
)

// Options are the flags of davit-kube.
type Options struct {
	Mode                         Mode
	Node                         string
	Host                         node.Host
	KubeletDir, HookDir, SpecDir string
	Interval                     time.Duration
	// PluginConfig is the file that TimeSlicing comes from.
	PluginConfig string
	TimeSlicing  offer.TimeSlicing
	Labels       Labeling
	FeaturesDir  string
	// Listen is the address of the status port, if there is one.
	Listen string
}

// NeedCluster reports whether the driver talks to the API server.
func (o Options) NeedCluster() bool { return o.Mode == DRA || o.Labels == ByAPI }

// Complete fails for options that cannot work anywhere, and reads PluginConfig.
func (o *Options) Complete() error {
	switch {
	case o.Node == "" && o.NeedCluster():
		return errors.New("the node's name is unknown; give --node-name or set NODE_NAME")
	case o.Interval < time.Second:
		return fmt.Errorf("--interval %s is too short; give 1s or more", o.Interval)
	case !filepath.IsAbs(o.HookDir) || !filepath.IsAbs(o.KubeletDir):
		return errors.New("--hook-dir and --kubelet-dir are passed on to the node; give absolute paths")
	case o.Mode == DRA && o.PluginConfig != "":
		return errors.New("--plugin-config needs --mode=device-plugin; under DRA, pods share a device by sharing a claim")
	case o.Mode == DevicePlugin && o.Host.Policy.MemoryShares:
		return errors.New("--memory-shares needs --mode=dra; a device plugin can only share by time-slicing")
	case o.PluginConfig == "":
		return nil
	}
	c, err := plugin.ReadConfig(o.PluginConfig)
	o.TimeSlicing = c.TimeSlicing
	o.Host.Policy.MIG = cmp.Or(o.Host.Policy.MIG, c.MIG)
	return err
}
