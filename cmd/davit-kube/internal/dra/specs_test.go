package dra

import (
	"os"
	"testing"

	"github.com/davit-project/davit/cmd/davit-kube/internal/claims"
	"github.com/davit-project/davit/cmd/davit-kube/internal/node"
	"github.com/davit-project/davit/cmd/davit-kube/internal/offer"
	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/internal/config"
	"github.com/davit-project/davit/internal/spec/specdir"
)

func TestAClaimsSpecHasTheConfigsCDIVersion(t *testing.T) {
	const name = "vendor.com/gpu"
	kind := offer.Found{
		Kind:    devices.Kind{Name: name, Rules: rules.Rules{Format: rules.Format, Kind: name}},
		Devices: []devices.Device{{Kind: name, Name: "0", Access: devices.Access{Nodes: []string{"/dev/zero"}}}},
	}
	for configured, want := range map[string]string{"": "0.5.0", "0.7.0": "0.7.0"} {
		dir := t.TempDir()
		n, err := node.New(node.Host{Root: t.TempDir(), Config: os.DevNull}, "/hook")
		if err != nil {
			t.Fatal(err)
		}
		n.Record(name, node.KindState{Found: kind, Shape: config.Specs{CDIVersion: configured}})
		d := &Driver{node: n, specs: claims.NewSpecDir(dir, claims.ClaimSpecs)}
		grant := claims.Grant{Request: "gpu", Device: n.View().Offers()[0].Ref}
		if _, err := d.writeSpecs(n.View(), claims.Claim{UID: "a", Grants: []claims.Grant{grant}}); err != nil {
			t.Fatal(err)
		}
		if got := (specdir.Catalog{dir}).Files()[0].Spec.Version; got != want {
			t.Errorf("%q gives %s", configured, got)
		}
	}
}
