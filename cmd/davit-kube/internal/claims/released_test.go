package claims

import (
	"os"
	"reflect"
	"testing"

	"k8s.io/apimachinery/pkg/types"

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
	wantStored(t, "testdata/v1", want)
}

// Commit 73276d2 stored the claim in testdata/v2, which has format 2 because it is a share of a GPU's memory.
// That file is NEVER rewritten: if this fails, fix the reader.
func TestReleasedShareOpensWhole(t *testing.T) {
	offered := offer.List(offer.Found{Devices: []devices.Device{{
		Kind: "nvidia.com/gpu", Name: "0", UUID: "GPU-abc00000-1b2c-4d3e-8f40-a1b2c3d4e5f6",
		Access: devices.Access{Nodes: []string{"/dev/nvidia0", "/dev/dri/card1", "/dev/dri/renderD128"}},
	}}}, offer.Policy{})
	want := []Claim{{
		UID:       "7d3fd17c-b0d8-4232-a849-743f44b48dce",
		Namespace: "default",
		Name:      "trainer",
		Boot:      "first-boot",
		Grants: []Grant{{
			Request: "gpu", Device: offered[0].Ref, MemoryBytes: 30 << 30,
			ShareID: new(types.UID("96b5655b-c246-4785-b529-af31fdf63bee")),
		}},
	}}
	wantStored(t, "testdata/v2", want)
}

// wantStored opens a copy of a release's store.
func wantStored(t *testing.T, released string, want []Claim) {
	t.Helper()
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS(released)); err != nil {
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
