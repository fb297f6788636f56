package cdi

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	specs "tags.cncf.io/container-device-interface/specs-go"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/spec/specdir"
)

// A name that cannot be served stays in its spec. An engine would otherwise call it unresolvable, and not say why.

// MakeRefusal returns the spec of a kind whose driver gives no device. It refuses `all` and the names of some cards.
func MakeRefusal(kind string, cards []devices.Device, reason string, options Options) *specs.Spec {
	spec := &specs.Spec{Version: cmp.Or(options.Version, DefaultVersion), Kind: kind}
	reason = kind + " cannot be used: " + reason
	refuseEach(spec, cards, nil, func(devices.Device) string { return reason })
	spec.Devices = append(spec.Devices, specs.Device{Name: All, ContainerEdits: hookcall.Refusal(reason)})
	return spec
}

// refuseEach adds those names of some devices that the spec does not have yet.
func refuseEach(spec *specs.Spec, all []devices.Device, optional []devices.Optional, why func(devices.Device) string) {
	taken := map[string]bool{}
	for _, entry := range spec.Devices {
		taken[entry.Name] = true
	}
	for i, names := range assignNames(all, optional) {
		for _, name := range lists.Filter(names, func(name string) bool { return !taken[name] }) {
			spec.Devices = append(spec.Devices, specs.Device{Name: name, ContainerEdits: hookcall.Refusal(why(all[i]))})
		}
	}
}

// maxHidden keeps `hide` a way to make a spec small. Further hidden devices are unknown to engines.
const maxHidden = 256

// addRefusals adds the names of the devices that are out of service or hidden.
func (m maker) addRefusals(spec *specs.Spec, all []devices.Device) {
	out := lists.Filter(all, func(d devices.Device) bool { return d.Lost() || d.Cordon != nil })
	refuseEach(spec, out, m.kind.Optional, whyOutOfService)
	refuseEach(spec, m.Hidden[:min(len(m.Hidden), maxHidden)], m.kind.Optional, func(d devices.Device) string {
		return fmt.Sprintf("%s is hidden by `hide` in Davit's config; %s", d.QualifiedName(), askForAnother(d))
	})
}

func whyOutOfService(d devices.Device) string {
	if d.Cordon != nil {
		return fmt.Sprintf("%s is %s; %s, or put it back with `davit uncordon %s=%s`",
			d.QualifiedName(), d.Cordon, askForAnother(d), d.Kind, d.Card())
	}
	return fmt.Sprintf("%s is lost: %s; %s, and see `davit doctor`",
		d.QualifiedName(), strings.Join(d.Health.Problems, "; "), askForAnother(d))
}

// askForAnother also helps whoever named no device: `--gpus 1` and Compose's `count: 1` arrive as device 0.
func askForAnother(d devices.Device) string {
	return "name another device, or take any with DAVIT_DEVICES=" + d.Kind + "=free:1"
}

// whyNotAll says why `all` is refused, or returns "". A job for eight GPUs must not start on seven,
// until the operator has said that seven is all there is.
func (m maker) whyNotAll(all []devices.Device) string {
	name := m.kind.Name + "=" + All
	members := membersWithLost(all)
	if d, found := lists.Find(members, isMissed); found {
		state := fmt.Sprint(d.Cordon)
		if d.Lost() {
			state = "lost: " + strings.Join(d.Health.Problems, "; ")
		}
		return fmt.Sprintf("%s includes %s, which is %s; see `davit doctor`, or go on without it after `davit cordon %s=%s`",
			name, d.QualifiedName(), state, d.Kind, d.Card())
	}
	switch {
	case slices.ContainsFunc(members, devices.Device.InService):
		return ""
	case len(members) > 0:
		return name + " is empty, because " + whyOutOfService(members[0])
	case len(all) == 0 && len(m.Hidden) > 0:
		return name + specdir.AllHidden
	default:
		return ""
	}
}

// isMissed reports whether a device is out of service without the operator's word.
func isMissed(d devices.Device) bool {
	return (d.Failed() || d.Cordon != nil) && !d.CordonedByOperator()
}
