package claims

import (
	"slices"

	"tags.cncf.io/container-device-interface/specs-go"

	"github.com/davit-project/davit/cdi"
	"github.com/davit-project/davit/cmd/davit-kube/internal/offer"
	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/spec/envlist"
)

// pluginKind is that of the device plugin's specs. The kubelet stores names of it for as long as a pod lives.
const pluginKind = "plugin.davit.dev/device"

// CDIName returns a device's name in the spec of RenderEach.
func CDIName(d offer.Device) string { return pluginKind + "=" + d.Ref.Name }

// RenderEach returns a spec with a name for each of a kind's devices. They set no list variable,
// which the plugin's answer has merged, and which an engine would replace with the last device's.
func RenderEach(kind devices.Kind, all []offer.Device, hookPath string) (*specs.Spec, error) {
	options := cdi.Options{HookPath: hookPath}
	// The kind's hook has to know every device, to record whichever a container gets.
	shared, _, err := cdi.Edits(kind, lists.Map(all, func(d offer.Device) devices.Device { return d.Device }), options)
	if err != nil {
		return nil, err
	}
	spec := &specs.Spec{Version: cdi.DefaultVersion, Kind: pluginKind, ContainerEdits: shared}
	for _, d := range all {
		_, edits, err := cdi.Edits(kind, []devices.Device{d.Device}, options)
		if err != nil {
			return nil, err
		}
		merged := envlist.Merge(edits.Env)
		edits.Env = slices.DeleteFunc(edits.Env, func(pair string) bool { return slices.Contains(merged, pair) })
		spec.Devices = append(spec.Devices, specs.Device{Name: d.Ref.Name, ContainerEdits: edits})
	}
	return spec, nil
}
