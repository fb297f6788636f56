package nvidia

import (
	"strings"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/internal/driver/kept"
)

// localRules gives rules their kind, and the roots below which this process sees the host.
func (b *backend) localRules(r rules.Rules) rules.Rules {
	r.Kind = Kind
	roots := devices.Roots{System: string(b.host.System), Driver: string(b.host.Driver), Kept: b.host.KeptDir}
	return devices.Kind{Rules: r, Roots: roots}.LocalRules()
}

// keptRules are enough to find the kept driver.
func (b *backend) keptRules() rules.Rules {
	return b.localRules(rules.Rules{Version: &rules.Version{File: versionFile}})
}

// having returns the back end through which to find the running version of a library. That is this one,
// until an upgrade has replaced the library. From then on it is a copy whose root is the kept driver.
func (b *backend) having(library string) *backend {
	found, _ := b.findLibrary(library)
	if strings.HasSuffix(b.host.Driver.Resolve(found), ".so."+b.host.System.Text(versionFile)) {
		return b
	}
	before := *b
	before.host.Driver = kept.Root(b.keptRules())
	if before.host.Driver == "" {
		return b
	}
	return &before
}
