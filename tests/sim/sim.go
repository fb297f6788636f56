// Package sim builds simulated hosts: a tree of /dev, /sys and /proc files, with small C libraries
// that have the vendors' real symbols and layouts. Davit reads one through --root, with no test mode.
package sim

import (
	"bytes"
	"embed"
	"fmt"
	"os"
	"path/filepath"

	"github.com/pelletier/go-toml/v2"
)

//go:embed scenarios/*.toml
var scenarios embed.FS

// Scenario describes a host. Each vendor has a field, and a file in this package.
type Scenario struct {
	Declared *Declared `toml:"declared"`
	NVIDIA   *NVIDIA   `toml:"nvidia"`
	Jetson   *Jetson   `toml:"jetson"`
	Intel    *Intel    `toml:"intel"`
	Ascend   *Ascend   `toml:"ascend"`
	AMD      *AMD      `toml:"amd"`
	Provider *Provider `toml:"provider"`
	Families *Families `toml:"families"`
	NICs     []NIC     `toml:"nic"`
}

func (s Scenario) build(h *Host) {
	if s.NVIDIA != nil {
		s.NVIDIA.build(h)
	}
	if s.Jetson != nil {
		s.Jetson.build(h)
	}
	if s.Intel != nil {
		s.Intel.build(h)
	}
	if s.Ascend != nil {
		s.Ascend.build(h)
	}
	if s.AMD != nil {
		s.AMD.build(h)
	}
	if s.Provider != nil {
		s.Provider.build(h)
	}
	if s.Declared != nil {
		s.Declared.build(h)
	}
	if s.Families != nil {
		s.Families.build(h)
	}
	buildNICs(h, s.NICs)
}

// Load reads one of the scenarios in the scenarios directory, by name, or a scenario file.
func Load(name string) (Scenario, error) {
	data, err := scenarios.ReadFile("scenarios/" + name + ".toml")
	if err != nil {
		data, err = os.ReadFile(name)
	}
	var s Scenario
	if err == nil {
		err = toml.NewDecoder(bytes.NewReader(data)).DisallowUnknownFields().Decode(&s)
	}
	if err != nil {
		return s, fmt.Errorf("scenario %s: %w", name, err)
	}
	return s, nil
}

// Build makes the host in root. Making nodes needs root. Davit's config for it is at ConfigFile.
func Build(root string, s Scenario) (*Host, error) {
	root, err := filepath.Abs(root)
	if err != nil {
		return nil, err
	}
	h := &Host{Root: root}
	h.Write(configFile, fmt.Sprintf("version = 1\nstate_dir = %q\n", h.Path(StateDir)))
	s.build(h)
	return h, h.Err()
}
