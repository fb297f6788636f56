package generate

import (
	"errors"
	"io/fs"
	"log/slog"
	"syscall"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/probe"
	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/internal/driver/kept"
)

// Keeper makes what is kept of one kind's driver follow a probe. The zero value does nothing.
type Keeper struct {
	rules rules.Rules
	// isUnwanted is set for a kind that is gone, or whose driver is not to be kept.
	isUnwanted bool
}

// NewKeeper takes the inventory of that kind alone.
func NewKeeper(prober *probe.Prober, kind string, inventory devices.Inventory) Keeper {
	switch {
	case len(inventory.Kinds) > 0 && inventory.Kinds[0].Roots.Kept != "":
		return Keeper{rules: inventory.Kinds[0].LocalRules()}
	case len(inventory.Failures) > 0:
		return Keeper{} // the kind's last spec stays, and may need the files
	}
	gone := devices.Kind{Rules: rules.Rules{Kind: kind}, Roots: prober.KeptRoots(kind)}
	return Keeper{rules: gone.LocalRules(), isUnwanted: true}
}

// Run may copy the whole driver, so it comes after the specs. A failure costs only this feature.
func (k Keeper) Run() {
	if k.rules.Keep == "" {
		return
	}
	verb, work := "keep", kept.Keep
	if k.isUnwanted {
		verb, work = "remove", kept.Remove
	}
	// An ordinary user, and a Davit that sees the host read-only, leave this to the host's service.
	if err := work(k.rules); err != nil && !errors.Is(err, fs.ErrPermission) && !errors.Is(err, syscall.EROFS) {
		slog.With("kind", k.rules.Kind).Warn("cannot " + verb + " a copy of the driver in " + k.rules.Keep + ": " + err.Error())
	}
}

// Drift is empty while Run has nothing to keep. Otherwise it changes whenever another Run could help.
func (k Keeper) Drift() string {
	if k.rules.Keep == "" || k.isUnwanted {
		return ""
	}
	return kept.Drift(k.rules)
}
