package claims

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/davit-project/davit/cmd/davit-kube/internal/offer"
	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/internal/spec/envlist"
)

func TestOpenRefusesWhatItCannotRead(t *testing.T) {
	for content, want := range map[string]string{
		`{"format": 3, "uid": "a", "grants": 7}`: "upgrade Davit",
		`{"format": 1, "uid": "b"}`:              "damaged",
		`{"format": 1,`:                          "damaged",
	} {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, "a.json"), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := Open(dir); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", content, err, want)
		}
	}
}

// A ranked list counts over the devices that the container sees, so it differs for each request.
func TestRankedLists(t *testing.T) {
	const kind = "vendor.com/gpu"
	claim, found := Claim{UID: "u"}, map[string]devices.Device{}
	for name, item := range map[string]devices.ListItem{"card": {Order: 3}, "tile": {Order: 5, Part: new(1)}} {
		item.Variable, item.Ranked = "MASK", true
		found[name] = devices.Device{Kind: kind, Name: name, ListItems: []devices.ListItem{item}}
		claim.Grants = append(claim.Grants, Grant{Request: name, Device: offer.Ref{Name: name, Kind: kind}})
	}
	kinds := map[string]devices.Kind{kind: {Name: kind, Rules: rules.Rules{Format: rules.Format, Kind: kind}}}
	r, err := Render(claim, kinds, found, "/hook")
	if err != nil {
		t.Fatal(err)
	}
	for request, want := range map[string]string{"": "0,1.1", "tile": "0.1", "card": ""} {
		var env []string
		for i, entry := range r.Entries {
			if request == "" || entry.Requests[0] == request {
				env = append(env, r.Specs[kind].Devices[i].ContainerEdits.Env...)
			}
		}
		if got, _ := envlist.Lookup(env, "MASK"); got != want || envlist.Check(env) != nil {
			t.Errorf("request %q: got MASK=%s, want %s", request, got, want)
		}
	}
}

// Engines notice a node's new numbers only when the file is replaced.
func TestSpecIsReplacedForNewNumbersOnly(t *testing.T) {
	dir := t.TempDir()
	specs := NewSpecDir(dir, ClaimSpecs)
	write := func(numbers string) os.FileInfo {
		if err := specs.Write("u", "vendor.com/gpu", nil, numbers); err != nil {
			t.Fatal(err)
		}
		info, err := os.Stat(filepath.Join(dir, "davit-claim_u_vendor.com-gpu.json"))
		if err != nil {
			t.Fatal(err)
		}
		return info
	}
	if first, same, changed := write("240:0"), write("240:0"), write("241:0"); !os.SameFile(first, same) || os.SameFile(same, changed) {
		t.Error("want the file kept for the same numbers, and replaced for new ones")
	}
}
