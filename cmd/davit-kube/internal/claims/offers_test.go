package claims

import (
	"testing"

	"tags.cncf.io/container-device-interface/specs-go"

	"github.com/davit-project/davit/cmd/davit-kube/internal/offer"
	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/internal/spec/hookcall"
)

func twoGPUs() (devices.Kind, []offer.Device) {
	const name = "vendor.com/gpu"
	var all []offer.Device
	for _, index := range []string{"0", "1"} {
		d := devices.Device{Kind: name, Name: index, Access: devices.Access{Nodes: []string{"/dev/gpu" + index}}}
		all = append(all, offer.Device{Device: d, Ref: offer.Ref{Name: "gpu-" + index, Kind: name}})
	}
	return devices.Kind{Name: name, Rules: rules.Rules{Format: rules.Format, Kind: name}}, all
}

// wantOffered checks that the hooks of a container with any one name of a spec would enter a device into the record.
func wantOffered(t *testing.T, spec *specs.Spec) {
	t.Helper()
	for _, device := range spec.Devices {
		var offers []hookcall.Offer
		for _, hook := range append(device.ContainerEdits.Hooks, spec.ContainerEdits.Hooks...) {
			if call, _ := hookcall.Decode(hook.Args); call.Apply != nil {
				offers = append(offers, call.Apply.Offers...)
			}
		}
		if len(hookcall.Marked(offers, device.ContainerEdits.Env)) != 1 {
			t.Errorf("%s would not be entered: the hook offers only %v", device.Name, offers)
		}
	}
}

func TestThePluginsHookOffersEveryDevice(t *testing.T) {
	kind, all := twoGPUs()
	spec, err := RenderEach(kind, all, "/hook")
	if err != nil {
		t.Fatal(err)
	}
	wantOffered(t, spec)
}

func TestAClaimsHookOffersEveryRequestsDevices(t *testing.T) {
	kind, all := twoGPUs()
	claim := Claim{UID: "u"}
	found := map[string]devices.Device{}
	for _, d := range all {
		found[d.Ref.Name] = d.Device
		claim.Grants = append(claim.Grants, Grant{Request: d.Ref.Name, Device: d.Ref})
	}
	r, err := Render(claim, map[string]devices.Kind{kind.Name: kind}, found, "/hook")
	if err != nil {
		t.Fatal(err)
	}
	wantOffered(t, r.Specs[kind.Name])
}
