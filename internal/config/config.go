// Package config reads /etc/davit/config.toml and config.d/*.toml.
package config

import (
	"maps"
	"slices"
	"strings"
	"time"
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

	Declared  []Declared `toml:"declared"`
	Providers []Provider `toml:"provider"`
	Layouts   []Layout   `toml:"layout"`
	// Kinds is keyed by the kind in lower case.
	Kinds map[string]Kind `toml:"kind"`

	Specs    Specs    `toml:"specs"`
	Requests Requests `toml:"requests"`
	Runtime  Runtime  `toml:"runtime"`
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

// Declared is a kind that the config describes in full.
type Declared struct {
	Kind  string   `toml:"kind"`
	Model string   `toml:"model"`
	Nodes []string `toml:"nodes"`
	Additions
	Origin Origin `toml:"-"`
}

// Provider is a kind that a library with TensorFusion's accelerator ABI serves.
type Provider struct {
	Kind    string `toml:"kind"`
	Library string `toml:"library"`
	// ListEnv is the variable in which the vendor's runtime expects a list of devices.
	ListEnv string `toml:"list_env"`
	// Templates are listed here because the ABI has no call for it.
	Templates []string `toml:"templates"`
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

// Kind adjusts a kind, whichever back end serves it.
type Kind struct {
	Enabled *bool `toml:"enabled"`
	// Hide lists devices by any of their names.
	Hide []string `toml:"hide"`
	// DriverRoot and DevRoot are below --root. The Host ones name the same places for the hook.
	DriverRoot     string `toml:"driver_root"`
	DevRoot        string `toml:"dev_root"`
	HostDriverRoot string `toml:"host_driver_root"`
	HostDevRoot    string `toml:"host_dev_root"`
	HostLibraries  *bool  `toml:"host_libraries"`
	Additions
	ExcludeFiles []string `toml:"exclude_files"`
	ExcludeNodes []string `toml:"exclude_nodes"`
	ExcludeEnv   []string `toml:"exclude_env"`
	Origin       Origin   `toml:"-"`
}

// Requests governs containers that ask for devices by variable or annotation.
type Requests struct {
	Allow             *bool `toml:"allow"`
	AllowInKubernetes *bool `toml:"allow_in_kubernetes"`
	// LogFile gets a line for each injection.
	LogFile string `toml:"log_file"`
}

// Runtime says what davit-runtime hands over to.
type Runtime struct {
	Program string `toml:"program"`
}

// Kind returns the adjustments for a kind, which may be none.
func (c *Config) Kind(name string) Kind { return c.Kinds[strings.ToLower(name)] }

// Timeout is how long a back end may take to answer.
func (c *Config) Timeout() time.Duration {
	if c.ProbeTimeout == nil {
		return defaultProbeTimeout
	}
	return c.ProbeTimeout.Duration
}

// IsEnabled is true unless the config switches the kind off.
func (k Kind) IsEnabled() bool { return k.Enabled == nil || *k.Enabled }

// Allowed reports whether a container may choose its own devices.
func (r Requests) Allowed(inKubernetes bool) bool {
	if inKubernetes {
		return r.AllowInKubernetes != nil && *r.AllowInKubernetes
	}
	return r.Allow == nil || *r.Allow
}

func (c *Config) merge(later *Config) {
	override(&c.ProbeTimeout, later.ProbeTimeout)
	override(&c.StateDir, later.StateDir)
	override(&c.Requests.Allow, later.Requests.Allow)
	override(&c.Requests.AllowInKubernetes, later.Requests.AllowInKubernetes)
	override(&c.Requests.LogFile, later.Requests.LogFile)
	override(&c.Runtime.Program, later.Runtime.Program)
	c.Specs = c.Specs.With(later.Specs)
	c.Declared = append(c.Declared, later.Declared...)
	c.Providers = append(c.Providers, later.Providers...)
	c.Layouts = append(c.Layouts, later.Layouts...)
	for _, name := range slices.Sorted(maps.Keys(later.Kinds)) {
		key := strings.ToLower(strings.TrimSpace(name))
		kind := c.Kinds[key]
		kind.merge(later.Kinds[name])
		c.Kinds[key] = kind
	}
}

func (k *Kind) merge(later Kind) {
	override(&k.Origin, later.Origin)
	override(&k.Enabled, later.Enabled)
	override(&k.DriverRoot, later.DriverRoot)
	override(&k.DevRoot, later.DevRoot)
	override(&k.HostDriverRoot, later.HostDriverRoot)
	override(&k.HostDevRoot, later.HostDevRoot)
	override(&k.HostLibraries, later.HostLibraries)
	override(&k.RequestEnv, later.RequestEnv)
	k.Hide = append(k.Hide, later.Hide...)
	k.SharedNodes = append(k.SharedNodes, later.SharedNodes...)
	k.Libraries = append(k.Libraries, later.Libraries...)
	k.Programs = append(k.Programs, later.Programs...)
	k.Files = append(k.Files, later.Files...)
	k.ExcludeFiles = append(k.ExcludeFiles, later.ExcludeFiles...)
	k.ExcludeNodes = append(k.ExcludeNodes, later.ExcludeNodes...)
	k.ExcludeEnv = append(k.ExcludeEnv, later.ExcludeEnv...)
	overrideKeys(&k.Env, later.Env)
	overrideKeys(&k.OptionalNodes, later.OptionalNodes)
}

func override[T comparable](value *T, later T) {
	var unset T
	if later != unset {
		*value = later
	}
}

func overrideKeys[V any](values *map[string]V, later map[string]V) {
	if *values == nil {
		*values = later
	} else {
		maps.Copy(*values, later)
	}
}
