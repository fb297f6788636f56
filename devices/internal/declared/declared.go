// Package declared is the back end for devices that data describes: a [[declared]] block of the config,
// or a row of the built-in Table. It loads no library.
package declared

import (
	"path"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/internal/host"
	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/internal/config"
	"github.com/davit-project/davit/internal/text"
)

// New returns the back end of one block.
func New(h host.Host, block config.Declared) devices.Backend {
	c := common{host.FunctionReset{Host: h}, h, block}
	if block.UsesSysfs() {
		return bySysfs{c}
	}
	return byNodes{c}
}

// common is what does not depend on how the devices are found.
type common struct {
	host.FunctionReset
	host  host.Host
	block config.Declared
}

func (c common) kind() (kind devices.Kind) {
	kind.Rules.NodeLinks = []string{host.DRMLinks}
	add := func(patterns []string, search rules.Search) {
		for _, pattern := range patterns {
			search.Dirs = []string{path.Dir(pattern)}
			search.Names = []string{path.Base(pattern)}
			kind.Rules.Files = append(kind.Rules.Files, search)
		}
	}
	add(c.block.WritableDirs, rules.Search{Type: rules.Folder, Writable: true})
	add(c.block.OptionalFiles, rules.Search{Type: rules.RegularFile})
	// An empty file is a placeholder. Habana's runtime leaves one out too, because its HCL library fails on it.
	for _, name := range c.host.Driver.Glob(c.block.OptionalFiles...) {
		if file, _ := c.host.Driver.Stat(name); file.Size == 0 {
			kind.Rules.Exclude = append(kind.Rules.Exclude, text.EscapeGlob(name))
		}
	}
	return kind
}

func (c common) Examine() []devices.Concern { return host.NeedsFlags(c.block.RunFlags) }
