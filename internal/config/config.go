// Package config reads /etc/davit/config.toml and config.d/*.toml.
package config

import (
	"time"

	"github.com/davit-project/davit/internal/text/devicename"
)

// Defaults.
const (
	DefaultPath         = "/etc/davit/config.toml"
	defaultStateDir     = "/var/lib/davit"
	defaultProbeTimeout = 20 * time.Second
)

// formatVersion is the newest `version` that this release reads.
const formatVersion = 1

// Config is all files merged. A later file's single values win, and its lists add.
type Config struct {
	Version      *int      `toml:"version"`
	ProbeTimeout *Duration `toml:"probe_timeout"`
	StateDir     string    `toml:"state_dir"`

	Declared  []Declared                       `toml:"declared"`
	Providers []Provider                       `toml:"provider"`
	Layouts   []Layout                         `toml:"layout"`
	Kinds     map[devicename.Kind]KindSettings `toml:"kind"`

	Specs    Specs    `toml:"specs"`
	Requests Requests `toml:"requests"`
	Runtime  Runtime  `toml:"runtime"`

	// Origins says where each pattern is written, which the merged lists no longer tell.
	Origins map[string]Origin `toml:"-"`
}

// Additions are what a block adds to every container that gets a device of its kind.
type Additions struct {
	SharedNodes []string `toml:"shared_nodes"`
	// OptionalNodes gives nodes a CDI name of their own.
	OptionalNodes map[string][]string `toml:"optional_nodes"`
	Libraries     []string            `toml:"libraries"`
	Programs      []string            `toml:"programs"`
	Files         []string            `toml:"files"`
	Env           map[string]string   `toml:"env"`
	RequestEnv    string              `toml:"request_env"`
}

// Provider is a kind that a library with TensorFusion's accelerator ABI serves.
type Provider struct {
	Kind    string `toml:"kind"`
	Library string `toml:"library"`
	// ListEnv is the variable in which the vendor's runtime expects a list of devices.
	ListEnv string `toml:"list_env"`
	// Templates are listed here because the ABI has no call for it.
	Templates []string `toml:"templates"`
	// ShareParentNode gives a partition that has no node of its own that of its parent.
	ShareParentNode bool `toml:"share_parent_node"`
	Limiter
	Additions
	Origin Origin `toml:"-"`
}

// Limiter names a provider's preloaded library, and the variables that it reads.
type Limiter struct {
	LimiterLibrary  string `toml:"limiter"`
	MemoryLimitEnv  string `toml:"memory_limit_env"`
	MemoryLimitUnit string `toml:"memory_limit_unit"`
	ComputeLimitEnv string `toml:"compute_limit_env"`
}

// Layout is the partitions that some devices of one kind should have.
type Layout struct {
	Kind string `toml:"kind"`
	// Devices are names, or "all". Of several layouts for a device, the last one counts.
	Devices []string `toml:"devices"`
	// Partitions gives the count for each template. None means that the device stays whole.
	Partitions map[string]int `toml:"partitions"`
	Origin     Origin         `toml:"-"`
}

// KindSettings adjusts a kind, whichever back end serves it.
type KindSettings struct {
	Enabled *bool `toml:"enabled"`
	// Hide lists devices by any of their names.
	Hide []string `toml:"hide"`
	// Exclusive gives each device to one container at a time. ExclusiveDevices does so for those that it names.
	Exclusive        *bool    `toml:"exclusive"`
	ExclusiveDevices []string `toml:"exclusive_devices"`
	// MemoryLimit and MaxMemoryLimit are the default and the ceiling of a container's memory on each device.
	MemoryLimit    *Memory `toml:"memory_limit"`
	MaxMemoryLimit *Memory `toml:"max_memory_limit"`
	// DriverRoot and DevRoot are below --root. The Host ones name the same places for the hook.
	DriverRoot     string `toml:"driver_root"`
	DevRoot        string `toml:"dev_root"`
	HostDriverRoot string `toml:"host_driver_root"`
	HostDevRoot    string `toml:"host_dev_root"`
	HostLibraries  *bool  `toml:"host_libraries"`
	KeepDriver     *bool  `toml:"keep_driver"`
	// IgnoreXids are the codes of faults that leave a device healthy.
	IgnoreXids []int `toml:"ignore_xids"`
	// DriverDirs are below DriverRoot.
	DriverDirs []string `toml:"driver_dirs"`
	Additions
	ExcludeFiles []string `toml:"exclude_files"`
	ExcludeNodes []string `toml:"exclude_nodes"`
	ExcludeEnv   []string `toml:"exclude_env"`
	Origin       Origin   `toml:"-"`
}

// Kind returns the settings for a kind, which may be none.
func (c *Config) Kind(name string) KindSettings { return c.Kinds[devicename.KindOf(name)] }

// Timeout is how long a back end may take to answer.
func (c *Config) Timeout() time.Duration {
	if c.ProbeTimeout == nil {
		return defaultProbeTimeout
	}
	return c.ProbeTimeout.Duration
}

// IsEnabled is true unless the config switches the kind off.
func (k KindSettings) IsEnabled() bool { return isOn(k.Enabled) }

// KeepsDriver is true unless the config says that the running driver's files are not to be kept.
func (k KindSettings) KeepsDriver() bool { return isOn(k.KeepDriver) }

// HasOwnStateDir reports whether the config names another state_dir than the usual one.
func (c *Config) HasOwnStateDir() bool { return c.StateDir != defaultStateDir }
