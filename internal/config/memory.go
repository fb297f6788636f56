package config

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/internal/text"
)

// Memory is an amount of a device's memory, written like "8GiB".
type Memory struct{ Bytes uint64 }

// UnmarshalText reads what text.ParseBytes does.
func (m *Memory) UnmarshalText(spelled []byte) (err error) {
	m.Bytes, err = text.ParseBytes(string(spelled))
	if err == nil && m.Bytes < LeastMemoryLimit {
		return fmt.Errorf("%q is less than 1MiB; write it with a unit, like \"8GiB\"", spelled)
	}
	return err
}

// MemoryRule returns the kind's default and ceiling, or nil if it has neither. A ceiling alone is the default too.
func (k KindSettings) MemoryRule() *rules.MemoryLimit {
	byDefault := cmp.Or(k.MemoryLimit, k.MaxMemoryLimit)
	if byDefault == nil {
		return nil
	}
	return &rules.MemoryLimit{DefaultBytes: byDefault.Bytes, MaxBytes: cmp.Or(k.MaxMemoryLimit, &Memory{}).Bytes}
}

func (c *Config) checkMemoryLimits() error {
	for _, name := range slices.Sorted(maps.Keys(c.Kinds)) {
		kind := c.Kinds[name]
		switch limit := kind.MemoryRule(); {
		case limit == nil:
		case name == devices.RDMAKind:
			return kind.Origin.Errorf("%s has no memory to limit; remove memory_limit and max_memory_limit", name)
		case limit.MaxBytes != 0 && limit.DefaultBytes > limit.MaxBytes:
			return kind.Origin.Errorf("the memory_limit of %s, %s, is above its max_memory_limit, %s; change one of them",
				name, text.SpellBytes(limit.DefaultBytes), text.SpellBytes(limit.MaxBytes))
		}
	}
	return nil
}
