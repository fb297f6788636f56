package config

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/davit-project/davit/internal/text"
)

// MaxPartitions limits one device's partitions, far above any hardware.
const MaxPartitions = 256

func (c *checker) providerAbilities(at key, p *Provider) {
	c.optionalVariable(at.with("list_env"), &p.ListEnv)
	c.optionalVariable(at.with("memory_limit_env"), &p.MemoryLimitEnv)
	c.optionalVariable(at.with("compute_limit_env"), &p.ComputeLimitEnv)
	for i, template := range p.Templates {
		c.template(at.with("templates", strconv.Itoa(i)), template)
	}
	c.path(at.with("limiter"), &p.LimiterLibrary)
	_, unitErr := text.ParseBytes("1" + p.MemoryLimitUnit)
	switch hasVariable := p.MemoryLimitEnv+p.ComputeLimitEnv != ""; {
	case strings.ContainsAny(p.LimiterLibrary, ": "):
		c.failf(at.with("limiter"), "a path with a colon or a space cannot be preloaded; move the limiter")
	case hasVariable != (p.LimiterLibrary != ""):
		c.failf(at.with("limiter"), "limits need both a limiter and its memory_limit_env or compute_limit_env")
	case p.MemoryLimitEnv != "" && (p.MemoryLimitUnit == "" || unitErr != nil):
		c.failf(at.with("memory_limit_unit"), `say what %s counts, like memory_limit_unit = "MiB" or "B"`,
			p.MemoryLimitEnv)
	}
}

func (c *checker) layout(at key, layout *Layout) {
	layout.Origin = c.kindName(at.with("kind"), &layout.Kind)
	if len(layout.Devices) == 0 {
		c.failf(at.with("devices"), `[[layout]] needs devices, like devices = ["0", "1"] or ["all"]`)
	}
	c.patterns(at.with("devices"), layout.Devices)
	// A forgotten key must not mean "delete them all".
	if layout.Partitions == nil {
		c.failf(at.with("partitions"),
			`[[layout]] needs partitions, like partitions = { "1g.10gb" = 7 }, or {} to keep the devices whole`)
	}
	for _, template := range slices.Sorted(maps.Keys(layout.Partitions)) {
		at := at.with("partitions", template)
		c.template(at, template)
		if count := layout.Partitions[template]; count < 0 || count > MaxPartitions {
			c.failf(at, "the count of %s is %d; write a number from 0 to %d", template, count, MaxPartitions)
		}
	}
}

func (c *checker) template(at key, name string) {
	if name == "" || strings.ContainsFunc(name, func(r rune) bool { return r <= ' ' }) {
		c.failf(at, "%q is not a template's name; `davit partition list` shows them", name)
	}
}
