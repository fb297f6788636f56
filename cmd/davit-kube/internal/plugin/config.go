package plugin

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/davit-project/davit/cmd/davit-kube/internal/node"
	"github.com/davit-project/davit/cmd/davit-kube/internal/offer"
	"github.com/davit-project/davit/internal/sys/files"
	"github.com/davit-project/davit/internal/text"
)

const (
	maxConfigBytes = 1 << 20
	// maxReplicas keeps a node's list of devices within the 4 MiB that the kubelet takes in a message.
	maxReplicas = 1024
)

// Config is what Davit takes from a config file of NVIDIA's device plugin.
type Config struct {
	// MIG is empty unless the file sets it.
	MIG         offer.Strategy
	TimeSlicing offer.TimeSlicing
	NVIDIA      node.NVIDIA
}

// configFile has every key of that format, so that a typo is an error.
type configFile struct {
	Version string `json:"version"`
	Flags   flags  `json:"flags"`
	Sharing struct {
		TimeSlicing *struct {
			RenameByDefault            bool `json:"renameByDefault"`
			FailRequestsGreaterThanOne bool `json:"failRequestsGreaterThanOne"`
			Resources                  []struct {
				Name     string                `json:"name"`
				Replicas int                   `json:"replicas"`
				Rename   string                `json:"rename"`
				Devices  *runtime.RawExtension `json:"devices"`
			} `json:"resources"`
		} `json:"timeSlicing"`
		MPS *runtime.RawExtension `json:"mps"`
	} `json:"sharing"`
	Resources *runtime.RawExtension `json:"resources"`
	IMEX      struct {
		ChannelIDs []int `json:"channelIDs"`
		Required   bool  `json:"required"`
	} `json:"imex"`
}

// ReadConfig warns of the settings that have no effect.
func ReadConfig(path string) (Config, error) {
	data, err := files.ReadText(path, maxConfigBytes)
	if err != nil {
		return Config{}, fmt.Errorf("cannot read --plugin-config: %w", err)
	}
	c, ignored, err := parseConfig(data)
	if err != nil {
		return Config{}, fmt.Errorf("%s: %w", path, err)
	}
	if len(ignored) > 0 {
		slog.Warn(path + ": these have no effect, and can be removed: " + strings.Join(ignored, ", "))
	}
	return c, nil
}

func parseConfig(data []byte) (c Config, ignored []string, err error) {
	var file configFile
	if err := yaml.UnmarshalStrict(data, &file); err != nil {
		return c, nil, fmt.Errorf("%w; write it as for NVIDIA's device plugin", err)
	}
	switch {
	case file.Version != "" && !strings.EqualFold(file.Version, "v1"):
		return c, nil, fmt.Errorf("version %q is unknown; write version: v1", file.Version)
	case file.Sharing.MPS != nil:
		return c, nil, errors.New("sharing.mps is not served; use sharing.timeSlicing, or shares of memory under DRA")
	case file.Resources != nil:
		ignored = append(ignored, "resources")
	}
	if slices.ContainsFunc(file.IMEX.ChannelIDs, func(id int) bool { return id != 0 }) {
		return c, nil, errors.New("imex.channelIDs takes only [] or [0]")
	}
	c.NVIDIA.IMEX = len(file.IMEX.ChannelIDs) > 0
	c.NVIDIA.NeedsIMEX = file.IMEX.Required
	unread, err := file.Flags.read(&c, "flags.")
	if err != nil {
		return c, nil, err
	}
	ignored = append(ignored, unread...)
	slicing := file.Sharing.TimeSlicing
	if slicing == nil {
		return c, ignored, nil
	}
	c.TimeSlicing.Rename = slicing.RenameByDefault
	c.TimeSlicing.OnlyOne = slicing.FailRequestsGreaterThanOne
	c.TimeSlicing.Replicas = map[string]int{}
	for _, resource := range slicing.Resources {
		name := strings.ToLower(strings.TrimSpace(resource.Name))
		if !strings.Contains(name, "/") {
			name = "nvidia.com/" + name
		}
		switch {
		case strings.HasSuffix(name, "/") || c.TimeSlicing.Replicas[name] != 0:
			return c, nil, fmt.Errorf("sharing.timeSlicing has the name %q, which is empty or there twice", resource.Name)
		case resource.Replicas < 2 || resource.Replicas > maxReplicas:
			return c, nil, fmt.Errorf("%s has %d replicas; write 2 to %d", name, resource.Replicas, maxReplicas)
		}
		c.TimeSlicing.Replicas[name] = resource.Replicas
		// NVIDIA's plugin reads these two, and passes over them too.
		if resource.Rename != "" {
			ignored = append(ignored, "rename of "+name)
		}
		if resource.Devices != nil && string(resource.Devices.Raw) != `"all"` {
			ignored = append(ignored, "devices of "+name)
		}
	}
	if len(slicing.Resources) == 0 {
		return c, nil, errors.New("sharing.timeSlicing has no resources; add one, like {name: nvidia.com/gpu, replicas: 4}")
	}
	return c, ignored, nil
}

// flags are the settings that NVIDIA's plugin also takes on its command line.
type flags map[string]json.RawMessage

// read returns those that only steer that plugin's own workings, such as how it tells the runtime of a device.
func (f flags) read(c *Config, prefix string) (ignored []string, err error) {
	for _, name := range slices.Sorted(maps.Keys(f)) {
		value := f[name]
		typed := strings.Trim(string(value), `"`)
		if typed == "null" {
			continue
		}
		switch strings.ToLower(name) {
		case "migstrategy":
			c.MIG, err = text.Choice(typed, offer.None, offer.Single, offer.Mixed)
		case "mofedenabled":
			err = json.Unmarshal(value, &c.NVIDIA.MOFED)
		case "gdsenabled":
			err = json.Unmarshal(value, &c.NVIDIA.GDS)
		case "gdrcopyenabled":
			err = json.Unmarshal(value, &c.NVIDIA.GDRCopy)
		case "nvidiadriverroot":
			err = json.Unmarshal(value, &c.NVIDIA.DriverRoot)
		case "nvidiadevroot":
			err = json.Unmarshal(value, &c.NVIDIA.DevRoot)
		case "shareddevicesallocationpolicy":
			typed, err = text.Choice(typed, "distributed", "packed")
			c.TimeSlicing.Packed = typed == "packed"
		case "plugin":
			var inner flags
			if err = json.Unmarshal(value, &inner); err == nil {
				unread, err := inner.read(c, prefix+name+".")
				if err != nil {
					return nil, err
				}
				ignored = append(ignored, unread...)
			}
		default:
			ignored = append(ignored, prefix+name)
		}
		if err != nil {
			return nil, fmt.Errorf("%s%s: %w", prefix, name, err)
		}
	}
	return ignored, nil
}
