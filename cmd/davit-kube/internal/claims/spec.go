package claims

import (
	"fmt"
	"slices"

	"k8s.io/dynamic-resource-allocation/kubeletplugin"
	"tags.cncf.io/container-device-interface/specs-go"

	"github.com/davit-project/davit/cdi"
	"github.com/davit-project/davit/cmd/davit-kube/internal/offer"
	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/spec/envlist"
)

// specKind is no vendor's, so that these specs clash with no other tool's, nor with Davit's own.
const specKind = offer.Driver + "/claim"

// wholeClaim is a name that no request can have. The kubelet gives a container that names no request
// every entry, in order, so an entry under this name reaches those containers and no others.
const wholeClaim = "_all"

// Rendering is a claim as engines and the kubelet see it.
type Rendering struct {
	// Specs has one for each kind of device in the claim, with that kind's hook.
	Specs map[string]*specs.Spec
	// Entries are the answer to the kubelet, without the name of the pool.
	Entries []kubeletplugin.Device
}

// Render gives the devices that each request has of each kind one CDI name, with the request's
// list variables merged. The maps hold at least the claim's kinds and devices, by name.
func Render(claim Claim, kinds map[string]devices.Kind, found map[string]devices.Device,
	hookPath string) (Rendering, error) {
	r := Rendering{Specs: map[string]*specs.Spec{}}
	// A kind's hook has to know the devices of every request, to record whichever a container gets.
	for _, alike := range groupBy(claim.Grants, func(g Grant) string { return g.Device.Kind }) {
		kind := kinds[alike[0].Device.Kind]
		shared, _, err := editsOfGrants(kind, alike, found, hookPath)
		if err != nil {
			return r, fmt.Errorf("%s: %w", kind.Name, err)
		}
		r.Specs[kind.Name] = &specs.Spec{Version: cdi.DefaultVersion, Kind: specKind, ContainerEdits: shared}
	}
	var env []string // as a container with the whole claim has it
	for _, grants := range groupBy(claim.Grants, func(g Grant) string { return g.Request }) {
		var markers []string
		for _, grant := range grants {
			markers = append(markers, envlist.Markers(found[grant.Device.Name])...)
		}
		for _, alike := range groupBy(grants, func(g Grant) string { return g.Device.Kind }) {
			kind := kinds[alike[0].Device.Kind]
			_, edits, err := editsOfGrants(kind, alike, found, hookPath)
			if err != nil {
				return r, fmt.Errorf("%s: %w", kind.Name, err)
			}
			// Another kind of the request may use the same variable.
			edits.Env = envlist.With(edits.Env, envlist.Merge(markers))
			env = append(env, edits.Env...)
			r.add(claim, alike, edits)
		}
	}
	if envlist.Check(env) != nil {
		last := Grant{Request: wholeClaim, Device: claim.Grants[0].Device}
		r.add(claim, []Grant{last}, specs.ContainerEdits{Env: envlist.Merge(env)})
	}
	return r, nil
}

// add makes one CDI device of grants that share their request and kind.
func (r *Rendering) add(claim Claim, grants []Grant, edits specs.ContainerEdits) {
	kind := grants[0].Device.Kind
	name := fmt.Sprintf("%s:%s:%s", claim.UID, rules.Slug(kind), grants[0].Request)
	r.Specs[kind].Devices = append(r.Specs[kind].Devices, specs.Device{Name: name, ContainerEdits: edits})
	names := []string{specKind + "=" + name}
	for _, grant := range grants {
		r.Entries = append(r.Entries, kubeletplugin.Device{
			Requests: []string{grant.Request}, DeviceName: grant.Device.Name, ShareID: grant.ShareID, CDIDeviceIDs: names,
		})
		names = nil // a container gets all of a request or none, so once is enough
	}
}

// editsOfGrants adds a limit for each share of memory.
func editsOfGrants(kind devices.Kind, grants []Grant, found map[string]devices.Device,
	hookPath string) (shared, own specs.ContainerEdits, err error) {
	given := lists.Map(grants, func(g Grant) devices.Device { return found[g.Device.Name] })
	shared, own, err = cdi.Edits(kind, given, cdi.Options{HookPath: hookPath})
	if err != nil {
		return shared, own, err
	}
	for _, grant := range lists.Filter(grants, func(g Grant) bool { return g.MemoryBytes > 0 }) {
		hook, err := limitHook(kind, found[grant.Device.Name], grant, hookPath)
		if err != nil {
			return shared, own, err
		}
		own.Hooks = append(own.Hooks, hook)
	}
	return shared, own, nil
}

// groupBy keeps the order in which keys first appear.
func groupBy(grants []Grant, key func(Grant) string) [][]Grant {
	var groups [][]Grant
	for _, grant := range grants {
		if at := slices.IndexFunc(groups, func(group []Grant) bool { return key(group[0]) == key(grant) }); at >= 0 {
			groups[at] = append(groups[at], grant)
		} else {
			groups = append(groups, []Grant{grant})
		}
	}
	return groups
}
