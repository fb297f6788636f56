package plan

import (
	"cmp"
	"slices"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/spec/envlist"
	"github.com/davit-project/davit/internal/spec/specdir"
)

// addLists merges the list variables of the devices that the engine gave and of those in the edits.
func (p *planner) addLists() {
	added := lists.Filter(p.plan.Env, envlist.IsMarker)
	if len(envlist.Merge(slices.Concat(p.Process.Env, added))) == 0 {
		return // which spares most containers the reading of specs
	}
	// Where a device's spec is not found, nothing is merged, and the hook refuses a list that is wrong.
	if granted, found := p.grantedMarkers(); found {
		p.plan.Lists = envlist.Merge(append(p.inOrderAsked(granted), added...))
		p.plan.Env = append(p.plan.Env, p.plan.Lists...)
	}
}

// inOrderAsked goes by the order in which the engine set the markers, since some engines sort their mounts.
// An image can move a marker forward by setting it too, so a strict host keeps the order of the specs.
func (p *planner) inOrderAsked(markers []string) []string {
	if !p.policy.VariablesAllowed() {
		return markers
	}
	return slices.SortedStableFunc(slices.Values(markers), func(a, b string) int {
		return cmp.Compare(slices.Index(p.Process.Env, a), slices.Index(p.Process.Env, b))
	})
}

// grantedMarkers takes the markers of the engine's devices from their specs.
func (p *planner) grantedMarkers() (markers []string, foundAll bool) {
	missing := p.ListTokens()
	if len(missing) == 0 {
		return nil, true
	}
	// A name of davit.dev/gpu may have the markers of several kinds.
	isOfOneKind := func(f specdir.File) bool { return f.Err == nil && f.Spec.Kind != devices.AnyGPUKind }
	for _, file := range lists.Filter(p.options.SpecDirs.Files(), isOfOneKind) {
		for _, device := range file.Spec.Devices {
			for _, mount := range device.ContainerEdits.Mounts {
				if token, is := envlist.TokenOf(mount.ContainerPath, mount.Options); is && slices.Contains(missing, token) {
					markers = append(markers, lists.Filter(device.ContainerEdits.Env, envlist.IsMarker)...)
					missing = lists.Filter(missing, func(other string) bool { return other != token })
				}
			}
		}
	}
	return markers, len(missing) == 0
}
