package topology

import (
	"slices"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/probe"
	"github.com/davit-project/davit/internal/config"
	"github.com/davit-project/davit/internal/lists"
)

// MainKinds returns the kinds that someone means who names none. A vendor's back end or a block of the config
// comes before the built-in table, which also has the NPU of a laptop, and that before a general kind.
// Network cards are never meant.
func MainKinds(kinds []devices.Kind, c *config.Config) []devices.Kind {
	replaceable := probe.BuiltIn().Replaceable
	for _, isMeant := range []func(devices.Kind) bool{
		func(k devices.Kind) bool { return c.Defines(k.Name) || !slices.Contains(replaceable, k.Name) },
		devices.Kind.IsVendors,
		func(k devices.Kind) bool { return k.Name != devices.RDMAKind },
	} {
		if meant := lists.Filter(kinds, isMeant); len(meant) > 0 {
			return meant
		}
	}
	return nil
}
