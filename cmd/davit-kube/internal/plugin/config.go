package plugin

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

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
}

// configFile has every key of that format, so that a typo is an error.
type configFile struct {
	Version string                          `json:"version"`
	Flags   map[string]runtime.RawExtension `json:"flags"`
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
	IMEX      *runtime.RawExtension `json:"imex"`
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
	if file.IMEX != nil {
		ignored = append(ignored, "imex")
	}
	for _, flag := range slices.Sorted(maps.Keys(file.Flags)) {
		if !strings.EqualFold(flag, "migStrategy") {
			ignored = append(ignored, "flags."+flag)
			continue
		}
		typed := strings.Trim(string(file.Flags[flag].Raw), `"`)
		if c.MIG, err = text.Choice(typed, offer.None, offer.Single, offer.Mixed); err != nil {
			return c, nil, fmt.Errorf("flags.migStrategy: %w", err)
		}
	}
	slicing := file.Sharing.TimeSlicing
	if slicing == nil {
		return c, ignored, nil
	}
	c.TimeSlicing = offer.TimeSlicing{
		Rename: slicing.RenameByDefault, OnlyOne: slicing.FailRequestsGreaterThanOne, Replicas: map[string]int{},
	}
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
