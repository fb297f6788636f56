package generate

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"

	specs "tags.cncf.io/container-device-interface/specs-go"

	"github.com/davit-project/davit/cdi"
	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/spec/specdir"
	"github.com/davit-project/davit/internal/state/allocation"
)

// This file decides what becomes of the spec of a kind whose driver gave no answer, or a poor one.

var errPartial = errors.New("its library crashed, so the last good spec stays; see `davit doctor`")

// withoutDriver deals with a kind that has cards and no devices. It keeps a last good spec, or else writes one
// that refuses the cards with the cause. It reports whether it has written one.
func (u *update) withoutDriver(kind string, cards []devices.Device) bool {
	own, _ := u.dir.ownSpecs() // the caller has read them too
	failure, hasFailed := lists.Find(u.Failures, func(f devices.Failure) bool { return f.Kind == kind })
	wanted := u.newWanted(kind)
	if last, found := lists.Find(own, func(s *specs.Spec) bool { return s.Kind == kind }); found && hasFailed &&
		!u.origins[kind].OnlyRefuses && (failure.Cause != devices.DriverNotLoaded || hasItsNodes(last)) {
		wanted.Spec, wanted.origin = last, u.origins[kind]
		wanted.Cordoned = refuseCordoned(last, cards, wanted.Cordoned)
		if len(wanted.Cordoned)+len(u.origins[kind].Cordoned) == 0 {
			return false
		}
	} else {
		reason := cmp.Or(failure.Message, "no driver has its cards; see dmesg, and "+devices.DriverNotLoaded.Error())
		wanted.Spec = cdi.MakeRefusal(kind, cards, reason, cdi.Options{Version: u.Config.With(wanted.Flags).CDIVersion})
		wanted.OnlyRefuses = true
	}
	var err error
	if wanted.Content, err = cdi.Encode(wanted.Spec, wanted.Format); err != nil {
		u.fail(kind, err)
	} else {
		u.put(wanted)
	}
	return true
}

// hasItsNodes reports whether an engine would get as far as the hook, which names the cause of a driver that is down.
func hasItsNodes(spec *specs.Spec) bool {
	return !slices.ContainsFunc(specdir.Edits(spec), func(edits specs.ContainerEdits) bool {
		return hookcall.RefusalIn(edits) == "" && slices.ContainsFunc(edits.DeviceNodes, func(node *specs.DeviceNode) bool {
			_, err := os.Stat(cmp.Or(node.HostPath, node.Path))
			return err != nil
		})
	})
}

// refuseCordoned takes cards out of a last good spec: a driver often hangs on the very card that is cordoned.
// It first puts back the entries that it took out before, and returns those that are out now.
func refuseCordoned(spec *specs.Spec, cards []devices.Device, before []specs.Device) (taken []specs.Device) {
	for i, entry := range spec.Devices {
		if original, found := lists.Find(before, func(d specs.Device) bool { return d.Name == entry.Name }); found {
			entry = original
		}
		given := lists.Map(hookcall.MarkedIn(entry.ContainerEdits.Env), func(d allocation.Device) string { return d.Whole })
		if card, found := lists.Find(cards, func(d devices.Device) bool { return d.Cordon != nil && slices.Contains(given, d.Name) }); found {
			taken = append(taken, entry)
			entry.ContainerEdits = hookcall.Refusal(fmt.Sprintf("%s=%s needs %s, which is %s, and the driver does not answer; see `davit doctor`",
				spec.Kind, entry.Name, card.QualifiedName(), card.Cordon))
		}
		spec.Devices[i] = entry
	}
	return taken
}

// isPoorer reports whether a spec from sysfs alone would replace one that the library gave for the same nodes.
func (u *update) isPoorer(w Wanted) bool {
	last := u.origins[w.Kind]
	return w.Partial && !last.Partial && last.NodeNumbers == w.NodeNumbers && specdir.Read(u.dir.specPath(w.Kind, w.Format)).Spec != nil
}
