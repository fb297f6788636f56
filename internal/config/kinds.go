package config

import (
	"fmt"
	"maps"
	"slices"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/internal/text"
	"github.com/davit-project/davit/internal/text/devicename"
)

// definition is a block that makes a kind.
type definition struct {
	kind, requestEnv string
	origin           Origin
}

func (c *Config) definitions() []definition {
	var all []definition
	for _, declared := range c.Declared {
		all = append(all, definition{declared.Kind, declared.RequestEnv, declared.Origin})
	}
	for _, provider := range c.Providers {
		all = append(all, definition{provider.Kind, provider.RequestEnv, provider.Origin})
	}
	return all
}

// checkDistinctKinds compares the kinds as their spec files are named.
func (c *Config) checkDistinctKinds() error {
	first := map[string]definition{}
	for _, d := range c.definitions() {
		slug := rules.Slug(string(devicename.KindOf(d.kind)))
		if earlier, ok := first[slug]; ok {
			return d.origin.Errorf("%s is already defined as %s at %s; merge the two blocks or rename one",
				d.kind, earlier.kind, earlier.origin)
		}
		first[slug] = d
	}
	return nil
}

// BuiltIn names the kinds that need no config, which this package does not know.
type BuiltIn struct {
	// Fixed kinds have a vendor's own back end.
	Fixed []string
	// Replaceable kinds give way to a block with the same name, and leave the nodes of any [[declared]] block to it.
	Replaceable []string
}

// Defines reports whether a block of the config makes the kind.
func (c *Config) Defines(kind string) bool {
	return slices.ContainsFunc(c.definitions(), func(d definition) bool { return devicename.KindOf(kind).Is(d.kind) })
}

// CheckKinds compares the config with the built-in kinds.
func (c *Config) CheckKinds(builtIn BuiltIn) error {
	known := slices.Concat(builtIn.Fixed, builtIn.Replaceable)
	for _, d := range c.definitions() {
		kind := devicename.KindOf(d.kind)
		if slices.ContainsFunc(builtIn.Fixed, kind.Is) {
			return d.origin.Errorf("%s is built in; adjust it under [kind.%[1]q], or choose another name", d.kind)
		}
		if kind == devices.AnyGPUKind {
			return d.origin.Errorf("%s stands for the GPUs of all other kinds; choose another name", d.kind)
		}
		known = append(known, string(kind))
	}
	for _, layout := range c.Layouts {
		if !slices.ContainsFunc(known, devicename.KindOf(layout.Kind).Is) {
			return layout.Origin.Errorf("%s", text.Unknown("kind", layout.Kind, known))
		}
	}
	for _, kind := range slices.Sorted(maps.Keys(c.Kinds)) {
		if !slices.ContainsFunc(known, kind.Is) {
			return c.Kinds[kind].Origin.Errorf("%s", text.Unknown("kind", string(kind), known))
		}
	}
	return nil
}

// Overridden returns the settings that another one leaves without effect.
func (c *Config) Overridden() []Error {
	var overridden []Error
	for _, layout := range c.Layouts {
		if !c.Kind(layout.Kind).IsEnabled() {
			overridden = append(overridden, Error{layout.Origin, "this layout has no effect while " + layout.Kind + " is not enabled"})
		}
	}
	winners := c.RequestVariables()
	for _, d := range c.requestEnvs() {
		if winner := winners[d.requestEnv]; !devicename.KindOf(winner).Is(d.kind) {
			message := fmt.Sprintf("request_env has no effect on %s, because %s takes %s too", d.kind, winner, d.requestEnv)
			overridden = append(overridden, Error{d.origin, message})
		}
	}
	return overridden
}
