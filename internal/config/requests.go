package config

import (
	"maps"
	"slices"

	"github.com/davit-project/davit/internal/lists"
)

// Requests governs containers that ask for devices in another way than by CDI.
type Requests struct {
	Allow             *bool `toml:"allow"`
	AllowInKubernetes *bool `toml:"allow_in_kubernetes"`
	AllowVariables    *bool `toml:"allow_variables"`
	AllowTemplates    *bool `toml:"allow_templates"`
	// AllowPrivilegedVariables makes an exception to AllowVariables and AllowInKubernetes.
	AllowPrivilegedVariables *bool `toml:"allow_privileged_variables"`
	AllowMounts              *bool `toml:"allow_mounts"`
	// LogFile gets a line for each injection.
	LogFile string `toml:"log_file"`

	// Only the settings of NVIDIA's toolkit set the rest. Blocked is why they let no request be served.
	Blocked                                      error    `toml:"-"`
	SkipsRequirements, IgnoresChannels           bool     `toml:"-"`
	AnnotationPrefixes, SpecDirs, SwarmVariables []string `toml:"-"`
	DefaultKind                                  string   `toml:"-"`
}

// Allowed reports whether a container may ask for devices at all.
func (r Requests) Allowed(inKubernetes bool) bool {
	if inKubernetes {
		return r.AllowInKubernetes != nil && *r.AllowInKubernetes
	}
	return isOn(r.Allow)
}

// VariablesAllowed reports whether it may ask through variables, which its image can set.
func (r Requests) VariablesAllowed() bool { return isOn(r.AllowVariables) }

// IsForPrivileged reports whether variables count in privileged containers only.
func (r Requests) IsForPrivileged() bool {
	return !r.VariablesAllowed() && r.AllowPrivilegedVariables != nil && *r.AllowPrivilegedVariables
}

// MountsAllowed reports whether a container may ask by a mount of /dev/null.
func (r Requests) MountsAllowed() bool { return r.AllowMounts != nil && *r.AllowMounts }

// TemplatesAllowed reports whether it may have a partition made.
func (r Requests) TemplatesAllowed() bool { return isOn(r.AllowTemplates) }

// isOn reads a switch that is on by default.
func isOn(setting *bool) bool { return setting == nil || *setting }

// RequestVariables maps each request_env to its kind.
func (c *Config) RequestVariables() map[string]string {
	variables := map[string]string{}
	for _, d := range c.requestEnvs() {
		variables[d.requestEnv] = d.kind
	}
	return variables
}

// requestEnvs returns the blocks that have one. Of two with the same variable, the later one counts.
func (c *Config) requestEnvs() []definition {
	all := c.definitions()
	for _, name := range slices.Sorted(maps.Keys(c.Kinds)) {
		all = append(all, definition{string(name), c.Kinds[name].RequestEnv, c.Kinds[name].Origin})
	}
	return lists.Filter(all, func(d definition) bool { return d.requestEnv != "" })
}
