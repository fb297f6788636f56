package claims

import (
	"os"
	"reflect"
	"testing"

	"github.com/davit-project/davit/cmd/davit-kube/internal/offer"
	"github.com/davit-project/davit/devices"
)

// Commit 3ce1e97 stored the claim in testdata/v1. That file is NEVER rewritten: if this fails, fix the reader.
func TestReleasedClaimOpensWhole(t *testing.T) {
	const kind = "nvidia.com/gpu"
	// A claim finds its devices by name, so today's names for the same hardware must be the stored ones.
	offered := offer.List(offer.Found{Devices: []devices.Device{
		{Kind: kind, Name: "0", UUID: "GPU-0", Access: devices.Access{Nodes: []string{"/dev/nvidia1"}}},
		{Kind: kind, Name: "1", UUID: "GPU-1", Access: devices.Access{Nodes: []string{"/dev/nvidia0"}}, Split: true},
		{
			Kind: kind, Name: "1:0", UUID: "MIG-1",
			Access:    devices.Access{Nodes: []string{"/dev/nvidia0", "/dev/nvidia-caps/nvidia-cap12"}},
			Partition: &devices.Partition{Parent: "1", Type: "mig", Template: "1g.10gb", ID: "1/0"},
		},
	}}, offer.Policy{})
	want := []Claim{{
		UID:       "5f0c2a9e-7b1d-4c3a-9e58-0d6f1b2a3c4d",
		Namespace: "research",
		Name:      "trainer",
		Boot:      "first-boot",
		Grants: []Grant{
			{Request: "monitor", Device: offered[0].Ref, Admin: true},
			{Request: "slice", Device: offered[2].Ref},
		},
	}}

	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata/v1")); err != nil {
		t.Fatal(err)
	}
	store, err := Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	if got := store.All(); !reflect.DeepEqual(got, want) {
		t.Errorf("got  %#v\nwant %#v", got, want)
	}
}
